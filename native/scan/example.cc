// tf.Example records to row records. See src/native/scan/example.ts. Only protobuf's usual encoding is read here.
#include "../runtime/crc32c.h"
#include "record.h"

namespace recloom {
namespace {

constexpr uint64_t kLongestRecord = 64 << 20;
enum ListTag { NoList = 0, BytesList = 0x0a, FloatList = 0x12, Int64List = 0x1a };

constexpr uint64_t kTopBits = 0x8080808080808080;

// Up to eight bytes of a varint, without a branch on their number: closes the gaps between groups of 7 bits.
inline uint64_t joinSevens(uint64_t word) {
  word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
  word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
  return (word & 0x0fffffff) | word >> 32 << 28;
}

// Reads up to `count` varints of at most eight bytes, and returns how many. Their ends are found 64 bytes at a time,
// so that none waits for the length of the one before.
size_t readShortVarints(Text& text, int32_t* out, size_t count) {
  Text rest = text;
  size_t done = 0;
  while (done < count && rest.size() >= 72) {
    uint64_t ends = 0, word;
    for (int at = 0; at < 64; at += 8) {
      std::memcpy(&word, rest.data() + at, 8);
      ends |= (~word & kTopBits) * 0x02040810204081 >> 56 << at;
    }
    size_t used = 0;
    for (size_t end; ends && done < count && (end = __builtin_ctzll(ends)) - used < 8;
         ends &= ends - 1, used = end + 1) {
      std::memcpy(&word, rest.data() + used, 8);
      word = joinSevens(word & ~uint64_t{0} >> 8 * (7 - (end - used)));
      std::memcpy(out + 2 * done++, &word, 8);
    }
    if (used == 0) break;
    rest.remove_prefix(used);
  }
  text = rest;
  return done;
}

[[gnu::always_inline]] inline bool readVarint(Text& rest, uint64_t& value) {
  if (uint64_t word; rest.size() >= 8) {
    std::memcpy(&word, rest.data(), 8);
    if (const uint64_t ends = ~word & kTopBits) {
      value = joinSevens(word & (ends ^ (ends - 1)));
      rest.remove_prefix(__builtin_ctzll(ends) / 8 + 1);
      return true;
    }
  }
  value = 0;
  for (size_t at = 0; at < rest.size() && at < 10; at++) {
    value |= uint64_t{rest[at] & 0x7fu} << 7 * at;
    if (!(rest[at] & 0x80)) return rest.remove_prefix(at + 1), true;
  }
  return false;
}

[[gnu::always_inline]] inline bool readField(Text& rest, int tag, Text& field) {
  if (rest.size() < 2 || rest[0] != tag) return false;
  uint64_t length = static_cast<uint8_t>(rest[1]);
  rest.remove_prefix(length < 0x80 ? 2 : 1);
  if ((length >= 0x80 && !readVarint(rest, length)) || length > rest.size()) return false;
  field = rest.substr(0, length);
  rest.remove_prefix(length);
  return true;
}

// A feature's values that are yet to be read.
struct Values {
  int tag = NoList;
  Text rest;

  // Of numbers. It is too high for a malformed list.
  size_t count() const {
    if (tag == FloatList) return rest.size() % 4 ? SIZE_MAX : rest.size() / 4;
    uint32_t ends = 0;
    for (char byte : rest) ends += !(byte & 0x80);
    return tag == BytesList || (!rest.empty() && rest.back() & 0x80) ? SIZE_MAX : ends;
  }

