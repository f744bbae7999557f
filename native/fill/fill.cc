// Finds a record's row in a side table, and fills in the values that the record lacks. The references are in
// src/native/fill/.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "../runtime/binding.h"
#include "../runtime/hash.h"
#include "../scan/constants.h"
#include "constants.h"

namespace recloom {
namespace {

// A large table is read at random, so the memory of this many rows is asked for before any of it is used.
constexpr size_t kRowsAhead = 16;
constexpr size_t kListCellWords = sizeof(ListCell) / sizeof(int32_t);

const ListCell& listAt(const int32_t* cell) { return *reinterpret_cast<const ListCell*>(cell); }

bool isMissing(const CopiedField& field, const int32_t* record, const int32_t* blank) {
  const int32_t* cell = record + field.to;
  if (field.itemWords > 0) return listAt(cell).offset == 0;
  const auto isNan = [](int32_t word) { return std::isnan(__builtin_bit_cast(float, word)); };
  if (field.isFloat) return std::all_of(cell, cell + field.words, isNan);
  for (int32_t word = 0; word < field.words; word++)
    if (cell[word] != blank[field.to + word]) return false;
  return true;
}

// Nearly every value is a number or an id, for which a call of memcpy would cost more than the copy.
void copyWords(int32_t* to, const int32_t* from, int32_t words) {
  if (words == 2)
    std::memcpy(to, from, 2 * sizeof(int32_t));
  else if (words == 1)
    *to = *from;
  else
    std::memcpy(to, from, words * sizeof(int32_t));
}

// starts: [rows]. target: [rows, fixedWords], and then the items of lists. blank: [fixedWords].
double copyFields(Backend&, const Args& args) {
  const auto source = args.ints("source"), starts = args.ints("starts");
  const auto fields = args.structs<CopiedField>("fields");
  const size_t rows = starts.size, fixedWords = args.integer("fixedWords");
  size_t used = args.integer("used");
  const auto target = args.ints("target", used);
  const int32_t* const blank = args.optionalInts("blank", fixedWords);
  require(rows * fixedWords <= used, "used");

  size_t sourceWords = 0;
  std::vector<CopiedField> lists;
  for (size_t at = 0; at < fields.size; at++) {
    const CopiedField& field = fields[at];
    require(field.from >= 0 && field.to >= 0 && field.words > 0 && field.itemWords >= 0, "fields");
    require(size_t(field.to) + field.words <= fixedWords, "fields");
    require(field.itemWords == 0 || field.words == kListCellWords, "fields");
    sourceWords = std::max(sourceWords, size_t(field.from) + field.words);
    if (field.itemWords > 0) lists.push_back(field);
  }
  for (size_t row = 0; row < rows; row++)
    require(starts[row] < 0 || starts[row] + sourceWords <= source.size, "starts");
  const auto prefetch = [&](size_t row) {
    if (row >= rows || starts[row] < 0) return;
    for (size_t word = 0; word < sourceWords + kCacheLineWords - 1; word += kCacheLineWords)
      __builtin_prefetch(source.data + starts[row] + word);
  };

  double needed = used;
  for (size_t row = 0; row < rows && !lists.empty(); row++) {
    prefetch(row + kRowsAhead);
    if (starts[row] < 0) continue;
    for (const CopiedField& field : lists) {
      if (blank && !isMissing(field, &target[row * fixedWords], blank)) continue;
      const auto [offset, count] = listAt(&source[starts[row] + field.from]);
      require(offset >= 0 && count >= 0, "source");
      const size_t words = size_t(count) * field.itemWords;
      require(size_t(starts[row]) + offset + words <= source.size, "source");
      needed += words;
    }
  }
  if (needed > target.size) return needed;

  for (size_t row = 0; row < rows; row++) {
    prefetch(row + kRowsAhead);
    if (starts[row] < 0) continue;
    const int32_t* const from = &source[starts[row]];
    int32_t* const to = &target[row * fixedWords];
    for (size_t at = 0; at < fields.size; at++) {
      const CopiedField field = fields[at];
      if (blank && !isMissing(field, to, blank)) continue;
      if (field.itemWords == 0) {
        copyWords(to + field.to, from + field.from, field.words);
        continue;
      }
      ListCell list = listAt(from + field.from);
      const size_t words = size_t(list.count) * field.itemWords;
      // Fields that overlap could make a list missing that was not when the words were counted.
      require(list.offset >= 0 && list.count >= 0 && used + words <= target.size &&
                  size_t(starts[row]) + list.offset + words <= source.size,
              "fields");
      std::memmove(target.data + used, from + list.offset, words * sizeof(int32_t));
      if (list.offset != 0) list.offset = used - row * fixedWords;
      std::memcpy(to + field.to, &list, sizeof list);
      used += words;
    }
  }
  return used;
}

class KeyedRecords {
 public:
  explicit KeyedRecords(const Args& args) : records_(args.ints("records")), keyWords_(args.ints("keyWords", 1)) {
    for (size_t at = 0; at < keyWords_.size; at++) {
      require(keyWords_[at] >= 0, "keyWords");
      keyEnd_ = std::max(keyEnd_, size_t(keyWords_[at]) + 1);
    }
  }

