// libsvm, libfm and libffm lines to row records. See src/kernels/text-libsvm.ts.
#include "record.h"

namespace recloom {
namespace {

// Columns by number. Small numbers, as fields and most counts have, need no hashing.
class Numbered {
 public:
  void add(uint64_t number, int column) {
    if (number >= kSmall) large_[number] = column;
    else {
      small_.resize(std::max<size_t>(small_.size(), number + 1), -1);
      small_[number] = column;
    }
  }

  int find(uint64_t number) const {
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
      uint64_t number;
      if (name.substr(0, 1) != "f" || !parseIndex(name.substr(isField ? 6 : 1), number)) continue;
      (isField ? fields_ : values_).add(number, index);
      if (!isField) valueColumns_.push_back(index);
    }
  }

  Status scan() {
    return scanLines('\t', [&](const char* end) { return readRow(find(at_, end, '#')); }, '#');
  }

 private:
  static bool parseIndex(Text text, uint64_t& number) {
    number = 0;
    for (char c : text) {
      if (!isDigit(c)) return false;
      number = 10 * number + (c - '0');
    }
    return !text.empty() && text.size() <= 18;
  }

  Status readRow(const char* end) {
    openList_ = -1;
    for (bool isFirst = true;; isFirst = false) {
      while (at_ < end && (*at_ == ' ' || *at_ == '\t')) at_++;
      if (at_ == end) break;
      Text parts[3];
      size_t count = 0;
      for (;; at_++) {
        const char* start = at_;
        while (at_ < end && (isDigit(*at_) || (*at_ != ':' && *at_ != ' ' && *at_ != '\t'))) at_++;
        parts[count++] = Text(start, at_ - start);
        if (at_ == end || *at_ != ':') break;
        if (count == 3) return BadCell;
      }
      const Status status = count > 1 ? storeEntry(parts, count) : isFirst && label_ >= 0 && markPresent(label_) ? storeText(label_, parts[0]) : BadCell;
      if (status != Done) return status;
    }
    for (const int index : valueColumns_) {
      if (const Status status = markPresent(index) ? storeWhole(index, 0) : Done; status != Done) return status;
    }
    return storeAbsent();
  }

  Status storeEntry(const Text* parts, size_t count) {
    const Text value = parts[count - 1];
    float amount = 1;
    if (value != "1" && (!parseNumber(value, '.', amount) || value.empty())) return BadCell;
    if (count == 2 && parts[0] == "qid") return query_ >= 0 && markPresent(query_) ? storeText(query_, value) : BadCell;
    uint64_t key, id;
    if (!parseIndex(parts[0], key) || !parseIndex(parts[count - 2], id)) return BadCell;
    if (const int index = values_.find(key); index >= 0) return markPresent(index) ? storeText(index, value) : BadCell;
    if (amount == 0) return Done;
    const int index = count == 2 ? others_ : fields_.find(key);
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
