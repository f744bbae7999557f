// Delimited text to row records, and records to a batch's columns. See src/kernels/text.ts.
#include "binding.h"
#include "cells.h"

namespace recloom {
namespace {

enum Kind { Skip, Label, Number, Id, Hex, Position };
enum Status { Done, Full, OpenQuote, BadQuote, Ragged, BadCell, LongList };
enum Cursor { Offset, Rows, Words, FaultColumn, RowEnd, CursorWords };
constexpr int kLongestList = 1 << 16;

struct Column {
  int32_t kind, word, option;
};
struct LabelValue {
  int32_t column;
  uint32_t low, high;
  int32_t value;
};

inline bool endsLine(char c) { return c == '\n' || c == '\r'; }

class Scanner {
 public:
  explicit Scanner(const Args& args) : records_(args.ints("records")), starts_(args.ints("starts")), rowOffsets_(args.ints("rowOffsets", starts_.size)), cursor_(args.ints("cursor", CursorWords)) {
    const Args layout = args.nested("layout");
    const auto text = args.array<char>("text");
    const auto columns = layout.ints("columns", 3), labels = layout.ints("labels");
    begin_ = text.data;
    end_ = begin_ + text.size;
    columns_ = {reinterpret_cast<Column*>(columns.data), columns.size / 3};
    labels_ = {reinterpret_cast<LabelValue*>(labels.data), labels.size / 4};
    delimiter_ = layout.integer("delimiter", 1, 127);
    decimal_ = layout.integer("decimal", 1, 127);
    skipsEmptyRows_ = layout.flag("skipsEmptyRows");
    fixedWords_ = layout.integer("fixedWords");
    for (size_t i = 0; i < columns_.size; i++) {
      const auto [kind, word, option] = columns_[i];
      require(kind >= Skip && kind <= Position && word >= 0 && (kind == Skip || word + size_t{1} + (kind >= Id) <= fixedWords_), "columns");
    }
    require(static_cast<size_t>(cursor_[Offset]) <= text.size && cursor_[Rows] >= 0 && static_cast<size_t>(cursor_[Words]) <= records_.size, "cursor");
  }

  Status scan() {
    for (at_ = begin_ + cursor_[Offset];;) {
      while (at_ < end_ && endsLine(*at_)) at_++;
      cursor_[Offset] = at_ - begin_;
      if (at_ == end_) return Done;
      if (skipBlankLine()) continue;
      const size_t start = cursor_[Words];
      if (static_cast<size_t>(cursor_[Rows]) >= starts_.size || records_.size - start < fixedWords_) return Full;
      record_ = &records_[start];
      room_ = records_.size - start;
      used_ = fixedWords_;
      if (const Status status = scanRow(); status != Done) {
        cursor_[RowEnd] = at_ - begin_;
        return status;
      }
      rowOffsets_[cursor_[Rows]] = cursor_[Offset];
      starts_[cursor_[Rows]++] = start;
      cursor_[Words] += used_;
    }
  }

 private:
  bool skipBlankLine() {
    const char* at = at_;
    while (at < end_ && (*at == ' ' || (skipsEmptyRows_ && *at == delimiter_))) at++;
    if (at < end_ && !endsLine(*at)) return false;
    at_ = at;
    return true;
  }

  Status scanRow() {
    Status fault = Done;
    size_t count = 0;
    for (;; at_++) {
      const char* start = at_;
      Text cell;
      if (const Status status = nextCell(cell); status != Done) {
        cursor_[FaultColumn] = count;
        for (at_ = start; at_ < end_ && !endsLine(*at_);) at_++;
        return status;
      }
      if (fault == Done && count < columns_.size && (fault = store(count, cell, start)) != Done) cursor_[FaultColumn] = count;
      count++;
      if (at_ == end_ || *at_ != delimiter_) break;
    }
    if (count == columns_.size) return fault;
    cursor_[FaultColumn] = count;
    return Ragged;
  }

  // Stops at the delimiter or line end after the cell.
  Status nextCell(Text& cell) {
    const char* start = at_;
    while (start < end_ && *start == ' ') start++;
    if (start < end_ && *start == '"') {
      bool spansLines = false;
      unquoted_.clear();
      for (at_ = start + 1;; at_++) {
        if (at_ == end_) return OpenQuote;
        if (*at_ == '"' && (++at_ == end_ || *at_ != '"')) break;
        spansLines |= endsLine(*at_);
        if (*at_ != '\r') unquoted_ += *at_;
        else if (at_ + 1 == end_ || at_[1] != '\n') unquoted_ += '\n';
      }
      while (at_ < end_ && *at_ == ' ') at_++;
      cell = trim(unquoted_);
      if (at_ == end_ || *at_ == delimiter_ || endsLine(*at_)) return Done;
      if (spansLines) return BadQuote;
    }
    at_ = cellEnd(start);
    cell = trim(Text(start, at_ - start));
    return Done;
  }

  // Eight bytes at a time: most cells are shorter, so the loop's exit is predictable.
  const char* cellEnd(const char* at) const {
    constexpr uint64_t ones = 0x0101010101010101;
    const auto matches = [](uint64_t word, char c) { return ((word ^ ones * c) - ones) & ~word & ones << 7; };
    for (; end_ - at >= 8; at += 8) {
      uint64_t word;
      std::memcpy(&word, at, 8);
      if (const uint64_t found = matches(word, delimiter_) | matches(word, '\n') | matches(word, '\r')) return at + __builtin_ctzll(found) / 8;
    }
    while (at < end_ && *at != delimiter_ && !endsLine(*at)) at++;
    return at;
  }

