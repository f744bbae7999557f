// Values in Parquet's plain encoding to records of one column. The reference is src/native/scan/formats/plain.ts.
#include "scanner.h"

namespace recloom {
namespace {

class PlainScanner : Scanner {
 public:
  explicit PlainScanner(const Args& args) : Scanner(args) {
    const Args layout = args.nested("layout");
    require(columns_.size == 1, "columns");
    type_ = static_cast<PlainType>(layout.integer("type", 0, static_cast<int>(PlainType::Bytes)));
    isItem_ = layout.flag("items") && holdsItems(columns_[kColumn]);
  }

  ScanStatus scan() {
    while (at_ < end_) {
      if (!startRow()) return ScanStatus::Full;
      ScanStatus status = storeNext();
      if (status == ScanStatus::Done) status = commit();
      if (status != ScanStatus::Done) return status;
      cursor_.offset = at_ - begin_;
    }
    return ScanStatus::Done;
  }

 private:
  static constexpr size_t kColumn = 0;

  template <class T>
  bool read(T& value) {
    if (static_cast<size_t>(end_ - at_) < sizeof value) return false;
    std::memcpy(&value, at_, sizeof value);
    at_ += sizeof value;
    return true;
  }

  template <class T>
  ScanStatus storeNextNumber() {
    T value;
    if (!read(value)) return ScanStatus::BadCell;
    if constexpr (std::is_integral_v<T>) {
      return storeWhole(kColumn, value);
    } else {
      return isItem_ ? storeOnlyItem(kColumn, value) : storeReal(kColumn, value);
    }
  }

  ScanStatus storeNextText() {
    uint32_t length;
    if (!read(length) || length > end_ - at_) return ScanStatus::BadCell;
    const Text text(at_, length);
    at_ += length;
    if (!isUtf8(text)) return ScanStatus::BadCell;
    if (!isItem_) return storeText(kColumn, trim(text));
    startList(kColumn);
    const ScanStatus status = addText(kColumn, trim(text));
    return status == ScanStatus::Done ? endList(kColumn) : status;
  }

  ScanStatus storeNext() {
    if (type_ == PlainType::Int32) return storeNextNumber<int32_t>();
    if (type_ == PlainType::Int64) return storeNextNumber<int64_t>();
    if (type_ == PlainType::Float) return storeNextNumber<float>();
    if (type_ == PlainType::Double) return storeNextNumber<double>();
    return storeNextText();
  }

  PlainType type_;
  bool isItem_;  // Whether each value is a list's item, whose text is not split.
};

}  // namespace

double scanPlain(Backend&, const Args& args) { return kernelResult(PlainScanner(args).scan()); }

}  // namespace recloom
