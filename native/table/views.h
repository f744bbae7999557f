// The checked arguments that the table kernels hand to their vector loops in simd.h.
#pragma once

#include <cstddef>

#include "constants.h"

namespace recloom {

// Where the embeddings' records are, and what each holds: its weights, then the optimizer's slots.
struct PagedEmbeddings {
  int32_t* const* pages;
  int pageShift;  // a page holds 2^pageShift records
  int recordWords;
  int width;
  int weightWords;
  bool bf16;
};

struct StridedFloats {
  float* data;
  ptrdiff_t stride;
};

// One feature's bags.
struct Bags {
  const int32_t* offsets;  // [rows + 1]
  const int32_t* inverse;  // [ids]: the number of each id's key
  const float* weights;    // [ids], or null if the feature has none
  bool mean;
  StridedFloats embeddings;  // [keys, columns]
  StridedFloats pooled;      // [rows, columns]
  int columns;
};

// Keys are dealt out to the slices of `unpool` in runs of 2^kSliceShift.
constexpr int kSliceShift = 4;

}  // namespace recloom
