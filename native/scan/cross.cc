// Combines the ids of several look-ups into the ids of another. The reference is src/native/scan/cross.ts.
#include "../runtime/xxh64.h"
#include "record_writer.h"

namespace recloom {

// parts: [1 to kMaxCrossParts], each below `lookup`. offsets: [(lookup + 1) * rows + 1]. ids: [total, 2].
// Returns the total; if `ids` is too short for it, the outputs are incomplete.
double crossIds(Backend&, const Args& args) {
  const size_t rows = args.integer("rows"), lookup = args.integer("lookup");
  const auto parts = args.ints("parts", 1), ids = args.ints("ids");
  const auto offsets = args.ints("offsets", (lookup + 1) * rows + 1);
  require(parts.size <= kMaxCrossParts, "parts");
  for (size_t at = 0; at < parts.size; at++)
    require(parts[at] >= 0 && static_cast<size_t>(parts[at]) < lookup, "parts");
  const int32_t firstNew = offsets[lookup * rows];
  require(firstNew >= 0 && kIdWords * firstNew <= ids.size, "offsets");

  size_t total = firstNew;
  for (size_t row = 0; row < rows; row++) {
    size_t firsts[kMaxCrossParts], ends[kMaxCrossParts], places[kMaxCrossParts], count = 1;
    for (size_t at = 0; at < parts.size; at++) {
      const int32_t* const bag = &offsets[parts[at] * rows + row];
      require(bag[0] >= 0 && bag[0] <= bag[1] && bag[1] <= firstNew, "offsets");
      places[at] = firsts[at] = bag[0];
      ends[at] = bag[1];
      count = std::min<size_t>(kMaxCrossIds, count * (ends[at] - firsts[at]));
    }
    for (size_t way = 0; way < count && kIdWords * (total + count) <= ids.size; way++) {
      uint64_t chosen[kMaxCrossParts];
      for (size_t at = 0; at < parts.size; at++)
        std::memcpy(&chosen[at], &ids[kIdWords * places[at]], sizeof(uint64_t));
      const uint64_t id = xxh64({reinterpret_cast<const char*>(chosen), parts.size * sizeof(uint64_t)});
      std::memcpy(&ids[kIdWords * (total + way)], &id, sizeof id);
      for (size_t at = parts.size; at-- > 0 && ++places[at] == ends[at];) places[at] = firsts[at];
    }
    total += count;
    offsets[lookup * rows + row + 1] = static_cast<int32_t>(total);
  }
  return total;
}

}  // namespace recloom