  // False at a number of more than ten bytes.
  bool pass(size_t count) {
    if (tag == FloatList) return rest.remove_prefix(4 * count), true;
    for (uint64_t value; count > 0 && readVarint(rest, value);) count--;
    return count == 0;
  }
};

// An entry of under 128 bytes has a byte for each length, and each follows from the first two.
inline bool readShortEntry(Text& features, Text& name, Values& values) {
  if (features.size() < 4) return false;
  const auto* at = reinterpret_cast<const uint8_t*>(features.data());
  const size_t size = at[1] + 2, nameSize = at[3];
  if (size >= 130 || size > features.size() || nameSize + 10 > size || at[0] != 0x0a || at[2] != 0x0a) return false;
  const uint8_t* feature = at + 4 + nameSize;
  const size_t left = size - 4 - nameSize, tag = feature[2];
  const bool isPacked = (tag == FloatList || tag == Int64List) && feature[4] == 0x0a && feature[5] == left - 6;
  if (feature[0] != 0x12 || feature[1] != left - 2 || feature[3] != left - 4 || !(isPacked || tag == BytesList))
    return false;
  const size_t head = isPacked ? 6 : 4;
  name = Text(features.data() + 4, nameSize);
  values = {static_cast<int>(tag), Text(features.data() + 4 + nameSize + head, left - head)};
  features.remove_prefix(size);
  return true;
}

bool readEntry(Text& features, Text& name, Values& values) {
  Text entry, feature, list;
  if (!readField(features, 0x0a, entry) || !readField(entry, 0x0a, name) || !readField(entry, 0x12, feature) ||
      !entry.empty())
    return false;
  values = {};
  if (feature.empty()) return true;
  values.tag = feature[0];
  if ((values.tag != BytesList && values.tag != FloatList && values.tag != Int64List) ||
      !readField(feature, values.tag, list) || !feature.empty())
    return false;
  values.rest = list;
  return values.tag == BytesList || list.empty() || (readField(list, 0x0a, values.rest) && list.empty());
}

class ExampleScanner : Scanner {
 public:
  explicit ExampleScanner(const Args& args)
      : Scanner(args),
        packing_(args.nested("layout").ints("packing")),
        mostRows_(args.nested("layout").integer("mostRows")) {
    if (packing_.size == 0)
      requireNames();
    else
      require(packing_.size == 2 * columns_.size, "packing");
    for (size_t at = 0; at < packing_.size; at += 2) {
      require(packing_[at] >= 0 && packing_[at] < 3 && packing_[at + 1] > 0 && packing_[at + 1] <= kLongestList,
              "packing");
      widths_[packing_[at]] += packing_[at + 1];
    }
    require(packing_.size == 0 || widths_[0] > 0, "packing");
    if (packing_.size > 0) findRuns();
  }

  Status scan() {
    for (; at_ < end_; cursor_[Offset] = at_ - begin_, cursor_[Inner] = 0) {
      if (!startRow()) return Full;
      uint64_t length;
      if (end_ - at_ < 12) return OpenQuote;
      std::memcpy(&length, at_, 8);
      if (!matchesChecksum(at_, 8) || length > kLongestRecord) return BadCell;
      if (static_cast<uint64_t>(end_ - at_) < length + 16) return OpenQuote;
      Text record(at_ + 12, length), features;
      if (skims_ && packing_.size == 0)
        commit();
      else {
        if (!skims_ && cursor_[Inner] == 0 && !matchesChecksum(record.data(), length)) return BadCell;
        if (!record.empty() && !(readField(record, 0x0a, features) && record.empty())) return BadCell;
        if (const Status status = packing_.size ? readPacked(features) : readOne(features); status != Done)
          return status;
      }
      at_ += length + 16;
    }
    return Done;
  }

 private:
  static bool matchesChecksum(const char* bytes, size_t length) {
    const uint32_t crc = crc32cOf(reinterpret_cast<const uint8_t*>(bytes), length, 0),
                   masked = (crc >> 15 | crc << 17) + 0xa282ead8;
    return std::memcmp(&masked, bytes + length, 4) == 0;
  }

  [[gnu::always_inline]] Status storeNext(size_t index, Values& values, bool isItem) {
    if (uint64_t whole; values.tag == Int64List)
      return !readVarint(values.rest, whole) ? BadCell : isItem ? addWhole(index, whole) : storeWhole(index, whole);
    if (Text text; values.tag == BytesList)
      return !readField(values.rest, 0x0a, text) || !isUtf8(text) ? BadCell
             : isItem                                             ? addText(index, trim(text))
                                                                  : storeText(index, trim(text));
    float real;
    if (values.rest.size() < 4) return BadCell;
    std::memcpy(&real, values.rest.data(), 4);
    values.rest.remove_prefix(4);
    return isItem ? addReal(index, real) : storeReal(index, real);
  }

  static bool isSound(Values values, size_t& count) {
    if (values.tag != BytesList) return (count = values.count()) != SIZE_MAX && values.pass(count);
    count = 0;
    for (Text text; readField(values.rest, 0x0a, text);) count++;
    return values.rest.empty();
  }

  Status storeFeature(size_t index, Values values) {
    size_t count = 0;
    if (columns_[index].kind == Skip) return isSound(values, count) ? Done : BadCell;
    if (values.rest.empty()) return storeText(index, "");
    if (columns_[index].isList() && !isSound(values, count)) return BadCell;
    if (count > 1) startList(index);
    Status status = storeNext(index, values, count > 1);
    while (count > 1 && status == Done && !values.rest.empty()) status = storeNext(index, values, true);
    return status == Done && !values.rest.empty() ? BadCell : status;
  }

