// Written by `npm run generate` from src/native/device/constants.ts, which explains each name.
#pragma once

#include <cstdint>

namespace recloom {

struct Claim {
  int32_t present;
  int32_t missing;
  int32_t wereLeaving;
};

constexpr int kLineChanged = 4;

constexpr int kLineHeat = 3;

constexpr int kLineLeaving = 8;

constexpr int kLineStep = 16;

}  // namespace recloom
