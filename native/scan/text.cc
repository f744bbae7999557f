// Delimited text to records. The reference is src/native/scan/formats/text.ts.
#include <algorithm>

#include "scanner.h"

namespace recloom {
namespace {

constexpr Text kByteOrderMark = "\xef\xbb\xbf";

class TextScanner : Scanner {
 public:
  explicit TextScanner(const Args& args) : Scanner(args) {
    const Args layout = args.nested("layout");
    const auto delimiter = layout.array<char>("delimiter");
    wholeDelimiter_ = Text(delimiter.data, delimiter.size);
    require(wholeDelimiter_.find_first_of("\r\n\"") == Text::npos, "delimiter");
    delimiter_ = isByBlanks() ? '\t' : wholeDelimiter_[0];
    decimal_ = layout.integer("decimal", 1, 127);
    quotes_ = layout.flag("quotes");
    escapes_ = layout.flag("escapes");
    stopsAtEscape_ = layout.flag("stopsAtEscape");
    const bool isOneByteRepeated = wholeDelimiter_.find_first_not_of(delimiter_) == Text::npos;
    filler_ = isByBlanks() || (layout.flag("skipsEmptyRows") && isOneByteRepeated) ? delimiter_ : ' ';
    isOneByte_ = wholeDelimiter_.size() == 1 && delimiter_ != ' ';
    hasSimpleCells_ = isOneByte_ && (quotes_ || !escapes_);
    // Another delimiter could be a digit or a space, which takePlainCells does not expect.
    takesPlainCells_ = isOneByte_ && Text("\t,;|\x01").find(delimiter_) != Text::npos;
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
    if (!hasSimpleCells_) return false;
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
  // It is flattened because the compiler stops inlining the usual cell's path beside so many rarer ones.
  [[gnu::flatten, gnu::noinline]] ScanStatus scanRow(bool& isHeader) {
    ScanStatus fault = ScanStatus::Done;
    size_t count = 0;
    bool mayBeHeader = !names_.empty();
    // A local, because every cell would wait for a member to pass through memory.
    const char* at = isByBlanks() ? at_ + delimiterLength(at_) : at_;
    do {
      if (takesPlainCells_ && !mayBeHeader) count = takePlainCells(count, at);
      const char* start = at;
      Text cell;
      const ScanStatus quoting = nextCell(at, cell);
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
    } while (passDelimiter(at));
    at_ = at;
    isHeader = mayBeHeader && count == names_.size();
    if (count == columns_.size || countsOnly_) return fault;
    cursor_.faultColumn = count;
    return ScanStatus::Ragged;
  }

  // Takes cells from column `index` on while they are empty, short counts or eight hex digits, and returns the next
  // column. Masks stand in for branches on whether a cell is empty, which would be mispredicted several times a row.
  size_t takePlainCells(size_t index, const char*& at) {
    // Local copies stay in registers, although the stores to the record could alias the members.
    const char* const end = end_;
    const char delimiter = delimiter_;
    const Span<const ColumnSpec> columns = columns_;
    int32_t* const record = record_;
    for (; index < columns.size && end - at > 8; index++) {
      const ColumnSpec& column = columns[index];
      if (kindOf(column) == ColumnKind::Hex && !column.list) {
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
    return index;
  }

  bool isByBlanks() const { return wholeDelimiter_.empty(); }

  // The bytes of the delimiter that starts here, or 0.
  size_t delimiterLength(const char* at) const {
    if (isByBlanks()) return std::find_if(at, end_, [](char c) { return c != ' ' && c != '\t'; }) - at;
    if (at == end_ || *at != delimiter_) return 0;
    return Text(at, end_ - at).substr(0, wholeDelimiter_.size()) == wholeDelimiter_ ? wholeDelimiter_.size() : 0;
  }

  bool endsCell(const char* at) const { return at == end_ || endsLine(*at) || delimiterLength(at) > 0; }

  // False at the row's end. Blanks before that part no cells.
  bool passDelimiter(const char*& at) {
    if (!isOneByte_) {
      at_ = at;
      const bool hasCell = passLongDelimiter();
      at = at_;
      return hasCell;
    }
    if (at == end_ || *at != delimiter_) return false;
    at++;
    return true;
  }

  [[gnu::noinline]] bool passLongDelimiter() {
    const size_t length = delimiterLength(at_);
    at_ += length;
    return length > 0 && !(isByBlanks() && endsCell(at_));
  }

  const char* afterSpaces(const char* at) const {
    while (at < end_ && *at == ' ' && delimiterLength(at) == 0) at++;
    return at;
  }

  // Stops at the delimiter or line end after the cell.
  ScanStatus nextCell(const char*& at, Text& cell) {
    const char* start = at;
    if (__builtin_expect(!hasSimpleCells_ || start == end_ || *start == ' ' || *start == '"', false)) {
      Text other;  // Not `cell` itself, which would then be kept in memory.
      at_ = start;
      const ScanStatus status = nextOtherCell(other);
      at = at_;
      cell = other;
      return status;
    }
    at = cellEnd(start);
    cell = trim(Text(start, at - start));
    return ScanStatus::Done;
  }

  // A cell such as `"5" disk` is not quoted, only text with quotes.
  [[gnu::noinline]] ScanStatus nextOtherCell(Text& cell) {
    const char* start = afterSpaces(at_);
    if (!quotes_) {
      if (escapes_) return unescape(start, cell);
    } else if (start < end_ && *start == '"') {
      const ScanStatus status = unquote(start + 1);
      if (status != ScanStatus::Done) return status;
      at_ = afterSpaces(at_);
      cell = trim(unquoted_);
      if (endsCell(at_)) return ScanStatus::Done;
      if (unquoted_.find('\n') != Text::npos) return ScanStatus::StrayQuote;
    }
    at_ = isOneByte_ ? cellEnd(start) : cellEndByteByByte(start);
    cell = trim(Text(start, at_ - start));
    return ScanStatus::Done;
  }

  // Fills unquoted_, in which every line end is a line feed, and moves past the closing quote.
  ScanStatus unquote(const char* inside) {
    unquoted_.clear();
    for (at_ = inside; at_ < end_; at_++) {
      if (*at_ == '"') {
        if (stopsAtEscape_ && at_[-1] == '\\') return ScanStatus::StrayQuote;
        at_++;
        if (at_ == end_ || *at_ != '"') return ScanStatus::Done;
      } else if (*at_ == '\\' && escapes_ && at_ + 1 < end_ && (at_[1] == '"' || at_[1] == '\\')) {
        at_++;
      }
      if (*at_ != '\r') {
        unquoted_ += *at_;
      } else if (at_ + 1 == end_ || at_[1] != '\n') {
        unquoted_ += '\n';
      }
    }
    return ScanStatus::Incomplete;
  }

  // A cell of a dialect that has backslashes in place of quotes. \N stays, as it spells a missing value.
  [[gnu::noinline]] ScanStatus unescape(const char* start, Text& cell) {
    unquoted_.clear();
    for (at_ = start; !endsCell(at_); at_++) {
      if (*at_ != '\\' || at_ + 1 == end_) {
        unquoted_ += *at_;
        continue;
      }
      const char next = *++at_;
      if (endsLine(next) && at_ + 1 == end_) return ScanStatus::Incomplete;
      if (next == 'N') unquoted_ += '\\';
      unquoted_ += next == 'n' ? '\n' : next == 'r' ? '\r' : next == 't' ? '\t' : next;
    }
    cell = trim(unquoted_);
    return ScanStatus::Done;
  }

  [[gnu::noinline]] const char* cellEndByteByByte(const char* at) const {
    while (!endsCell(at)) at++;
    return at;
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

  Text wholeDelimiter_;  // Empty for runs of spaces and tabs.
  char delimiter_;       // Its first byte.
  char filler_;
  bool isOneByte_;       // And not a space.
  bool hasSimpleCells_;  // Whether a cell without quotes ends at the first such byte.
  bool quotes_, escapes_, stopsAtEscape_, takesPlainCells_;
  std::string unquoted_;
};

}  // namespace

double scanText(Backend&, const Args& args) { return kernelResult(TextScanner(args).scan()); }

}  // namespace recloom
