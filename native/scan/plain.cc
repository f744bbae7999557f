// Values in Parquet's plain encoding to records of one column. See src/native/scan/plain-values.ts.
#include "record.h"

namespace recloom {
namespace {

enum PlainType { Int32, Int64, Float, Double, Bytes };

class PlainScanner : Scanner {
 public:
  explicit PlainScanner(const Args& args) : Scanner(args), type_(args.nested("layout").integer("type", Int32, Bytes)) {
    require(columns_.size == 1, "columns");
    isItem_ = args.nested("layout").flag("items") && columns_[0].isList();
  }

  Status scan() {
    for (; at_ < end_; cursor_[Offset] = at_ - begin_) {
      if (!startRow()) return Full;
      if (const Status status = store(); status != Done) return status;
      commit();
    }
    return Done;
  }

 private:
  template <class T>
  bool read(T& value) {
    if (static_cast<size_t>(end_ - at_) < sizeof value) return false;
    std::memcpy(&value, at_, sizeof value);
    at_ += sizeof value;
    return true;
  }

  Status store() {
    if (int32_t value; type_ == Int32) return read(value) ? storeWhole(0, value) : BadCell;
    if (int64_t value; type_ == Int64) return read(value) ? storeWhole(0, value) : BadCell;
    if (float value; type_ == Float) return read(value) ? storeReal(0, value) : BadCell;
    if (double value; type_ == Double) return read(value) ? storeReal(0, value) : BadCell;
    uint32_t length;
    if (!read(length) || length > end_ - at_) return BadCell;
    const Text text(at_, length);
    at_ += length;
    if (!isUtf8(text)) return BadCell;
    return isItem_ ? (startList(0), addText(0, trim(text))) : storeText(0, trim(text));
  }

  const int type_;
  bool isItem_;
};

}  // namespace

double scanPlain(Backend&, const Args& args) { return PlainScanner(args).scan(); }

}  // namespace recloom