  Status store(size_t index, Text cell, const char* start) {
    const auto [kind, word, option] = columns_[index];
    if (kind == Skip) return Done;
    int32_t* out = record_ + word;
    if (kind >= Id && kind <= Hex) return option ? storeList(kind, cell, option, out) : storeId(kind, cell, out);
    if (kind == Position) {
      out[0] = start - begin_;
      out[1] = at_ - begin_;
      return Done;
    }
    float value;
    if (!(kind == Number ? parseNumber(cell, decimal_, value) : parseLabel(index, cell, option, value))) return BadCell;
    std::memcpy(out, &value, 4);
    return Done;
  }

  bool parseLabel(int column, Text cell, bool othersAreNegative, float& value) const {
    const uint64_t id = parseId(cell, decimal_);
    for (size_t i = 0; i < labels_.size; i++) {
      value = labels_[i].value;
      if (labels_[i].column == column && (labels_[i].low | uint64_t{labels_[i].high} << 32) == id) return true;
    }
    value = 0;
    return othersAreNegative && !isMissing(cell);
  }

  Status storeId(int kind, Text cell, int32_t* out) const {
    uint64_t id;
    if (kind == Id) id = parseId(cell, decimal_);
    else if (!parseHex(cell, id)) return BadCell;
    std::memcpy(out, &id, 8);
    return Done;
  }

  Status storeList(int kind, Text cell, char separator, int32_t* out) {
    Text rest = unwrap(cell, '[', ']');
    const bool isBracketed = rest.size() < cell.size();
    out[0] = used_;
    out[1] = 0;
    while (!rest.empty()) {
      const size_t length = std::min(rest.find(separator), rest.size());
      Text item = trim(rest.substr(0, length));
      if (isBracketed) item = unwrap(unwrap(item, '"', '"'), '\'', '\'');
      rest.remove_prefix(std::min(length + 1, rest.size()));
      if (isMissing(item)) continue;
      if (out[1]++ == kLongestList) return LongList;
      if (room_ - used_ < 2) return Full;
      if (storeId(kind, item, record_ + used_) != Done) return BadCell;
      used_ += 2;
    }
    return Done;
  }

  Span<int32_t> records_, starts_, rowOffsets_, cursor_;
  Span<Column> columns_;
  Span<LabelValue> labels_;
  const char *begin_, *end_, *at_;
  char delimiter_, decimal_;
  bool skipsEmptyRows_;
  size_t fixedWords_, room_, used_;
  int32_t* record_;
  std::string unquoted_;
};

double scanText(Backend&, const Args& args) { return Scanner(args).scan(); }

double collate(Backend&, const Args& args) {
  const auto records = args.ints("records"), starts = args.ints("starts"), lists = args.ints("lists"), ids = args.ints("ids");
  const size_t rows = starts.size, labelCount = args.integer("labelCount"), numberCount = args.integer("numberCount");
  const size_t firstId = labelCount + numberCount, fixedWords = firstId + 2 * lists.size;
  const auto labels = args.floats("labels", rows * labelCount), numbers = args.floats("numbers", rows * numberCount);
  const auto offsets = args.ints("offsets", lists.size * rows + 1);
  for (size_t row = 0; row < rows; row++) require(starts[row] >= 0 && starts[row] + fixedWords <= records.size, "starts");

  size_t total = 0;
  for (size_t feature = 0; feature < lists.size; feature++) {
    for (size_t row = 0; row < rows; row++) {
      offsets[feature * rows + row] = total;
      const int32_t* list = &records[starts[row] + firstId + 2 * feature];
      if (lists[feature]) require(list[0] >= 0 && list[1] >= 0 && size_t{1} * starts[row] + list[0] + size_t{2} * list[1] <= records.size, "records");
      total += lists[feature] ? list[1] : 1;
    }
  }
  if (2 * total > ids.size) return total;
  offsets[lists.size * rows] = total;

  // A few rows at a time, feature by feature: the features' outputs lie at strides that share cache sets.
  constexpr size_t kRowsTogether = 16;
  for (size_t begin = 0; begin < rows; begin += kRowsTogether) {
    const size_t end = std::min(rows, begin + kRowsTogether);
    for (size_t row = begin; row < end; row++) {
      for (size_t word = 0; row + kRowsTogether < rows && word < fixedWords + 15; word += 16) __builtin_prefetch(records.data + starts[row + kRowsTogether] + word);
      std::memcpy(&labels[row * labelCount], &records[starts[row]], 4 * labelCount);
      std::memcpy(&numbers[row * numberCount], &records[starts[row] + labelCount], 4 * numberCount);
    }
    for (size_t feature = 0; feature < lists.size; feature++) {
      for (size_t row = begin; row < end; row++) {
        const int32_t *record = &records[starts[row]], *cell = record + firstId + 2 * feature;
        int32_t* out = &ids[size_t{2} * offsets[feature * rows + row]];
        if (lists[feature]) std::memcpy(out, record + cell[0], size_t{8} * cell[1]);
        else std::memcpy(out, cell, 8);
      }
    }
  }
  return total;
}

}  // namespace

const std::vector<Kernel> textKernels{{"scanText", scanText}, {"collate", collate}};

}  // namespace recloom
