// Records to a batch's columns. The reference is src/native/scan/collate.ts.
#include "column.h"

namespace recloom {
namespace {

// The features' outputs lie at strides that share cache sets, so a few rows are copied for each feature in turn.
constexpr size_t kRowsTogether = 16;

const ListCell& listAt(const int32_t* cell) { return *reinterpret_cast<const ListCell*>(cell); }

}  // namespace

// starts: [rows]. lists: [features], 1 for a list.
// Fills labels: [rows, labelCount], numbers: [rows, numberCount], offsets: [features * rows + 1], ids: [total, 2].
// Returns the total; if `ids` is too short for it, the outputs are incomplete.
double collate(Backend&, const Args& args) {
  const auto records = args.ints("records"), starts = args.ints("starts");
  const auto lists = args.ints("lists"), ids = args.ints("ids");
  const size_t rows = starts.size, labelCount = args.integer("labelCount"), numberCount = args.integer("numberCount");
  const size_t firstId = labelCount + numberCount, fixedWords = firstId + kIdWords * lists.size;
  const auto labels = args.floats("labels", rows * labelCount), numbers = args.floats("numbers", rows * numberCount);
  const auto offsets = args.ints("offsets", lists.size * rows + 1);
  for (size_t row = 0; row < rows; row++)
    require(starts[row] >= 0 && starts[row] + fixedWords <= records.size, "starts");

  size_t total = 0;
  for (size_t feature = 0; feature < lists.size; feature++) {
    int32_t* const out = &offsets[feature * rows];
    if (!lists[feature]) {
      for (size_t row = 0; row < rows; row++) out[row] = static_cast<uint32_t>(total) + static_cast<uint32_t>(row);
      total += rows;
      continue;
    }
    for (size_t row = 0; row < rows; row++) {
      const size_t start = starts[row];
      const auto [offset, count] = listAt(&records[start + firstId + kIdWords * feature]);
      require(offset >= 0 && count >= 0 && start + offset + kIdWords * count <= records.size, "records");
      out[row] = total;
      total += count;
    }
  }
  if (kIdWords * total > ids.size) return total;
  offsets[lists.size * rows] = total;

  for (size_t begin = 0; begin < rows; begin += kRowsTogether) {
    const size_t count = std::min(rows - begin, kRowsTogether);
    const int32_t* group[kRowsTogether];
    for (size_t at = 0, row = begin; at < count; at++, row++) {
      group[at] = &records[starts[row]];
      if (row + kRowsTogether < rows) {
        const int32_t* later = &records[starts[row + kRowsTogether]];
        for (size_t word = 0; word < fixedWords + kCacheLineWords - 1; word += kCacheLineWords)
          __builtin_prefetch(later + word);
      }
      std::memcpy(&labels[row * labelCount], group[at], sizeof(float) * labelCount);
      std::memcpy(&numbers[row * numberCount], group[at] + labelCount, sizeof(float) * numberCount);
    }
    for (size_t feature = 0; feature < lists.size; feature++) {
      const size_t word = firstId + kIdWords * feature;
      const int32_t* const firsts = &offsets[feature * rows + begin];
      if (lists[feature]) {
        for (size_t at = 0; at < count; at++) {
          const ListCell list = listAt(group[at] + word);
          std::memcpy(&ids[kIdWords * firsts[at]], group[at] + list.offset, sizeof(uint64_t) * list.count);
        }
        continue;
      }
      int32_t* const out = &ids[kIdWords * firsts[0]];
      // A group's ids fill two cache lines. These are the lines of the group after the next.
      __builtin_prefetch(out + 4 * kCacheLineWords, 1);
      __builtin_prefetch(out + 5 * kCacheLineWords, 1);
      for (size_t at = 0; at < count; at++) std::memcpy(out + kIdWords * at, group[at] + word, sizeof(uint64_t));
    }
  }
  return total;
}

}  // namespace recloom
