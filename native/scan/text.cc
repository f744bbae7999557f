// Delimited text to row records, and records to a batch's columns. See src/native/scan/text-scan.ts and text.ts.
#include "record.h"

namespace recloom {
namespace {

class TextScanner : Scanner {
 public:
  explicit TextScanner(const Args& args) : Scanner(args) {
    const Args layout = args.nested("layout");
    delimiter_ = layout.integer("delimiter", 1, 127);
    decimal_ = layout.integer("decimal", 1, 127);
    filler_ = layout.flag("skipsEmptyRows") ? delimiter_ : ' ';
    takesPlainCells_ = Text("\t,;|").find(delimiter_) != Text::npos;
  }

  Status scan() {
    while (findRow(filler_)) {
      if (!startRow()) return Full;
      bool isHeader = false;
      const Status status = skims_ && skimRow() ? Done : scanRow(isHeader);
      if (isHeader) continue;
      if (status != Done) {
        cursor_[RowEnd] = at_ - begin_;
        return status;
      }
      commit();
    }
    return Done;
  }

 private:
  // A line without quotes is a row, unless it may be a header.
  bool skimRow() {
    const char* end = lineEnd(at_);
    const bool mayBeHeader =
        !names_.empty() && (*at_ == ' ' || *at_ == '\xef' || *at_ == (names_[0].empty() ? delimiter_ : names_[0][0]));
    if (mayBeHeader || find(at_, end, '"') != end) return false;
    at_ = end;
    return true;
  }

  Status scanRow(bool& isHeader) {
    Status fault = Done;
    size_t count = 0, named = 0;
    for (;; at_++) {
      if (takesPlainCells_ && (named < count || names_.empty())) count = takePlainCells(count);
      const char* start = at_;
      Text cell;
      if (const Status status = nextCell(cell); status != Done) {
        cursor_[FaultColumn] = count;
        at_ = lineEnd(start);
        return status;
      }
      if (named == count && count < names_.size())
        named += cell.substr(cell.substr(0, 3) == "\xef\xbb\xbf" ? 3 : 0) == names_[count];
      if (fault == Done && count < columns_.size && (fault = storeText(count, cell)) != Done)
        cursor_[FaultColumn] = count;
      count++;
      if (at_ == end_ || *at_ != delimiter_) break;
    }
    isHeader = named == count && count == names_.size();
    if (count == columns_.size || skims_) return fault;
    cursor_[FaultColumn] = count;
    return Ragged;
  }

  // Takes cells from column `index` on while they are empty, short counts or eight hex digits, and returns the next
  // column. No branch asks whether a cell is empty or how long it is: those would be guessed wrong several times a row.
  size_t takePlainCells(size_t index) {
    const char *at = at_, *const end = end_, delimiter = delimiter_;
    const Span<Column> columns = columns_;
    int32_t* const record = record_;
    for (; index < columns.size && end - at > 8 && !columns[index].option; index++) {
      const Column column = columns[index];
      if (column.kind == Hex) {
        uint64_t id;
        const uint64_t isFilled = -uint64_t{*at != delimiter};
        if (isFilled & !(parseEightHex(at, id) & (at[8] == delimiter))) break;
        id &= isFilled;
        std::memcpy(record + column.word, &id, 8);
        at += 1 + (8 & isFilled);
      } else if (column.kind == Number) {
        uint32_t whole;
        const int digits = parseLeadingDigits(at, whole);
        if (at[digits] != delimiter) break;
        const uint32_t isFilled = -uint32_t{digits > 0};
        record[column.word] = (__builtin_bit_cast(uint32_t, static_cast<float>(whole)) & isFilled) |
                              (__builtin_bit_cast(uint32_t, NAN) & ~isFilled);
        at += 1 + digits;
      } else
        break;
    }
    at_ = at;
    return index;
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
        if (*at_ != '\r')
          unquoted_ += *at_;
        else if (at_ + 1 == end_ || at_[1] != '\n')
          unquoted_ += '\n';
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
      if (const uint64_t found = matches(word, delimiter_) | matches(word, '\n') | matches(word, '\r'))
        return at + __builtin_ctzll(found) / 8;
    }
    while (at < end_ && *at != delimiter_ && !endsLine(*at)) at++;
    return at;
  }

  char delimiter_, filler_;
  bool takesPlainCells_;
  std::string unquoted_;
};

double scanText(Backend&, const Args& args) { return TextScanner(args).scan(); }

double collate(Backend&, const Args& args) {
  const auto records = args.ints("records"), starts = args.ints("starts"), lists = args.ints("lists"),
             ids = args.ints("ids");
  const size_t rows = starts.size, labelCount = args.integer("labelCount"), numberCount = args.integer("numberCount");
  const size_t firstId = labelCount + numberCount, fixedWords = firstId + 2 * lists.size;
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
      out[row] = total;
      const int32_t* list = &records[starts[row] + firstId + 2 * feature];
      require(list[0] >= 0 && list[1] >= 0 && size_t{1} * starts[row] + list[0] + size_t{2} * list[1] <= records.size,
              "records");
      total += list[1];
    }
  }
  if (2 * total > ids.size) return total;
  offsets[lists.size * rows] = total;

  // A few rows at a time, feature by feature: the features' outputs lie at strides that share cache sets.
  constexpr size_t kRowsTogether = 16;
  for (size_t begin = 0; begin < rows; begin += kRowsTogether) {
    const size_t end = std::min(rows, begin + kRowsTogether);
    const int32_t* held[kRowsTogether];
    for (size_t row = begin; row < end; row++) {
      held[row - begin] = &records[starts[row]];
      for (size_t word = 0; row + kRowsTogether < rows && word < fixedWords + 15; word += 16)
        __builtin_prefetch(records.data + starts[row + kRowsTogether] + word);
      std::memcpy(&labels[row * labelCount], &records[starts[row]], 4 * labelCount);
      std::memcpy(&numbers[row * numberCount], &records[starts[row] + labelCount], 4 * numberCount);
    }
    for (size_t feature = 0; feature < lists.size; feature++) {
      const size_t word = firstId + 2 * feature;
      const int32_t* const firsts = &offsets[feature * rows + begin];
      if (lists[feature]) {
        for (size_t at = 0; at < end - begin; at++)
          std::memcpy(&ids[size_t{2} * firsts[at]], held[at] + held[at][word], size_t{8} * held[at][word + 1]);
        continue;
      }
      int32_t* const out = &ids[size_t{2} * firsts[0]];
      __builtin_prefetch(out + 4 * kRowsTogether, 1);
      __builtin_prefetch(out + 5 * kRowsTogether, 1);
      for (size_t at = 0; at < end - begin; at++) std::memcpy(out + 2 * at, held[at] + word, 8);
    }
  }
  return total;
}

}  // namespace

const std::vector<Kernel> textKernels{{"scanText", scanText},       {"scanJson", scanJson},
                                      {"scanRequest", scanRequest}, {"scanLibsvm", scanLibsvm},
                                      {"scanPlain", scanPlain},     {"collate", collate}};

}  // namespace recloom
