// Runs plans on row tiles, and updates dense weights. See src/native/dense/plan.ts and dense.ts.
#include <chrono>

#include "../runtime/binding.h"

namespace recloom {
namespace {

using Clock = std::chrono::steady_clock;

enum Scope { Absent, Shared, Batch, Lane, Worker };
constexpr int kCallWords = 4 + 3 * kOperands;
constexpr int kMostLanes = 2048;
constexpr size_t kGrain = 1 << 14;

// What a call touches of an operand. kEachRow stands for the rows of the tile or batch.
struct Extent {
  int64_t rows, columns;
  bool optional = false;
};
constexpr int64_t kEachRow = -1;

Extent extentOf(Op op, int operand, int64_t width, int64_t depth, int flags) {
  const Extent weights = flags & kTransposed ? Extent{width, depth} : Extent{depth, width};
  const Extent wide{kEachRow, width}, maybeWide{kEachRow, width, true}, deep{kEachRow, depth}, one{kEachRow, 1},
      none{0, 0, true};
  const Extent pairs{kEachRow, width * (width - 1) / 2}, vectors{kEachRow, width * depth};
  const Extent extents[][kOperands] = {
      {wide, deep, weights, maybeWide, maybeWide},                       // Product
      {{depth, width}, {1, width, true}, deep, wide, none},              // WeightGradient
      {wide, wide, maybeWide, maybeWide, none},                          // MultiplyAdd
      {wide, wide, none, none, none},                                    // Mask
      {one, wide, none, none, none},                                     // RowSum
      {wide, one, maybeWide, none, none},                                // Spread
      {pairs, vectors, none, none, none},                                // Dots
      {vectors, vectors, pairs, {kEachRow, width * depth, true}, none},  // DotsGradient
      {wide, wide, wide, wide, wide},                                    // Loss
      {wide, wide, none, none, none},                                    // Sigmoid
      {wide, wide, wide, maybeWide, none},                               // SigmoidGradient
      {wide, wide, none, none, none},                                    // Softmax
      {wide, wide, wide, maybeWide, none},                               // SoftmaxGradient
      {wide, deep, vectors, none, none},                                 // Mix
      {deep, vectors, wide, {kEachRow, depth, true}, none},              // MixWeightsGradient
      {vectors, deep, wide, {kEachRow, width * depth, true}, none},      // MixVectorsGradient
      {wide, wide, one, maybeWide, none},                                // Dropout
  };
  return extents[static_cast<int>(op)][operand];
}

struct Plan {
  Span<float> arena;
  Span<int32_t> calls;
  int64_t rows, tileRows, lanes, workers, laneSize;

  void check(const int32_t* words) const {
    require(words[0] >= 0 && words[0] < static_cast<int>(Op::Count) && words[1] >= 0 && words[2] >= 0, "calls");
    for (int i = 0; i < kOperands; i++) {
      const int64_t scope = words[4 + 3 * i], offset = words[5 + 3 * i], stride = words[6 + 3 * i];
      const Extent extent = extentOf(static_cast<Op>(words[0]), i, words[1], words[2], words[3]);
      require(scope == Absent ? extent.optional : scope >= Shared && scope <= Worker && offset >= 0 && stride >= 0,
              "operand");
      if (scope == Absent) continue;
      require(scope != Batch || extent.rows == kEachRow, "operand");
      const int64_t height = extent.rows != kEachRow ? extent.rows : scope == Batch ? rows : tileRows;
      const int64_t start = offset + (scope == Lane ? lanes - 1 : scope == Worker ? workers - 1 : 0) * laneSize;
      require(extent.columns <= INT_MAX && start + std::max<int64_t>(height - 1, 0) * stride + extent.columns <=
                                               static_cast<int64_t>(arena.size),
              "arena");
    }
  }

  Call resolve(const int32_t* words, int64_t lane, int64_t worker, int64_t firstRow) const {
    Call call{static_cast<Op>(words[0]), words[1], words[2], words[3], {}};
    for (int i = 0; i < kOperands; i++) {
      const int64_t scope = words[4 + 3 * i], offset = words[5 + 3 * i], stride = words[6 + 3 * i];
      if (scope == Absent) continue;
      const int64_t shift = scope == Batch    ? firstRow * stride
                            : scope == Shared ? 0
                                              : (scope == Lane ? lane : worker) * laneSize;
      call.operands[i] = {arena.data + offset + shift, stride};
    }
    return call;
  }
};

// Hands each lane's tiles out in order, one at a time. With a lane more than there are workers, a worker that the
// system holds up delays only the tile that it has.
class Schedule {
 public:
  struct Lane {
    int64_t number, begin, next, end;
    bool busy;
  };

  explicit Schedule(const Plan& plan) : tileRows_(plan.tileRows) {
    for (int64_t number = 0; number < plan.lanes; number++) {
      const int64_t begin = plan.rows * number / plan.lanes;
      lanes_.push_back({number, begin, begin, plan.rows * (number + 1) / plan.lanes, false});
    }
  }

