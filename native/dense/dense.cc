// Runs plans on tiles of examples, and updates dense weights. See src/native/dense/plan.ts and dense.ts.
#include <chrono>
#include <iterator>
#include <numeric>

#include "../runtime/binding.h"
#include "plan.h"

namespace recloom {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMaxLanes = 2048;

// The weights in one task. With many threads it is fewer, so that a small network still has a task for each.
// Summing lanes and updating cut the weights alike, so that a thread updates from the sums that it has in its cache.
size_t weightsPerTask(const ThreadPool& pool) {
  constexpr size_t kWeightsPerRound = 1 << 15, kFewestWeights = 1 << 10;
  return std::max<size_t>(1, kWeightsPerRound / kFewestWeights / pool.threads()) * kFewestWeights;
}

double runPlan(Backend& backend, const Args& args) {
  const auto words = args.ints("calls");
  require(words.size % kWordsPerCall == 0, "calls");
  const Plan plan{args.floats("arena"),
                  {reinterpret_cast<EncodedCall*>(words.data), words.size / kWordsPerCall},
                  args.integer("rows"),
                  args.integer("tileRows", 1),
                  args.integer("lanes", 1, kMaxLanes),
                  args.integer("workers", 1, kMaxLanes),
                  args.integer("laneSize"),
                  Sequences(backend.simd, args)};
  const BatchIds ids(plan, args);
  size_t scratchFloats = 0;
  for (size_t i = 0; i < plan.calls.size; i++) {
    plan.check(plan.calls[i]);
    require(backend.multipliesBf16 || !plan.calls[i].has(Flag::Mixed), "calls");
    Call tallest = plan.tallest(plan.calls[i]);
    tallest.ids = ids.ofTile(i, 0, nullptr);
    scratchFloats = std::max(scratchFloats, backend.simd.scratchFloats(tallest));
  }
  const bool isTimed = !args.get("seconds").IsUndefined();
  float* seconds = isTimed ? args.floats("seconds", plan.workers * plan.calls.size).data : nullptr;
  Schedule schedule(plan);
  backend.pool.share(plan.workers, [&](int worker) {
    float* scratch = threadScratch<float>(scratchFloats);
    for (auto* lane = schedule.take(worker, nullptr); lane; lane = schedule.take(worker, lane)) {
      RowGroups* groups = ids.emptyGroups();
      for (size_t i = 0; i < plan.calls.size; i++) {
        const auto began = isTimed ? Clock::now() : Clock::time_point{};
        Call call = plan.resolve(plan.calls[i], lane->number, worker, lane->next, lane->tileHeight);
        call.isFirstTile = lane->next == lane->begin;
        call.scratch = scratch;
        call.ids = ids.ofTile(i, lane->next, groups);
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
  backend.pool.split(lanes > 1 ? length : 0, weightsPerTask(backend.pool), [&](size_t begin, size_t end) {
    for (size_t lane = 1; lane < lanes; lane++)
      backend.simd.add(&values[begin], &values[lane * laneSize + begin], end - begin);
  });
  return 0;
}

double updateDense(Backend& backend, const Args& args) {
  const Rule rule = readRule(args);
  const auto weights = args.floats("weights"), gradient = args.floats("gradient", weights.size);
  const auto slots = args.floats("slots", slotCount(rule) * weights.size);
  backend.pool.split(weights.size, weightsPerTask(backend.pool), [&](size_t begin, size_t end) {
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

double sumOfSquares(const float* values, size_t length) {
  constexpr int kSums = 8;  // Several, so that no addition waits for the one before.
  double sums[kSums] = {};
  size_t i = 0;
  for (; i + kSums <= length; i += kSums) {
    for (int j = 0; j < kSums; j++) sums[j] += static_cast<double>(values[i + j]) * values[i + j];
  }
  for (; i < length; i++) sums[0] += static_cast<double>(values[i]) * values[i];
  return std::accumulate(std::begin(sums), std::end(sums), 0.0);
}

double sumSquares(Backend& backend, const Args& args) {
  constexpr size_t kPiece = 1 << 12;  // Fixed, so that the sum does not depend on the number of threads.
  const auto values = args.floats("values");
  std::vector<double> sums(values.size / kPiece + 1);
  backend.pool.split(values.size, kPiece, [&](size_t begin, size_t end) {
    sums[begin / kPiece] = sumOfSquares(&values[begin], end - begin);
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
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
