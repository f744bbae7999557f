// The host's loops in a step on a GPU. The arguments are described in src/native/device/.
#include <numeric>

#include "../table/features.h"
#include "constants.h"

namespace recloom {
namespace {

// A read that will miss the cache is started this many keys ahead.
constexpr size_t kKeysAhead = 16;

double claimLines(Backend&, const Args& args) {
  const auto places = args.ints("places");
  const auto lineOf = args.ints("lineOf");
  const auto states = args.ints("states");
  const auto found = args.ints("found", places.size);
  const int32_t step = args.integer("step", INT_MIN);
  Claim claim{};
  const auto isKnown = [&](int32_t place) {
    return place >= static_cast<int32_t>(Place::FirstSlot) && static_cast<size_t>(place) < lineOf.size;
  };
  for (size_t key = 0; key < places.size; key++) {
    if (key + kKeysAhead < places.size && isKnown(places[key + kKeysAhead])) {
      __builtin_prefetch(&lineOf[places[key + kKeysAhead]]);
    }
    const uint32_t next = isKnown(places[key]) ? lineOf[places[key]] : 0;
    require(next <= states.size, "lineOf");
    found[key] = static_cast<int32_t>(next) - 1;
    claim.missing += next == 0 && places[key] >= static_cast<int32_t>(Place::FirstSlot);
  }
  for (size_t key = 0; key < places.size; key++) {
    if (key + kKeysAhead < places.size && found[key + kKeysAhead] >= 0) {
      __builtin_prefetch(&states[found[key + kKeysAhead]], 1);
    }
    if (found[key] < 0) continue;
    int32_t& state = states[found[key]];
    claim.present++;
    claim.wereLeaving += (state & kLineLeaving) != 0;
    state = step | kLineChanged | std::min((state & kLineHeat) + 1, kLineHeat);
  }
  args.structs<Claim>("claim", 1)[0] = claim;
  return 0;
}

// From the size of each run, one place after its own, to each run's start. Returns a copy to fill the runs by.
int32_t* startRuns(Span<int32_t> starts) {
  std::partial_sum(starts.data, starts.data + starts.size, starts.data);
  int32_t* next = threadScratch<int32_t>(starts.size);
  std::copy_n(starts.data, starts.size, next);
  return next;
}

double sortLines(Backend&, const Args& args) {
  const auto lines = args.ints("lines");
  const int shift = args.integer("pageShift", 0, 30);
  const auto pairs = args.ints("pairs", 2 * lines.size);
  const auto starts = args.ints("starts", 1);
  std::fill_n(starts.data, starts.size, 0);
  for (size_t i = 0; i < lines.size; i++) {
    if (lines[i] < 0) continue;
    const size_t page = lines[i] >> shift;
    require(page + 1 < starts.size, "lines");
    starts[page + 1]++;
  }
  int32_t* next = startRuns(starts);
  for (size_t i = 0; i < lines.size; i++) {
    const int32_t line = lines[i];
    if (line < 0) continue;
    const size_t at = 2 * size_t(next[line >> shift]++);
    pairs[at] = i;
    pairs[at + 1] = line & ((1 << shift) - 1);
  }
  return 0;
}

double sortTerms(Backend& backend, const Args& args) {
  const Features features(args);
  const size_t rows = features.rows;
  const auto inverse = features.inverse;
  const uint32_t stride = args.integer("stride");
  const auto starts = args.ints("starts", 1);
  const auto is = [](const Lookup& lookup, Combiner kind) { return static_cast<Combiner>(lookup.combiner) == kind; };
  const float* weights = nullptr;
  bool isScaled = false;
  size_t terms = 0;
  std::fill_n(starts.data, starts.size, 0);
  for (const Lookup& lookup : features) {
    const int32_t* at = features.offsetsOf(lookup);
    require(backend.simd.ascends(at, rows, inverse.size), "offsets");
    require(backend.simd.tables.within(&inverse[at[0]], at[rows] - at[0], 0, starts.size - 1), "inverse");
    terms += at[rows] - at[0];
    require(terms <= INT_MAX, "offsets");
    if (is(lookup, Combiner::Weighted) && rows > 0) {
      weights = args.floats("weights", at[rows]).data;
      isScaled = true;
    }
    for (size_t row = 0; !isScaled && is(lookup, Combiner::Mean) && row < rows; row++) {
      isScaled = at[row + 1] - at[row] > 1;
    }
    for (int32_t id = at[0], end = at[rows]; id < end; id++) starts[inverse[id] + 1]++;
  }
  const auto addresses = args.ints("addresses", terms);
  const auto scales = args.floats("scales", terms);
  int32_t* next = startRuns(starts);
  for (const Lookup& lookup : features) {
    const int32_t* at = features.offsetsOf(lookup);
    uint32_t address = lookup.column;
    for (size_t row = 0; row < rows; row++, address += stride) {
      const int32_t first = at[row];
      const int32_t end = at[row + 1];
      for (int32_t id = first; id < end; id++) {
        const int32_t term = next[inverse[id]]++;
        addresses[term] = address;
        if (!isScaled) continue;
        const float share = is(lookup, Combiner::Mean) ? 1.0f / (end - first) : 1.0f;
        scales[term] = is(lookup, Combiner::Weighted) ? weights[id] : share;
      }
    }
  }
  return isScaled;
}

}  // namespace

extern const std::vector<Kernel> deviceKernels{
    {"claimLines", claimLines}, {"sortLines", sortLines}, {"sortTerms", sortTerms}};

}  // namespace recloom
