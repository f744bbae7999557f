// Delimited text to records. The reference is src/native/scan/formats/text.ts.
#include "scanner.h"

namespace recloom {
namespace {

constexpr Text kByteOrderMark = "\xef\xbb\xbf";

class TextScanner : Scanner {
 public:
  explicit TextScanner(const Args& args) : Scanner(args) {
    const Args layout = args.nested("layout");
    delimiter_ = layout.integer("delimiter", 1, 127);
    decimal_ = layout.integer("decimal", 1, 127);
    filler_ = layout.flag("skipsEmptyRows") ? delimiter_ : ' ';
    // Another delimiter could be a digit or a space, which takePlainCells does not expect.
    takesPlainCells_ = Text("\t,;|").find(delimiter_) != Text::npos;
  }

  ScanStatus scan() {
    while (findRow(filler_)) {
      if (!startRow()) return ScanStatus::Full;
      bool isHeader = false;
      ScanStatus status = countsOnly_ && passSimpleRow() ? ScanStatus::Done : scanRow(isHeader);
      if (isHeader) continue;
      if (status == ScanStatus::Done) status = commit();
      if (status != ScanStatus::Done) {
        cursor_.rowEnd = at_ - begin_;
        return status;
      }
    }
    return ScanStatus::Done;
  }

 private:
  // A line without quotes is a row, unless it may be a repeated header.
  bool passSimpleRow() {
    const char* end = lineEnd(at_);
    if (!names_.empty()) {
      const char headerStart = names_[0].empty() ? delimiter_ : names_[0][0];
      if (*at_ == headerStart || *at_ == ' ' || *at_ == kByteOrderMark[0]) return false;
    }
    if (find(at_, end, '"') != end) return false;
    at_ = end;
    return true;
  }

  bool isNameOf(size_t index, Text cell) const {
    if (cell.substr(0, kByteOrderMark.size()) == kByteOrderMark) cell.remove_prefix(kByteOrderMark.size());
    return index < names_.size() && cell == names_[index];
  }

  // Reads on to the row's end even after a bad cell, since a wrong count of cells is the fault to report then.
  ScanStatus scanRow(bool& isHeader) {
    ScanStatus fault = ScanStatus::Done;
    size_t count = 0;
    bool mayBeHeader = !names_.empty();
    for (;; at_++) {
      if (takesPlainCells_ && !mayBeHeader) count = takePlainCells(count);
      const char* start = at_;
      Text cell;
      const ScanStatus quoting = nextCell(cell);
      if (quoting != ScanStatus::Done) {
        cursor_.faultColumn = count;
        at_ = lineEnd(start);
        return quoting;
      }
      if (mayBeHeader) mayBeHeader = isNameOf(count, cell);
      if (fault == ScanStatus::Done && count < columns_.size) {
        fault = storeText(count, cell);
        if (fault != ScanStatus::Done) cursor_.faultColumn = count;
      }
      count++;
      if (at_ == end_ || *at_ != delimiter_) break;
    }
    isHeader = mayBeHeader && count == names_.size();
    if (count == columns_.size || countsOnly_) return fault;
    cursor_.faultColumn = count;
    return ScanStatus::Ragged;
  }

  // Takes cells from column `index` on while they are empty, short counts or eight hex digits, and returns the next
  // column. Masks stand in for branches on whether a cell is empty, which would be mispredicted several times a row.
  size_t takePlainCells(size_t index) {
    // Local copies stay in registers, although the stores to the record could alias the members.
    const char *at = at_, *const end = end_;
    const char delimiter = delimiter_;
    const Span<const ColumnSpec> columns = columns_;
    int32_t* const record = record_;
    for (; index < columns.size && end - at > 8; index++) {
      const ColumnSpec& column = columns[index];
      if (kindOf(column) == ColumnKind::Hex && !column.separator) {
        uint64_t id;
        const uint64_t filledMask = -uint64_t{*at != delimiter};
        if (filledMask & !(parseEightHex(at, id) & (at[8] == delimiter))) break;
        id &= filledMask;
        std::memcpy(record + column.word, &id, sizeof id);
        at += 1 + (8 & filledMask);
      } else if (kindOf(column) == ColumnKind::Number) {
        uint32_t whole;
        const int digits = parseLeadingDigits(at, whole);
        if (at[digits] != delimiter) break;
        const uint32_t filledMask = -uint32_t{digits > 0};
        record[column.word] = (__builtin_bit_cast(uint32_t, static_cast<float>(whole)) & filledMask) |
                              (__builtin_bit_cast(uint32_t, NAN) & ~filledMask);
        at += 1 + digits;
      } else {
        break;
      }
    }
    at_ = at;
    return index;
  }

  bool atCellEnd() const { return at_ == end_ || *at_ == delimiter_ || endsLine(*at_); }

  // Stops at the delimiter or line end after the cell. One such as `"5" disk` is not quoted, only text with quotes.
  ScanStatus nextCell(Text& cell) {
    const char* start = at_;
    while (start < end_ && *start == ' ') start++;
    if (start < end_ && *start == '"') {
      if (!unquote(start + 1)) return ScanStatus::Incomplete;
      while (at_ < end_ && *at_ == ' ') at_++;
      cell = trim(unquoted_);
      if (atCellEnd()) return ScanStatus::Done;
      if (unquoted_.find('\n') != Text::npos) return ScanStatus::StrayQuote;
    }
    at_ = cellEnd(start);
    cell = trim(Text(start, at_ - start));
    return ScanStatus::Done;
  }

  // Fills unquoted_, in which every line end is a line feed, and moves past the closing quote. False if there is none.
  bool unquote(const char* inside) {
    unquoted_.clear();
    for (at_ = inside; at_ < end_; at_++) {
      if (*at_ == '"') {
        at_++;
        if (at_ == end_ || *at_ != '"') return true;
      }
      if (*at_ != '\r') {
        unquoted_ += *at_;
      } else if (at_ + 1 == end_ || at_[1] != '\n') {
        unquoted_ += '\n';
      }
    }
    return false;
  }

  // Eight bytes at a time: most cells are shorter, so the loop's exit is predictable.
  const char* cellEnd(const char* at) const {
    for (; end_ - at >= 8; at += 8) {
      const uint64_t word = loadEight(at);
      const uint64_t ends = markEqual(word, delimiter_) | markEqual(word, '\n') | markEqual(word, '\r');
      if (ends) return at + firstMarked(ends);
    }
    while (at < end_ && *at != delimiter_ && !endsLine(*at)) at++;
    return at;
  }

  char delimiter_, filler_;
  bool takesPlainCells_;
  std::string unquoted_;
};

}  // namespace

double scanText(Backend&, const Args& args) { return kernelResult(TextScanner(args).scan()); }

}  // namespace recloom
