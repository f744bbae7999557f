// The inner loops of the tools that prepare Criteo's days. See src/native/criteo/preparing.ts.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "../runtime/binding.h"

namespace recloom {
namespace {

// MT19937. It makes a whole state's numbers at once, in loops that the compiler vectorises. The constants are the
// algorithm's own.
class Twister {
 public:
  static constexpr int kWords = 624, kShift = 397;

  explicit Twister(int32_t* state) : state_(reinterpret_cast<uint32_t*>(state)), used_(state[kWords]) {
    require(used_ >= 0 && used_ <= kWords, "state");
    temper();
  }
  ~Twister() { state_[kWords] = used_; }

  uint32_t next() {
    if (used_ == kWords) twist();
    return words_[used_++];
  }

 private:
  static uint32_t step(uint32_t own, uint32_t after, uint32_t far) {
    return far ^ ((own & 0x80000000u) | (after & 0x7fffffffu)) >> 1 ^ (-(after & 1) & 0x9908b0dfu);
  }

  void twist() {
    uint32_t* s = state_;
    for (int i = 0; i < kWords - kShift; i++) s[i] = step(s[i], s[i + 1], s[i + kShift]);
    for (int i = kWords - kShift; i < kWords - 1; i++) s[i] = step(s[i], s[i + 1], s[i + kShift - kWords]);
    s[kWords - 1] = step(s[kWords - 1], s[0], s[kShift - 1]);
    temper();
    used_ = 0;
  }

  void temper() {
    for (int i = 0; i < kWords; i++) {
      uint32_t word = state_[i] ^ state_[i] >> 11;
      word ^= word << 7 & 0x9d2c5680u;
      word ^= word << 15 & 0xefc60000u;
      words_[i] = word ^ word >> 18;
    }
  }

  uint32_t* state_;
  int used_;
  uint32_t words_[kWords];
};

// NumPy's double in [0, 1): 27 bits of one word, and 26 of the next.
double nextDouble(Twister& twister) {
  const uint32_t high = twister.next() >> 5;
  const uint32_t low = twister.next() >> 6;
  return (high * 0x1p26 + low) / 0x1p53;
}

// NumPy's pareto(0.25).astype(int32) % limit, for v in (0, 1]. NumPy computes exp(-log(v) / 0.25) - 1. Taking v to the
// power -4 is far cheaper, and has the same integer part unless the result is very near an integer.
uint32_t paretoId(double v, uint32_t limit) {
  constexpr double kOverflow = 0x1p31;
  constexpr double kNearInteger = 1e-13;
  double value = 1 / (v * v * (v * v));
  if (value < 2 * kOverflow) {
    const double whole = static_cast<int64_t>(value + 0.5);
    if (std::fabs(value - whole) <= value * kNearInteger) value = std::exp(-std::log(v) / 0.25);
  }
  value -= 1;
  if (value < kOverflow) return static_cast<uint32_t>(value) % limit;
  // x86-64 converts a larger value to -2^31, whose remainder NumPy makes positive.
  return (limit - 0x80000000u % limit) % limit;
}

double drawIds(Backend&, const Args& args) {
  const auto ids = args.ints("ids");
  const uint32_t limit = args.integer("limit", 1);
  Twister twister(args.ints("state", Twister::kWords + 1).data);
  if (args.flag("pareto")) {
    for (size_t i = 0; i < ids.size; i++) ids[i] = paretoId(1 - nextDouble(twister), limit);
  } else if (limit == 1) {
    std::fill_n(ids.data, ids.size, 0);
  } else {
    const uint32_t mask = ~0u >> __builtin_clz(limit - 1);
    // Rejection sampling, without a branch, which would be mispredicted.
    for (size_t i = 0; i < ids.size;) {
      const uint32_t id = twister.next() & mask;
      ids[i] = id;
      i += id < limit;
    }
  }
  return 0;
}

double expandIds(Backend& backend, const Args& args) {
  constexpr size_t kAhead = 8;  // how many bags ahead the table is prefetched
  constexpr size_t kIdsPerTask = 1 << 18;
  const auto firsts = args.ints("firsts");               // [bags]
  const auto places = args.ints("places", firsts.size);  // [bags]
  const auto table = args.ints("table");                 // [places, width]
  const size_t width = args.integer("width");
  const auto bags = args.ints("bags", firsts.size * (width + 1));  // [bags, width + 1]
  backend.pool.split(firsts.size, 1 + kIdsPerTask / (width + 1), [&](size_t begin, size_t end) {
    const auto rowOf = [&](size_t bag) {
      const size_t place = static_cast<uint32_t>(places[bag]);
      require((place + 1) * width <= table.size, "places");
      return table.data + place * width;
    };
    for (size_t bag = begin; bag < end; bag++) {
      if (bag + kAhead < end) {
        const int32_t* coming = rowOf(bag + kAhead);
        for (size_t word = 0; word < width; word += kCacheLineWords) __builtin_prefetch(coming + word);
      }
      bags[bag * (width + 1)] = firsts[bag];
      std::memmove(bags.data + bag * (width + 1) + 1, rowOf(bag), width * sizeof(int32_t));
    }
  });
  return 0;
}

}  // namespace

const std::vector<Kernel> preparingKernels{{"drawIds", drawIds}, {"expandIds", expandIds}};

}  // namespace recloom
