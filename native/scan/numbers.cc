// A batch's numbers to dense values and bucket ids. The reference is src/native/scan/numbers.ts.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "record_writer.h"

namespace recloom {
namespace {

// So many rows' numbers stay in the first-level cache while one column after another is taken from them.
constexpr size_t kRowsTogether = 128;

// Counts repeat, and a logarithm, or a branch on whether one is missing, costs more than reading its cell.
class LogCache {
 public:
  struct Entry {
    uint32_t bits;  // Of the count.
    float log;
    int32_t bucket;
  };

  // An unused entry has the bits of 0, which is only ever sought in the first.
  LogCache() { entries_[0] = entryOf(0); }

  const Entry& of(float count) {
    constexpr uint32_t kGoldenRatio = 0x9e3779b1;
    const uint32_t bits = __builtin_bit_cast(uint32_t, count);
    Entry& entry = entries_[(bits ^ bits >> 15) * kGoldenRatio >> (32 - kSizeBits)];
    if (entry.bits != bits) entry = entryOf(count);
    return entry;
  }

 private:
  // ln(max(x, -2) + 3), where missing counts as 0, and its bucket: twice its square, rounded down.
  static Entry entryOf(float count) {
    const float shifted = (std::isnan(count) ? 0 : std::max(count, -2.0f)) + 3;
    const float log = std::log(static_cast<double>(shifted));
    const int32_t bucket = std::isinf(log) ? 0 : static_cast<int32_t>(2 * (log * log));
    return {__builtin_bit_cast(uint32_t, count), log, bucket};
  }

  static constexpr int kSizeBits = 13;
  std::vector<Entry> entries_ = std::vector<Entry>(1 << kSizeBits);
};

// How many of the ascending edges are at most `value`, by a binary search without branches.
int32_t edgesBelow(const double* edges, int32_t count, double value) {
  const double* first = edges;
  for (; count > 1; count -= count / 2) first += first[count / 2] <= value ? count / 2 : 0;
  return first - edges + (count > 0 && *first <= value);
}

NumberKind kindOf(const NumberOutput& output) { return static_cast<NumberKind>(output.kind); }

// Returns how many of them are dense columns.
size_t checkOutputs(Span<const NumberOutput> outputs, size_t numberCount, size_t constantCount) {
  size_t denseOutputs = 0;
  for (size_t at = 0; at < outputs.size; at++) {
    const NumberOutput& output = outputs[at];
    const NumberKind kind = kindOf(output);
    const int32_t first = output.firstConstant, end = output.endConstant;
    require(kind >= NumberKind::Plain && kind <= NumberKind::EdgeBucket, "outputs");
    require(static_cast<size_t>(output.number) < numberCount, "outputs");
    require(first >= 0 && first <= end && static_cast<size_t>(end) <= constantCount, "constants");
    require(kind != NumberKind::Standardize || end - first == 2, "constants");
    denseOutputs += kind < NumberKind::LogBucket;
  }
  return denseOutputs;
}

}  // namespace

// numbers: [rows, numberCount]. Fills the columns of dense: [rows, denseWidth] from firstDense on, and for the bucket
// outputs offsets: [buckets * rows + 1] and ids: [buckets, rows, 2], from the id offsets[0] on.
double encodeNumbers(Backend&, const Args& args) {
  const size_t rows = args.integer("rows"), numberCount = args.integer("numberCount");
  const auto outputs = structsOf<NumberOutput>(args, "outputs");
  // They are copied because an Int32Array need not be aligned for doubles.
  const auto constantWords = args.ints("constants");
  const size_t constantCount = constantWords.size * sizeof(int32_t) / sizeof(double);
  double* allConstants = threadScratch<double>(constantCount);
  std::memcpy(allConstants, constantWords.data, constantCount * sizeof(double));
  const size_t denseOutputs = checkOutputs(outputs, numberCount, constantCount);
  const size_t width = args.integer("denseWidth"), firstDense = args.integer("firstDense");
  require(firstDense + denseOutputs <= width, "denseWidth");
  const size_t bags = (outputs.size - denseOutputs) * rows;
  const auto numbers = args.floats("numbers", rows * numberCount), dense = args.floats("dense", rows * width);
  const auto offsets = args.ints("offsets", bags + 1), ids = args.ints("ids");
  const int32_t firstId = offsets[0];
  require(firstId >= 0 && kIdWords * (firstId + bags) <= ids.size, "ids");
  for (size_t bag = 1; bag <= bags; bag++) offsets[bag] = firstId + static_cast<int32_t>(bag);

  thread_local LogCache threadLogs;
  LogCache& logs = threadLogs;
  for (size_t begin = 0; begin < rows; begin += kRowsTogether) {
    const size_t end = std::min(rows, begin + kRowsTogether);
    size_t column = firstDense, feature = 0;
    for (size_t at = 0; at < outputs.size; at++) {
      const NumberOutput output = outputs[at];
      const double* constants = allConstants + output.firstConstant;
      const auto fillDense = [&](auto encode) {
        for (size_t row = begin; row < end; row++)
          dense[row * width + column] = encode(numbers[row * numberCount + output.number]);
        column++;
      };
      const auto fillIds = [&](auto encode) {
        const int32_t missingId = output.readsZero ? encode(0) : -1;
        for (size_t row = begin; row < end; row++) {
          const float value = numbers[row * numberCount + output.number];
          const int32_t missingMask = -int32_t{std::isnan(value)};
          const int64_t id = (missingId & missingMask) | (encode(value) & ~missingMask);
          std::memcpy(&ids[kIdWords * (firstId + feature * rows + row)], &id, sizeof id);
        }
        feature++;
      };
      const auto standardize = [&](float value) {
        if (std::isnan(value) && !output.readsZero) return 0.0;
        const double mean = constants[0], deviation = constants[1];
        return std::clamp<double>(((std::isnan(value) ? 0 : value) - mean) / deviation, -kMaxDeviations,
                                  kMaxDeviations);
      };
      switch (kindOf(output)) {
        case NumberKind::Plain:
          fillDense([](float value) { return std::isnan(value) ? 0 : value; });
          break;
        case NumberKind::Log:
          fillDense([&](float value) { return logs.of(value).log; });
          break;
        case NumberKind::Standardize:
          fillDense(standardize);
          break;
        case NumberKind::IsMissing:
          fillDense([&](float value) { return std::isnan(value) && !output.readsZero; });
          break;
        case NumberKind::LogBucket:
          fillIds([&](float value) { return logs.of(value).bucket; });
          break;
        case NumberKind::EdgeBucket:
          fillIds([&](float value) { return edgesBelow(constants, output.endConstant - output.firstConstant, value); });
          break;
      }
    }
  }
  return 0;
}

}  // namespace recloom
