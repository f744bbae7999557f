// The same functions as src/native/hash.ts. They are static, or the linker could give every caller the copy that was
// built for the widest instruction set.
#pragma once

#include <cstdint>

namespace recloom {

constexpr uint32_t kGolden = 0x9e3779b9u;

static inline uint32_t mix32(uint32_t x) {
  x = (x ^ (x >> 16)) * 0x7feb352du;
  x = (x ^ (x >> 15)) * 0x846ca68bu;
  return x ^ (x >> 16);
}

static inline uint32_t hashId(uint32_t low, uint32_t high, uint32_t seed) { return mix32(low ^ mix32(high + seed)); }

}  // namespace recloom
