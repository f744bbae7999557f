// libsvm, libfm and libffm lines to row records. See src/native/scan/text-libsvm.ts.
#include "record.h"

namespace recloom {
namespace {

// Columns by number. Small numbers, as fields and most counts have, need no hashing.
class Numbered {
 public:
  void add(uint64_t number, int column) {
    if (number >= kSmall)
      large_[number] = column;
    else {
      small_.resize(std::max<size_t>(small_.size(), number + 1), -1);
      small_[number] = column;
    }
  }

  [[gnu::always_inline]] int find(uint64_t number) const {
    if (number < small_.size()) return small_[number];
    if (large_.empty()) return -1;
    const auto found = large_.find(number);
    return found == large_.end() ? -1 : found->second;
  }

 private:
  static constexpr uint64_t kSmall = 4096;
  std::vector<int> small_;
  std::unordered_map<uint64_t, int> large_;
};

class LibsvmScanner : Scanner {
 public:
  explicit LibsvmScanner(const Args& args) : Scanner(args), dropsValues_(args.nested("layout").flag("dropsValues")) {
    requireNames();
    label_ = columnOf("label");
    query_ = columnOf("qid");
    others_ = columnOf("features");
    for (size_t index = 0; index < names_.size(); index++) {
      const Text name = names_[index];
      const bool isField = name.substr(0, 6) == "field_";
      if (name.substr(0, 1) != "f") continue;
      const Text digits = name.substr(isField ? 6 : 1);
      const auto [text, number] = readPart(digits.data(), digits.data() + digits.size());
      if (number == kNoIndex || text.size() < digits.size()) continue;
      (isField ? fields_ : values_).add(number, index);
      if (!isField) valueColumns_.push_back(index);
    }
  }

  Status scan() {
    return scanLines(
        '\t', [&](const char* end) { return readRow(find(at_, end, '#')); }, '#');
  }

 private:
  // What lies between colons and spaces, and its number if it could be an index.
  struct Part {
    Text text;
    uint64_t number;
  };
  static constexpr uint64_t kNoIndex = UINT64_MAX;

  [[gnu::always_inline]] static Part readPart(const char* start, const char* end) {
    const char* at = start;
    uint64_t number = 0;
    for (; at < end && isDigit(*at); at++) number = 10 * number + (*at - '0');
    if (at == start || at - start > 18) number = kNoIndex;
    for (; at < end && *at != ':' && *at != ' ' && *at != '\t'; at++) number = kNoIndex;
    return {Text(start, at - start), number};
  }

  Status readRow(const char* end) {
    openList_ = -1;
    const char* at = at_;
    const auto next = [&]() __attribute__((always_inline)) {
      const Part part = readPart(at, end);
      at += part.text.size();
      return part;
    };
    const auto takeColon = [&] { return at < end && *at == ':' && ++at; };
    for (bool isFirst = true;; isFirst = false) {
      while (at < end && (*at == ' ' || *at == '\t')) at++;
      if (at == end) break;
      const Part key = next();
      Status status = BadCell;
      if (takeColon()) {
        const Part second = next();
        const bool hasField = takeColon();
        const Part value = hasField ? next() : second;
        if (!takeColon()) status = storeEntry(key, hasField ? second.number : key.number, value, hasField);
      } else if (isFirst && label_ >= 0 && markPresent(label_))
        status = storeText(label_, key.text);
      if (status != Done) return status;
    }
    for (const int index : valueColumns_) {
      if (const Status status = markPresent(index) ? storeWhole(index, 0) : Done; status != Done) return status;
    }
    return storeAbsent();
  }

  Status storeEntry(Part key, uint64_t id, Part value, bool hasField) {
    float amount = static_cast<int64_t>(value.number);
    const bool isWhole = value.number != kNoIndex;
    if (!isWhole && (!parseNumber(value.text, '.', amount) || value.text.empty())) return BadCell;
    if (key.number == kNoIndex)
      return !hasField && key.text == "qid" && query_ >= 0 && markPresent(query_) ? storeText(query_, value.text)
                                                                                  : BadCell;
    if (id == kNoIndex) return BadCell;
    if (const int index = values_.find(key.number); index >= 0) {
      if (!markPresent(index)) return BadCell;
      return isWhole && columns_[index].kind == Number ? storeWhole(index, value.number) : storeText(index, value.text);
    }
    if (amount == 0) return Done;
    const int index = hasField ? fields_.find(key.number) : others_;
    if (index < 0 || (amount != 1 && !dropsValues_)) return BadCell;
    if (columns_[index].kind == Skip) return Done;
    if (index == openList_) return addWhole(index, id);
    if (!markPresent(index)) return BadCell;
    // A list's ids lie together, so only the last one begun can grow.
    if (columns_[index].isList()) openList_ = index;
    return storeWhole(index, id);
  }

  const bool dropsValues_;
  int label_, query_, others_, openList_ = -1;
  Numbered values_, fields_;
  std::vector<int> valueColumns_;
};

}  // namespace

double scanLibsvm(Backend&, const Args& args) { return LibsvmScanner(args).scan(); }

}  // namespace recloom
