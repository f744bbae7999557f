// What the scanners share: their arguments, and one row's values to a record. See src/native/scan/record-writer.ts.
#pragma once

#include <unordered_map>
#include <utility>

#include "../runtime/binding.h"
#include "cells.h"
#include "times.h"

namespace recloom {

enum Kind { Skip, Label, Number, Id, Hex, Time };
enum Status { Done, Full, OpenQuote, BadQuote, Ragged, BadCell, LongList };
enum Cursor { Offset, Rows, Words, FaultColumn, RowEnd, Inner, CursorWords };
constexpr int kLongestList = 1 << 16;

inline bool endsLine(char c) { return c == '\n' || c == '\r'; }

class RecordWriter {
 public:
  struct Column {
    int32_t kind, word, option;
    bool isList() const { return (kind == Id || kind == Hex) && option; }
  };

  explicit RecordWriter(const Args& layout) : fixedWords_(layout.integer("fixedWords")) {
    const auto columns = layout.ints("columns"), labels = layout.ints("labels");
    columns_ = {reinterpret_cast<Column*>(columns.data), columns.size / 3};
    labels_ = {reinterpret_cast<LabelValue*>(labels.data), labels.size / 4};
    for (size_t i = 0; i < columns_.size; i++) {
      const auto [kind, word, option] = columns_[i];
      require(
          kind >= Skip && kind <= Time && word >= 0 && (kind == Skip || word + size_t{1} + (kind >= Id) <= fixedWords_),
          "columns");
    }
  }

  void startRecord(int32_t* record, size_t room) {
    record_ = record;
    room_ = room;
    used_ = fixedWords_;
  }

  // In a list column, text is split at the separator.
  [[gnu::always_inline]] Status storeText(size_t index, Text cell) {
    const Column column = columns_[index];
    if (uint64_t id; column.kind == Hex && !column.option && cell.size() == 8 && parseEightHex(cell.data(), id))
      return put(record_ + column.word, id);
    return storeAnyText(index, cell);
  }

  Status storeAnyText(size_t index, Text cell) {
    const Column column = columns_[index];
    if (column.kind == Id || column.kind == Hex)
      return column.option ? splitList(index, cell) : textId(column.kind, cell, record_ + column.word);
    if (column.kind == Label) return storeLabel(index, parseId(cell, decimal_), column.option && !isMissing(cell));
    if (uint32_t seconds; column.kind == Time)
      return parseTime(cell, seconds) ? put<uint64_t>(record_ + column.word, seconds) : BadCell;
    if (float value; column.kind == Number)
      return parseNumber(cell, decimal_, value) ? storeNumber(column, value) : BadCell;
    return Done;
  }

  [[gnu::always_inline]] Status storeWhole(size_t index, int64_t value) {
    const Column column = columns_[index];
    if (column.isList()) return startList(index), addWhole(index, value);
    if (column.kind == Id || column.kind == Hex) return put(record_ + column.word, wholeId(column.kind, value));
    if (column.kind == Label) return storeLabel(index, value, column.option);
    if (column.kind == Time) return value < 0 ? BadCell : put<uint64_t>(record_ + column.word, unixSeconds(value));
    return column.kind == Number ? storeNumber(column, static_cast<double>(value)) : Done;
  }

  // Fractions that would be hashed as text are refused, and left to the twin.
  Status storeReal(size_t index, double value) {
    const Column column = columns_[index];
    if (std::isnan(value)) return storeText(index, "");
    if (column.kind == Number) return std::isfinite(static_cast<float>(value)) ? storeNumber(column, value) : BadCell;
    if (column.kind == Time && value >= 1 && value < 1e18)
      return put<uint64_t>(record_ + column.word, unixSeconds(value));
    return isWhole(value) ? storeWhole(index, value) : BadCell;
  }

  void startList(size_t index) {
    int32_t* out = record_ + columns_[index].word;
    out[0] = used_;
    out[1] = 0;
  }

