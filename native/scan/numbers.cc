// A batch's numbers to dense values and bucket ids. See src/native/scan/numbers.ts.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "../runtime/binding.h"

namespace recloom {
namespace {

enum NumberKind { Plain, Log, Standardize, IsMissing, LogBucket, EdgeBucket };
constexpr double kMaxDeviations = 10;
constexpr size_t kRowsTogether = 128;  // whose numbers stay in the first-level cache while each column is taken

struct Output {
  int32_t kind, number, readsZero, from, to;
};

// Counts repeat, and a logarithm, or a branch on whether one is missing, costs more than reading its cell.
class Logs {
 public:
  Logs() { entries_[0] = entryOf(0); }  // An unused entry reads as that of 0, which is only ever sought here.

  struct Entry {
    uint32_t bits;
    float log;
    int32_t bucket;
  };

  const Entry& of(float count) {
    const uint32_t bits = __builtin_bit_cast(uint32_t, count);
    Entry& entry = entries_[(bits ^ bits >> 15) * 0x9e3779b1u >> (32 - kBits)];
    if (entry.bits != bits) entry = entryOf(count);
    return entry;
  }

 private:
  static Entry entryOf(float count) {
    const float log = std::log(static_cast<double>((std::isnan(count) ? 0 : std::max(count, -2.0f)) + 3));
    return {__builtin_bit_cast(uint32_t, count), log, std::isinf(log) ? 0 : static_cast<int32_t>(2 * (log * log))};
  }

  static constexpr int kBits = 13;
  std::vector<Entry> entries_ = std::vector<Entry>(1 << kBits);
};

int32_t edgesBelow(const double* edges, int32_t count, double value) {
  const double* first = edges;
  for (; count > 1; count -= count / 2) first += first[count / 2] <= value ? count / 2 : 0;
  return first - edges + (count > 0 && *first <= value);
}

double encodeNumbers(Backend&, const Args& args) {
  const size_t rows = args.integer("rows"), stride = args.integer("numberCount");
  const auto words = args.ints("outputs"), constantWords = args.ints("constants");
  const Span<const Output> outputs{reinterpret_cast<const Output*>(words.data), words.size / 5};
  double* constants = threadScratch<double>(constantWords.size / 2);
  std::memcpy(constants, constantWords.data, constantWords.size / 2 * 8);
  size_t denseOutputs = 0;
  for (size_t i = 0; i < outputs.size; i++) {
    const auto [kind, number, readsZero, from, to] = outputs[i];
    require(kind >= Plain && kind <= EdgeBucket && static_cast<size_t>(number) < stride, "outputs");
    require(from >= 0 && from <= to && static_cast<size_t>(to) <= constantWords.size / 2 &&
                (kind != Standardize || to - from == 2),
            "constants");
    denseOutputs += kind < LogBucket;
  }
  const size_t width = args.integer("denseWidth"), firstDense = args.integer("firstDense");
  require(firstDense + denseOutputs <= width, "denseWidth");
  const size_t bags = (outputs.size - denseOutputs) * rows;
  const auto numbers = args.floats("numbers", rows * stride), dense = args.floats("dense", rows * width);
  const auto offsets = args.ints("offsets", bags + 1), ids = args.ints("ids");
  const int32_t firstId = offsets[0];
  require(firstId >= 0 && 2 * (firstId + bags) <= ids.size, "ids");
  for (size_t bag = 1; bag <= bags; bag++) offsets[bag] = firstId + static_cast<int32_t>(bag);

  thread_local Logs threadLogs;
  Logs& logs = threadLogs;
  for (size_t begin = 0; begin < rows; begin += kRowsTogether) {
    const size_t end = std::min(rows, begin + kRowsTogether);
    for (size_t i = 0, column = firstDense, feature = 0; i < outputs.size; i++) {
      const Output output = outputs[i];
      const double* own = constants + output.from;
      const auto fillDense = [&](auto encode) {
        for (size_t row = begin; row < end; row++)
          dense[row * width + column] = encode(numbers[row * stride + output.number]);
        column++;
      };
      const auto fillIds = [&](auto encode) {
        const int32_t missing = output.readsZero ? encode(0) : -1;
        for (size_t row = begin; row < end; row++) {
          const float value = numbers[row * stride + output.number];
          const int32_t isMissing = -int32_t{std::isnan(value)};
          const int64_t id = (missing & isMissing) | (encode(value) & ~isMissing);
          std::memcpy(&ids[2 * (firstId + feature * rows + row)], &id, 8);
        }
        feature++;
      };
      const auto standardize = [&](float value) {
        if (std::isnan(value) && !output.readsZero) return 0.0;
        return std::clamp(((std::isnan(value) ? 0 : value) - own[0]) / own[1], -kMaxDeviations, kMaxDeviations);
      };
      if (output.kind == Plain)
        fillDense([](float value) { return std::isnan(value) ? 0 : value; });
      else if (output.kind == Log)
        fillDense([&](float value) { return logs.of(value).log; });
      else if (output.kind == Standardize)
        fillDense(standardize);
      else if (output.kind == IsMissing)
        fillDense([&](float value) { return std::isnan(value) && !output.readsZero; });
      else if (output.kind == LogBucket)
        fillIds([&](float value) { return logs.of(value).bucket; });
      else
        fillIds([&](float value) { return edgesBelow(own, output.to - output.from, value); });
    }
  }
  return 0;
}

}  // namespace

const std::vector<Kernel> numberKernels{{"encodeNumbers", encodeNumbers}};

}  // namespace recloom
