// Runs plans on tiles of examples, and updates dense weights. See src/native/dense/plan.ts and dense.ts.
#include <chrono>
#include <cstring>
#include <iterator>
#include <numeric>

#include "../runtime/binding.h"
#include "plan-kernels.h"

namespace recloom {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMaxLanes = 2048;
// The fewest floats that are worth handing to another thread.
constexpr size_t kGrain = 1 << 14;

// A call as `encodeCalls` writes it.
struct EncodedCall : CallWords {
  OperandWords operands[kMaxOperands];

  bool has(Flag flag) const { return flags & static_cast<int>(flag); }
};
constexpr size_t kWordsPerCall = sizeof(EncodedCall) / sizeof(int32_t);

// What a call touches of an operand. kEachExample stands for the rows of the tile or of the batch.
struct Area {
  int64_t rows, columns;
};
constexpr int64_t kEachExample = -1;

Area areaOf(Extent extent, const EncodedCall& call) {
  const int64_t width = call.width, depth = call.depth;
  switch (extent) {
    case Extent::None:
      break;
    case Extent::One:
      return {kEachExample, 1};
    case Extent::Width:
      return {kEachExample, width};
    case Extent::Depth:
      return {kEachExample, depth};
    case Extent::Vectors:
      return {kEachExample, depth * width};
    case Extent::Pairs:
      return {kEachExample, depth * (depth - 1) / 2};
    case Extent::Matrix:
      return {depth, width};
    case Extent::Weights:
      return call.has(Flag::Transposed) ? Area{width, depth} : Area{depth, width};
    case Extent::Row:
      return {1, width};
  }
  return {0, 0};
}

struct Plan {
  Span<float> arena;
  Span<EncodedCall> calls;
  int64_t rows, tileRows, lanes, workers, laneSize;

  // How far an operand lies from its offset, for a lane and a worker that start at the example `firstRow`.
  int64_t shiftOf(const OperandWords& operand, int64_t lane, int64_t worker, int64_t firstRow) const {
    const Scope scope = static_cast<Scope>(operand.scope);
    if (scope == Scope::Batch) return firstRow * operand.stride;
    if (scope == Scope::Lane) return lane * laneSize;
    return scope == Scope::Worker ? worker * laneSize : 0;
  }

  // Throws unless the call stays within the arena, on every lane and worker.
  void check(const EncodedCall& call) const {
    require(static_cast<size_t>(call.opcode) < std::size(kOperandRules) && call.width >= 0 && call.depth >= 0, "calls");
    for (int i = 0; i < kMaxOperands; i++) {
      const OperandWords& operand = call.operands[i];
      const OperandRule& rule = kOperandRules[call.opcode][i];
      const Scope scope = static_cast<Scope>(operand.scope);
      if (scope == Scope::Absent) {
        require(rule.optional, "operand");
        continue;
      }
      const Area area = areaOf(rule.extent, call);
      require(scope >= Scope::Shared && scope <= Scope::Worker && operand.offset >= 0 && operand.stride >= 0,
              "operand");
      require(scope != Scope::Batch || area.rows == kEachExample, "operand");
      const int64_t examples = scope == Scope::Batch ? rows : tileRows;
      const int64_t lastRow = std::max<int64_t>((area.rows == kEachExample ? examples : area.rows) - 1, 0);
      const int64_t lastRowStart =
          operand.offset + shiftOf(operand, lanes - 1, workers - 1, 0) + lastRow * operand.stride;
      require(area.columns <= INT_MAX && lastRowStart + area.columns <= static_cast<int64_t>(arena.size), "arena");
    }
  }