  // Ends the tile of `done`, and takes the free lane with the most rows left, if there is one.
  Lane* take(Lane* done) {
    std::lock_guard lock(mutex_);
    if (done) done->next += tileRows_, done->busy = false;
    Lane* best = nullptr;
    for (Lane& lane : lanes_) {
      if (!lane.busy && lane.end - lane.next > (best ? best->end - best->next : 0)) best = &lane;
    }
    if (best) best->busy = true;
    return best;
  }

 private:
  const int64_t tileRows_;
  std::vector<Lane> lanes_;
  std::mutex mutex_;
};

double runPlan(Backend& backend, const Args& args) {
  const Plan plan{args.floats("arena"),
                  args.ints("calls"),
                  args.integer("rows"),
                  args.integer("tileRows", 1),
                  args.integer("lanes", 1, kMostLanes),
                  args.integer("workers", 1, kMostLanes),
                  args.integer("laneSize")};
  require(plan.calls.size % kCallWords == 0, "calls");
  size_t scratchFloats = 0;
  for (size_t at = 0; at < plan.calls.size; at += kCallWords) {
    plan.check(&plan.calls[at]);
    require(backend.multipliesBf16 || !(plan.calls[at + 3] & kMixed), "calls");
    scratchFloats = std::max(scratchFloats, backend.simd.scratchFloats(plan.resolve(&plan.calls[at], 0, 0, 0),
                                                                       std::min(plan.tileRows, plan.rows)));
  }
  float* seconds = args.get("seconds").IsUndefined()
                       ? nullptr
                       : args.floats("seconds", plan.workers * plan.calls.size / kCallWords).data;
  Schedule schedule(plan);
  backend.pool.run(plan.workers, [&](int worker) {
    float* scratch = threadScratch<float>(scratchFloats);
    for (auto* lane = schedule.take(nullptr); lane; lane = schedule.take(lane)) {
      const int rows = std::min(plan.tileRows, lane->end - lane->next);
      for (size_t at = 0; at < plan.calls.size; at += kCallWords) {
        const auto began = seconds ? Clock::now() : Clock::time_point{};
        backend.simd.run(plan.resolve(&plan.calls[at], lane->number, worker, lane->next), rows,
                         lane->next == lane->begin, scratch);
        if (seconds)
          seconds[(worker * plan.calls.size + at) / kCallWords] +=
              std::chrono::duration<float>(Clock::now() - began).count();
      }
    }
  });
  return 0;
}

double sumLanes(Backend& backend, const Args& args) {
  const size_t length = args.integer("length"), lanes = args.integer("lanes", 1),
               laneSize = args.integer("laneSize", length);
  const auto values = args.floats("values", (lanes - 1) * laneSize + length);
  backend.pool.split(lanes > 1 ? length : 0, kGrain, [&](size_t begin, size_t end) {
    for (size_t lane = 1; lane < lanes; lane++)
      backend.simd.add(&values[begin], &values[lane * laneSize + begin], end - begin);
  });
  return 0;
}

double updateDense(Backend& backend, const Args& args) {
  const Rule rule = readRule(args);
  const auto weights = args.floats("weights"), gradient = args.floats("gradient", weights.size);
  const auto slots = args.floats("slots", slotCount(rule) * weights.size);
  backend.pool.split(weights.size, kGrain, [&](size_t begin, size_t end) {
    backend.simd.updateDense(rule, &weights[begin], &gradient[begin], slots.data + begin, weights.size, end - begin);
  });
  return 0;
}

double countNonFinite(Backend&, const Args& args) {
  const auto values = args.floats("values");
  uint32_t count = 0;
  for (size_t i = 0; i < values.size; i++)
    count += (__builtin_bit_cast(uint32_t, values[i]) & 0x7f800000) == 0x7f800000;
  return count;
}

double sumSquares(Backend&, const Args& args) {
  const auto values = args.floats("values");
  double sums[8] = {};  // Several, so that no addition waits for the one before.
  size_t i = 0;
  for (; i + 8 <= values.size; i += 8) {
    for (int j = 0; j < 8; j++) sums[j] += static_cast<double>(values[i + j]) * values[i + j];
  }
  for (; i < values.size; i++) sums[0] += static_cast<double>(values[i]) * values[i];
  return sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7];
}

}  // namespace

Rule readRule(const Args& args) {
  const Args rule = args.nested("rule");
  const auto field = [&](const char* name) { return static_cast<float>(rule.number(name)); };
  return {static_cast<Update>(rule.integer("update", 0, static_cast<int>(Update::Ftrl))),
          field("rate"),
          field("scale"),
          field("decay"),
          field("beta1"),
          field("beta2"),
          field("epsilon"),
          field("l1"),
          field("l2")};
}

size_t slotCount(const Rule& rule) { return rule.update == Update::Sgd ? 0 : rule.update < Update::Adam ? 1 : 2; }

const std::vector<Kernel> denseKernels{{"runPlan", runPlan},
                                       {"sumLanes", sumLanes},
                                       {"updateDense", updateDense},
                                       {"countNonFinite", countNonFinite},
                                       {"sumSquares", sumSquares}};

}  // namespace recloom