  Status addText(size_t index, Text item) {
    if (isMissing(item)) return Done;
    const Status status = growList(index);
    return status == Done ? textId(columns_[index].kind, item, record_ + used_ - 2) : status;
  }

  Status addWhole(size_t index, int64_t value) {
    const Status status = growList(index);
    return status == Done ? put(record_ + used_ - 2, wholeId(columns_[index].kind, value)) : status;
  }

  Status addReal(size_t index, double value) {
    return std::isnan(value) ? Done : isWhole(value) ? addWhole(index, value) : BadCell;
  }

  Span<Column> columns_;
  int32_t* record_ = nullptr;
  size_t fixedWords_, used_ = 0;
  char decimal_ = '.';

 private:
  struct LabelValue {
    int32_t column;
    uint32_t low, high;
    int32_t value;
  };

  template <class T>
  static Status put(int32_t* out, T value) {
    std::memcpy(out, &value, sizeof value);
    return Done;
  }

  static bool isWhole(double value) { return std::fabs(value) < 0x1p63 && value == std::floor(value); }
  static uint64_t wholeId(int kind, int64_t value) {
    return kind == Hex && value < 0 && value >= INT32_MIN ? static_cast<uint32_t>(value) : value;
  }

  Status textId(int kind, Text cell, int32_t* out) const {
    uint64_t id;
    if (kind == Id)
      id = parseId(cell, decimal_);
    else if (!parseHex(cell, id))
      return BadCell;
    return put(out, id);
  }

  Status storeNumber(Column column, float value) {
    if (column.option && value < 0) return BadCell;
    return put(record_ + column.word, column.option && std::isnan(value) ? 1.0f : value);
  }

  Status storeLabel(int index, uint64_t id, bool isOtherwiseNegative) {
    int32_t* out = record_ + columns_[index].word;
    for (size_t i = 0; i < labels_.size; i++) {
      const auto [column, low, high, value] = labels_[i];
      if (column == index && (low | uint64_t{high} << 32) == id) return put<float>(out, value < 0 ? NAN : value);
    }
    return isOtherwiseNegative ? put(out, 0.0f) : BadCell;
  }

  Status growList(size_t index) {
    if (record_[columns_[index].word + 1]++ == kLongestList) return LongList;
    if (room_ - used_ < 2) return Full;
    used_ += 2;
    return Done;
  }

  Status splitList(size_t index, Text cell) {
    Text rest = unwrap(cell, '[', ']');
    const bool isBracketed = rest.size() < cell.size();
    startList(index);
    while (!rest.empty()) {
      const size_t length = std::min(rest.find(static_cast<char>(columns_[index].option)), rest.size());
      Text item = trim(rest.substr(0, length));
      if (isBracketed) item = unwrap(unwrap(item, '"', '"'), '\'', '\'');
      rest.remove_prefix(std::min(length + 1, rest.size()));
      if (const Status status = addText(index, item); status != Done) return status;
    }
    return Done;
  }

  Span<LabelValue> labels_;
  size_t room_ = 0;
};

class Scanner : protected RecordWriter {
 protected:
  explicit Scanner(const Args& args)
      : RecordWriter(args.nested("layout")),
        records_(args.ints("records")),
        starts_(args.ints("starts")),
        rowOffsets_(args.ints("rowOffsets", starts_.size)),
        cursor_(args.ints("cursor", CursorWords)) {
    const Args layout = args.nested("layout");
    const auto text = args.array<char>("text");
    require(static_cast<size_t>(cursor_[Offset]) <= text.size && cursor_[Rows] >= 0 && cursor_[Inner] >= 0 &&
                static_cast<size_t>(cursor_[Words]) <= records_.size,
            "cursor");
    begin_ = text.data;
    at_ = begin_ + cursor_[Offset];
    end_ = begin_ + text.size;
    skims_ = !layout.get("skims").IsUndefined() && layout.flag("skims");
    if (layout.get("names").IsUndefined()) return;
    const auto names = layout.array<char>("names");
    for (Text rest(names.data, names.size); rest.find('\0') != Text::npos; rest.remove_prefix(names_.back().size() + 1))
      names_.push_back(rest.substr(0, rest.find('\0')));
  }