  // The call on the tile of `tileHeight` examples from `firstRow` on.
  Call resolve(const EncodedCall& encoded, int64_t lane, int64_t worker, int64_t firstRow, int tileHeight) const {
    Call call{encoded.opcode, encoded.width, encoded.depth, encoded.flags, 0, {}, tileHeight, false, nullptr};
    const int32_t scalarWords[] = {encoded.scalarLow, encoded.scalarHigh};
    std::memcpy(&call.scalar, scalarWords, sizeof call.scalar);
    for (int i = 0; i < kMaxOperands; i++) {
      const OperandWords& operand = encoded.operands[i];
      if (static_cast<Scope>(operand.scope) == Scope::Absent) continue;
      call.matrices[i] = {arena.data + operand.offset + shiftOf(operand, lane, worker, firstRow), operand.stride};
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
    if (done) {
      done->next += tileRows_;
      done->busy = false;
    }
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
  const auto words = args.ints("calls");
  require(words.size % kWordsPerCall == 0, "calls");
  const Plan plan{args.floats("arena"),
                  {reinterpret_cast<EncodedCall*>(words.data), words.size / kWordsPerCall},
                  args.integer("rows"),
                  args.integer("tileRows", 1),
                  args.integer("lanes", 1, kMaxLanes),
                  args.integer("workers", 1, kMaxLanes),
                  args.integer("laneSize")};
  size_t scratchFloats = 0;
  for (size_t i = 0; i < plan.calls.size; i++) {
    plan.check(plan.calls[i]);
    require(backend.multipliesBf16 || !plan.calls[i].has(Flag::Mixed), "calls");
    const Call tallest = plan.resolve(plan.calls[i], 0, 0, 0, std::min(plan.tileRows, plan.rows));
    scratchFloats = std::max(scratchFloats, backend.simd.scratchFloats(tallest));
  }
  const bool isTimed = !args.get("seconds").IsUndefined();
  float* seconds = isTimed ? args.floats("seconds", plan.workers * plan.calls.size).data : nullptr;
  Schedule schedule(plan);
  backend.pool.run(plan.workers, [&](int worker) {
    float* scratch = threadScratch<float>(scratchFloats);
    for (auto* lane = schedule.take(nullptr); lane; lane = schedule.take(lane)) {
      const int rows = std::min(plan.tileRows, lane->end - lane->next);
      for (size_t i = 0; i < plan.calls.size; i++) {
        const auto began = isTimed ? Clock::now() : Clock::time_point{};
        Call call = plan.resolve(plan.calls[i], lane->number, worker, lane->next, rows);
        call.isFirstTile = lane->next == lane->begin;
        call.scratch = scratch;
        backend.simd.run(call);
        if (isTimed)
          seconds[worker * plan.calls.size + i] += std::chrono::duration<float>(Clock::now() - began).count();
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
  constexpr uint32_t kExponentBits = 0x7f800000;  // All are set in infinity and in NaN.
  uint32_t count = 0;
  for (size_t i = 0; i < values.size; i++)
    count += (__builtin_bit_cast(uint32_t, values[i]) & kExponentBits) == kExponentBits;
  return count;
}

double sumSquares(Backend&, const Args& args) {
  const auto values = args.floats("values");
  constexpr int kSums = 8;  // Several, so that no addition waits for the one before.
  double sums[kSums] = {};
  size_t i = 0;
  for (; i + kSums <= values.size; i += kSums) {
    for (int j = 0; j < kSums; j++) sums[j] += static_cast<double>(values[i + j]) * values[i + j];
  }
  for (; i < values.size; i++) sums[0] += static_cast<double>(values[i]) * values[i];
  return std::accumulate(std::begin(sums), std::end(sums), 0.0);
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

size_t slotCount(const Rule& rule) {
  if (rule.update == Update::Sgd) return 0;
  return rule.update == Update::Adam || rule.update == Update::Ftrl ? 2 : 1;
}

const std::vector<Kernel> denseKernels{{"runPlan", runPlan},
                                       {"sumLanes", sumLanes},
                                       {"updateDense", updateDense},
                                       {"countNonFinite", countNonFinite},
                                       {"sumSquares", sumSquares}};

}  // namespace recloom