  size_t keySize() const { return keyWords_.size; }
  int32_t keyWord(const int32_t* record, size_t at) const { return record[keyWords_[at]]; }

  const int32_t* recordAt(int64_t start) const {
    require(start >= 0 && start + keyEnd_ <= records_.size, "starts");
    return records_.data + start;
  }

  uint32_t hash(const int32_t* record) const {
    uint32_t hash = kGolden;
    for (size_t at = 0; at < keyWords_.size; at++) hash = mix32(hash ^ keyWord(record, at));
    return hash;
  }

 private:
  const Span<int32_t> records_, keyWords_;
  size_t keyEnd_ = 0;
};

class KeyIndex {
 public:
  explicit KeyIndex(const Args& args) : indexed(args), slots_(args.ints("slots", 1)) {}

  // Calls `visit(row, slot)` with the slot that holds each row's key, or else the free one where it belongs, until
  // that returns false. Returns how many rows it accepted.
  template <class Visit>
  size_t forEachSlot(const KeyedRecords& keys, Span<int32_t> starts, Visit visit) const {
    require(keys.keySize() == indexed.keySize(), "keyWords");
    for (size_t begin = 0; begin < starts.size; begin += kRowsAhead) {
      const size_t count = std::min(kRowsAhead, starts.size - begin);
      uint32_t homes[kRowsAhead];
      for (size_t at = 0; at < count; at++) {
        homes[at] = keys.hash(keys.recordAt(starts[begin + at])) % static_cast<uint32_t>(slots_.size);
        __builtin_prefetch(&slots_[homes[at]]);
      }
      for (size_t at = 0; at < count; at++)
        if (slots_[homes[at]] != 0) __builtin_prefetch(recordOf(slots_[homes[at]]));
      for (size_t at = 0, row = begin; at < count; at++, row++)
        if (!visit(row, probe(keys, keys.recordAt(starts[row]), homes[at]))) return row;
    }
    return starts.size;
  }

  const KeyedRecords indexed;

 private:
  const int32_t* recordOf(int32_t slot) const { return indexed.recordAt(int64_t{slot} - 1); }

  int32_t& probe(const KeyedRecords& keys, const int32_t* record, size_t slot) const {
    for (size_t probes = 0;; probes++, slot = slot + 1 == slots_.size ? 0 : slot + 1) {
      require(probes < slots_.size, "slots");
      if (slots_[slot] == 0) return slots_[slot];
      const int32_t* const other = recordOf(slots_[slot]);
      size_t same = 0;
      while (same < keys.keySize() && keys.keyWord(record, same) == indexed.keyWord(other, same)) same++;
      if (same == keys.keySize()) return slots_[slot];
    }
  }

  const Span<int32_t> slots_;
};

double indexRecords(Backend&, const Args& args) {
  const KeyIndex index(args.nested("index"));
  const auto starts = args.ints("starts");
  return index.forEachSlot(index.indexed, starts, [&](size_t row, int32_t& slot) {
    if (slot != 0) return false;
    slot = starts[row] + 1;
    return true;
  });
}

// starts, found: [rows].
double findRecords(Backend&, const Args& args) {
  const KeyIndex index(args.nested("index"));
  const auto starts = args.ints("starts"), found = args.ints("found", starts.size);
  size_t unknown = 0;
  index.forEachSlot(KeyedRecords(args), starts, [&](size_t row, int32_t slot) {
    found[row] = slot - 1;
    unknown += slot == 0;
    return true;
  });
  return unknown;
}

}  // namespace

const std::vector<Kernel> fillKernels{
    {"copyFields", copyFields}, {"indexRecords", indexRecords}, {"findRecords", findRecords}};

}  // namespace recloom