  Status readOne(Text features) {
    while (!features.empty()) {
      Text name;
      Values values;
      if (!readShortEntry(features, name, values) && !readEntry(features, name, values)) return BadCell;
      const int index = columnOf(name);
      if (index < 0 || !markPresent(index)) return BadCell;
      if (const Status status = storeFeature(index, values); status != Done) return status;
    }
    const Status status = storeAbsent();
    if (status == Done) commit();
    return status;
  }

  Status readPacked(Text features) {
    Values lists[3];
    while (!features.empty()) {
      Text name;
      Values values;
      if (!readEntry(features, name, values)) return BadCell;
      const int list = name == "label" ? 0 : name == "dense_feature" ? 1 : name == "sparse_feature" ? 2 : -1;
      if (list < 0 || lists[list].tag != NoList) return BadCell;
      lists[list] = values;
    }
    const size_t rows = lists[0].count() / widths_[0];
    if (rows == 0 || rows > mostRows_ || static_cast<size_t>(cursor_[Inner]) >= rows) return BadCell;
    for (int list = 0; list < 3; list++) {
      if (lists[list].count() != rows * widths_[list]) return BadCell;
      if (!skims_ && !lists[list].pass(cursor_[Inner] * widths_[list])) return BadCell;
    }
    for (; static_cast<size_t>(cursor_[Inner]) < rows; cursor_[Inner]++) {
      if (!startRow()) return Full;
      for (size_t index = skims_ ? columns_.size : 0; (index = storeUsual(index, lists)) < columns_.size; index++) {
        if (const Status status = storePacked(index, lists[packing_[2 * index]], packing_[2 * index + 1]);
            status != Done)
          return status;
      }
      commit();
    }
    return Done;
  }

  // For each column, how many from it on are single ids, or plain numbers, of one list and side by side in a record.
  void findRuns() {
    runs_.resize(columns_.size + 1);
    for (size_t index = columns_.size; index-- > 0;) {
      const auto [kind, word, option] = columns_[index];
      if (option || packing_[2 * index + 1] != 1 || (kind != Id && kind != Hex && kind != Number)) continue;
      const bool goesOn = runs_[index + 1] > 0 && packing_[2 * index + 2] == packing_[2 * index] &&
                          columns_[index + 1].kind == kind &&
                          columns_[index + 1].word == word + (kind == Number ? 1 : 2);
      runs_[index] = 1 + (goesOn ? runs_[index + 1] : 0);
    }
  }

  // Short ids and finite numbers, which nearly all values are. Returns the first column that holds something else.
  size_t storeUsual(size_t index, Values* lists) {
    for (size_t stored = 1; stored > 0 && runs_[index] > 0; index += stored) {
      Values& values = lists[packing_[2 * index]];
      int32_t* const out = &records_[cursor_[Words] + columns_[index].word];
      const size_t run = runs_[index];
      if (columns_[index].kind != Number)
        stored = values.tag == Int64List ? readShortVarints(values.rest, out, run) : 0;
      else {
        if (values.tag != FloatList || values.rest.size() < 4 * run) break;
        bool isFinite = true;
        for (size_t at = 0; at < run; at++) {
          int32_t bits;
          std::memcpy(&bits, values.rest.data() + 4 * at, 4);
          isFinite &= (bits & 0x7f800000) != 0x7f800000;
          out[at] = bits;
        }
        stored = isFinite ? run : 0;
        values.rest.remove_prefix(4 * stored);
      }
    }
    return index;
  }

  Status storePacked(size_t index, Values& values, int width) {
    if (columns_[index].kind == Skip) return values.pass(width) ? Done : BadCell;
    if (width == 1) return storeNext(index, values, false);
    if (!columns_[index].isList()) return BadCell;
    startList(index);
    Status status = Done;
    while (status == Done && width-- > 0) status = storeNext(index, values, true);
    return status;
  }

  const Span<int32_t> packing_;
  const size_t mostRows_;
  size_t widths_[3] = {};
  std::vector<size_t> runs_;
};

double scanExamples(Backend&, const Args& args) { return ExampleScanner(args).scan(); }

}  // namespace

const std::vector<Kernel> exampleKernels{{"scanExamples", scanExamples}};

}  // namespace recloom
