// The usual body of a request to records. The reference is src/native/scan/request.ts.
#include "json.h"

namespace recloom {
namespace {

class RequestScanner : JsonScanner {
 public:
  explicit RequestScanner(const Args& args) : JsonScanner(args) {}

  ScanStatus scan() {
    stop_ = end_;
    if (!take('{')) return ScanStatus::BadCell;
    const ScanStatus status = readItems('}', [&] { return readMember(); });
    if (status != ScanStatus::Done) return status;
    return instances_ && peek() == kEnd ? ScanStatus::Done : ScanStatus::BadCell;
  }

 private:
  ScanStatus readMember() {
    Text key, value;
    if (!readString(key) || !take(':')) return ScanStatus::BadCell;
    if (key == "signature_name")
      return readString(value) && value == "serving_default" ? ScanStatus::Done : ScanStatus::BadCell;
    if (key == "instances" && !instances_) {
      instances_ = at_;
      const ScanStatus status = hasContext_ ? ScanStatus::Done : readContext();
      return status == ScanStatus::Done ? readInstances() : status;
    }
    if (key != "context" || hasContext_) return ScanStatus::BadCell;
    hasContext_ = true;
    ScanStatus status = readContext();
    if (status != ScanStatus::Done || !instances_) return status;
    // Instances that came before the context have to be read again.
    const char* afterContext = std::exchange(at_, instances_);
    status = readInstances();
    at_ = afterContext;
    return status;
  }

  // The context is the first record, but is not counted as a row. Without one, every value in it is missing.
  ScanStatus readContext() {
    cursor_.rows = 0;
    cursor_.words = 0;
    if (!startRow()) return ScanStatus::Full;
    ScanStatus status = hasContext_ ? readObject() : ScanStatus::Done;
    if (status == ScanStatus::Done) status = storeAbsent();
    if (status == ScanStatus::Done) cursor_.words = used_;
    return status;
  }

  ScanStatus readInstances() {
    if (!take('[')) return ScanStatus::BadCell;
    return readItems(']', [&] {
      if (!startRow()) return ScanStatus::Full;
      ScanStatus status = readObject();
      if (status == ScanStatus::Done) status = fillFromContext();
      return status == ScanStatus::Done ? commit() : status;
    });
  }

  // An instance must have at least one column of its own.
  ScanStatus fillFromContext() {
    bool hasOwn = false;
    for (size_t index = 0; index < columns_.size; index++) {
      if (kindOf(columns_[index]) == ColumnKind::Skip) continue;
      if (!markPresent(index)) {
        hasOwn = true;
        continue;
      }
      const ScanStatus status = copyColumn(index, records_.data, cursor_.words);
      if (status != ScanStatus::Done) return status;
    }
    return hasOwn ? ScanStatus::Done : ScanStatus::BadCell;
  }

  const char* instances_ = nullptr;  // Where their list starts.
  bool hasContext_ = false;
};

}  // namespace

double scanRequest(Backend&, const Args& args) { return kernelResult(RequestScanner(args).scan()); }

}  // namespace recloom
