// tf.Example records to row records. See src/kernels/example.ts. Only protobuf's usual encoding is read here.
#include "crc32c.h"
#include "record.h"

namespace recloom {
namespace {

constexpr uint64_t kLongestRecord = 64 << 20;
enum ListTag { NoList = 0, BytesList = 0x0a, FloatList = 0x12, Int64List = 0x1a };

[[gnu::always_inline]] inline bool readVarint(Text& rest, uint64_t& value) {
  if (uint64_t word; rest.size() >= 8) {
    std::memcpy(&word, rest.data(), 8);
    if (const uint64_t ends = ~word & 0x8080808080808080) {
      // Up to eight bytes without a branch on their number: close the gaps between groups of 7 bits.
      word &= (ends ^ (ends - 1)) & 0x7f7f7f7f7f7f7f7f;
      word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
      word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
      value = (word & 0x0fffffff) | word >> 32 << 28;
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
  if (feature[0] != 0x12 || feature[1] != left - 2 || feature[3] != left - 4 || !(isPacked || tag == BytesList)) return false;
  const size_t head = isPacked ? 6 : 4;
  name = Text(features.data() + 4, nameSize);
  values = {static_cast<int>(tag), Text(features.data() + 4 + nameSize + head, left - head)};
  features.remove_prefix(size);
  return true;
}

bool readEntry(Text& features, Text& name, Values& values) {
  Text entry, feature, list;
  if (!readField(features, 0x0a, entry) || !readField(entry, 0x0a, name) || !readField(entry, 0x12, feature) || !entry.empty()) return false;
  values = {};
  if (feature.empty()) return true;
  values.tag = feature[0];
  if ((values.tag != BytesList && values.tag != FloatList && values.tag != Int64List) || !readField(feature, values.tag, list) || !feature.empty()) return false;
  values.rest = list;
  return values.tag == BytesList || list.empty() || (readField(list, 0x0a, values.rest) && list.empty());
}

class ExampleScanner : Scanner {
 public:
  explicit ExampleScanner(const Args& args) : Scanner(args), packing_(args.nested("layout").ints("packing")), mostRows_(args.nested("layout").integer("mostRows")) {
    if (packing_.size == 0) requireNames();
    else require(packing_.size == 2 * columns_.size, "packing");
    for (size_t at = 0; at < packing_.size; at += 2) {
      require(packing_[at] >= 0 && packing_[at] < 3 && packing_[at + 1] > 0 && packing_[at + 1] <= kLongestList, "packing");
      widths_[packing_[at]] += packing_[at + 1];
    }
    require(packing_.size == 0 || widths_[0] > 0, "packing");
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
      if (skims_ && packing_.size == 0) commit();
      else {
        if (!skims_ && cursor_[Inner] == 0 && !matchesChecksum(record.data(), length)) return BadCell;
        if (!record.empty() && !(readField(record, 0x0a, features) && record.empty())) return BadCell;
        if (const Status status = packing_.size ? readPacked(features) : readOne(features); status != Done) return status;
      }
      at_ += length + 16;
    }
    return Done;
  }

 private:
  static bool matchesChecksum(const char* bytes, size_t length) {
    const uint32_t crc = crc32cOf(reinterpret_cast<const uint8_t*>(bytes), length, 0), masked = (crc >> 15 | crc << 17) + 0xa282ead8;
    return std::memcmp(&masked, bytes + length, 4) == 0;
  }

  [[gnu::always_inline]] Status storeNext(size_t index, Values& values, bool isItem) {
    if (uint64_t whole; values.tag == Int64List) return !readVarint(values.rest, whole) ? BadCell : isItem ? addWhole(index, whole) : storeWhole(index, whole);
    if (Text text; values.tag == BytesList) return !readField(values.rest, 0x0a, text) || !isUtf8(text) ? BadCell : isItem ? addText(index, trim(text)) : storeText(index, trim(text));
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
        if (const Status status = storePacked(index, lists[packing_[2 * index]], packing_[2 * index + 1]); status != Done) return status;
      }
      commit();
    }
    return Done;
  }

  // Single ids and finite numbers, which nearly all columns are. Returns the first column that is something else.
  size_t storeUsual(size_t index, Values* lists) {
    int32_t* const record = &records_[cursor_[Words]];
    const Column* const columns = columns_.data;
    const int32_t* const packing = packing_.data;
    const size_t end = columns_.size;
    while (index < end) {
      // A list's place stays in registers for as long as its columns last.
      const int list = packing[2 * index], tag = lists[list].tag;
      const auto isUsual = [&] { return index < end && packing[2 * index] == list && packing[2 * index + 1] == 1 && !columns[index].option; };
      const size_t first = index;
      Text rest = lists[list].rest;
      for (uint64_t id; tag == Int64List && isUsual() && (columns[index].kind == Id || columns[index].kind == Hex); index++) {
        Text after = rest;
        if (!readVarint(after, id) || id > INT64_MAX) break;
        std::memcpy(record + columns[index].word, &id, 8);
        rest = after;
      }
      for (float real; tag == FloatList && isUsual() && columns[index].kind == Number; index++, rest.remove_prefix(4)) {
        std::memcpy(&real, rest.data(), 4);
        if (!std::isfinite(real)) break;
        std::memcpy(record + columns[index].word, &real, 4);
      }
      lists[list].rest = rest;
      if (index == first) break;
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
};

double scanExamples(Backend&, const Args& args) { return ExampleScanner(args).scan(); }

}  // namespace

const std::vector<Kernel> exampleKernels{{"scanExamples", scanExamples}};

}  // namespace recloom