  // False if there is no room for one.
  bool startRow() {
    const size_t start = cursor_[Words];
    if (static_cast<size_t>(cursor_[Rows]) >= starts_.size || records_.size - start < fixedWords_) return false;
    startRecord(&records_[start], records_.size - start);
    row_++;
    return true;
  }

  void commit() {
    rowOffsets_[cursor_[Rows]] = cursor_[Offset];
    starts_[cursor_[Rows]++] = cursor_[Words];
    cursor_[Words] += used_;
  }

  // Moves to the next line that holds more than spaces and `filler`. DOS ends a file with Ctrl-Z.
  bool findRow(char filler) {
    for (const char* at = at_;;) {
      while (at < end_ && endsLine(*at)) at++;
      at_ = at;
      cursor_[Offset] = at - begin_;
      if (at == end_) return false;
      while (at < end_ && (*at == ' ' || *at == filler || *at == 0x1a)) at++;
      if (at < end_ && !endsLine(*at)) return true;
    }
  }

  static const char* find(const char* from, const char* to, char c) {
    const void* found = std::memchr(from, c, to - from);
    return found ? static_cast<const char*>(found) : to;
  }

  const char* lineEnd(const char* from) {
    if (!feed_ || feed_ < from) feed_ = find(from, end_, '\n');
    return find(from, feed_, '\r');
  }

  // `readRow` starts at the line, and is given its end.
  template <class ReadRow>
  Status scanLines(char filler, ReadRow readRow, int comment = 256) {
    while (findRow(filler)) {
      const char* end = lineEnd(at_);
      if (*at_ != comment) {
        if (!startRow()) return Full;
        if (const Status status = skims_ ? Done : readRow(end); status != Done) return status;
        commit();
      }
      at_ = end;
    }
    return Done;
  }

  // For formats whose rows name their own columns.
  void requireNames() {
    require(names_.size() == columns_.size, "names");
    presentIn_.resize(names_.size());
    for (size_t index = 0; index <= names_.size(); index++) followers_.push_back(index < names_.size() ? index : 0);
  }

  // -1 if there is none. Rows tend to keep one order, so the column that followed the previous one last time is tried
  // first.
  int columnOf(Text name) {
    int& index = followers_[previous_ + 1];
    if (names_.empty()) return -1;
    if (names_[index] != name) {
      for (size_t at = indices_.empty() ? 0 : names_.size(); at < names_.size(); at++) indices_.emplace(names_[at], at);
      const auto found = indices_.find(name);
      if (found == indices_.end()) return -1;
      index = found->second;
    }
    return previous_ = index;
  }

  // False the second time in a row.
  bool markPresent(size_t index) { return std::exchange(presentIn_[index], row_) != row_; }

  Status storeAbsent() {
    for (size_t index = 0; index < columns_.size; index++) {
      if (const Status status = presentIn_[index] == row_ ? Done : storeText(index, ""); status != Done) return status;
    }
    return Done;
  }

  Span<int32_t> records_, starts_, rowOffsets_, cursor_;
  std::vector<Text> names_;
  const char *begin_, *end_, *at_;
  bool skims_;

 private:
  const char* feed_ = nullptr;  // The next line feed, so that text without any is searched once.
  std::unordered_map<Text, int> indices_;
  std::vector<int> followers_;
  std::vector<size_t> presentIn_;
  size_t row_ = 0;
  int previous_ = -1;
};

double scanJson(Backend&, const Args& args);
double scanRequest(Backend&, const Args& args);
double scanLibsvm(Backend&, const Args& args);
double scanPlain(Backend&, const Args& args);

}  // namespace recloom
