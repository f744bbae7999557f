// Written by `npm run generate` from src/native/fill/constants.ts, which explains each name.
#pragma once

#include <cstdint>

namespace recloom {

struct CopiedField {
  int32_t from;
  int32_t to;
  int32_t words;
  int32_t itemWords;
  int32_t isFloat;
};

}  // namespace recloom
