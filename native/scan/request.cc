// The usual body of a request to row records. See src/native/scan/request.ts.
#include "json.h"

namespace recloom {
namespace {

class RequestScanner : JsonScanner {
 public:
  explicit RequestScanner(const Args& args) : JsonScanner(args) {}

  Status scan() {
    stop_ = end_;
    if (!take('{')) return BadCell;
    const Status status = items('}', [&] { return readMember(); });
    return status == Done && !(instances_ && peek() == kEnd) ? BadCell : status;
  }

 private:
  Status readMember() {
    Text key, value;
    if (!readString(key) || !take(':')) return BadCell;
    if (key == "signature_name") return readString(value) && value == "serving_default" ? Done : BadCell;
    if (key == "instances" && !instances_) {
      instances_ = at_;
      const Status status = hasContext_ ? Done : readContext();
      return status == Done ? readInstances() : status;
    }
    if (key != "context" || std::exchange(hasContext_, true)) return BadCell;
    Status status = readContext();
    if (status != Done || !instances_) return status;
    // Instances that came first have to be read again.
    const char* after = std::exchange(at_, instances_);
    status = readInstances();
    at_ = after;
    return status;
  }

  // It opens the records, and is no row. Without a context, every value in it is missing.
  Status readContext() {
    cursor_[Rows] = cursor_[Words] = 0;
    if (!startRow()) return Full;
    Status status = hasContext_ ? readObject() : Done;
    if (status == Done) status = storeAbsent();
    if (status == Done) cursor_[Words] = used_;
    return status;
  }

  Status readInstances() {
    if (!take('[')) return BadCell;
    return items(']', [&] {
      if (!startRow()) return Full;
      Status status = readObject();
      if (status == Done) status = inherit();
      if (status == Done) commit();
      return status;
    });
  }

  // Fills the row's absent columns from the context.
  Status inherit() {
    const size_t start = cursor_[Words];
    bool hasOwn = false;
    for (size_t index = 0; index < columns_.size; index++) {
      const Column column = columns_[index];
      if (column.kind == Skip) continue;
      if (!markPresent(index)) {
        hasOwn = true;
        continue;
      }
      const int32_t* from = &records_[column.word];
      int32_t* to = &records_[start + column.word];
      to[0] = from[0];
      if (column.kind >= Id) to[1] = from[1];
      if (!column.isList()) continue;
      const size_t first = static_cast<uint32_t>(from[0]), words = size_t{2} * static_cast<uint32_t>(from[1]);
      require(first + words <= start, "columns");
      if (records_.size - start - used_ < words) return Full;
      std::copy_n(&records_[first], words, &records_[start + used_]);
      to[0] = used_;
      used_ += words;
    }
    return hasOwn ? Done : BadCell;
  }

  const char* instances_ = nullptr;
  bool hasContext_ = false;
};

}  // namespace

double scanRequest(Backend&, const Args& args) { return RequestScanner(args).scan(); }

}  // namespace recloom
