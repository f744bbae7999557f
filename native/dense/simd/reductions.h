// Kernels that combine the values of one example, and their gradients. Shapes are for one example.
// Each op's reference, in src/graph/ops/, is the specification.
#pragma once

#include "elementwise.h"

namespace recloom {
namespace {

INLINE float dot(const float* a, const float* b, int width) {
  Vec sums{};
  int j = 0;
  for (; j + kLanes <= width; j += kLanes) sums += Chunk<kLanes>{j}.load(a) * Chunk<kLanes>{j}.load(b);
  float total = 0;
  for (int lane = 0; j > 0 && lane < kLanes; lane++) total += sums[lane];
  for (; j < width; j++) total += a[j] * b[j];
  return total;
}

INLINE float largestOf(const float* values, int width) {
  float largest = -__builtin_inff();
  for (int j = 0; j < width; j++) largest = values[j] > largest ? values[j] : largest;
  return largest;
}

// The sum of e^(value - largest). In double precision, as there may be thousands of classes.
INLINE double shiftedExpSum(const float* values, int width, float largest) {
  double total = 0;
  for (int j = 0; j < width; j++) total += fastExp(values[j] - largest);
  return total;
}

// in [width] -> out [1]
void sum(const Call& call) {
  forRows<2>(call, [width = call.width](float* out, const float* in) {
    float total = 0;
    for (int j = 0; j < width; j++) total += in[j];
    *out = total;
  });
}

// in [1] -> out [width]
void broadcast(const Call& call) {
  forRows<3>(call, [&](float* out, const float* in, const float* addend) {
    const float value = *in;
    forChunks(call.width, [&](auto at) { at.store(out, (addend ? at.load(addend) : at.zero()) + value); });
  });
}

// in [width] -> out [width]
void softmax(const Call& call) {
  forRows<2>(call, [width = call.width](float* out, const float* in) {
    const float largest = largestOf(in, width);
    float total = 0;
    for (int j = 0; j < width; j++) {
      out[j] = fastExp(in[j] - largest);
      total += out[j];
    }
    for (int j = 0; j < width; j++) out[j] /= total;
  });
}

// result [width], gradient [width] -> out [width]
void softmaxGradient(const Call& call) {
  forRows<4>(call, [&](float* out, const float* result, const float* gradient, const float* addend) {
    const float mean = dot(result, gradient, call.width);
    forChunks(call.width, [&](auto at) { storePlus(at, out, addend, at.load(result) * (at.load(gradient) - mean)); });
  });
}

// in [width] -> out [1]
void logSumExp(const Call& call) {
  forRows<2>(call, [width = call.width](float* out, const float* in) {
    const float largest = largestOf(in, width);
    *out = largest + __builtin_log(shiftedExpSum(in, width, largest));
  });
}

// weights [depth], vectors [depth, width] -> out [width]
void weightedSum(const Call& call) {
  forRows<3>(call, [&](float* out, const float* weights, const float* vectors) {
    forChunks(call.width, [&](auto at) {
      auto total = at.zero();
      for (ptrdiff_t k = 0; k < call.depth; k++) total += weights[k] * at.load(vectors + k * call.width);
      at.store(out, total);
    });
  });
}

// vectors [depth, width], gradient [width] -> out [depth]
void weightedSumWeightsGradient(const Call& call) {
  forRows<4>(call, [&](float* out, const float* vectors, const float* gradient, const float* addend) {
    for (ptrdiff_t k = 0; k < call.depth; k++)
      out[k] = dot(vectors + k * call.width, gradient, call.width) + (addend ? addend[k] : 0);
  });
}

// weights [depth], gradient [width] -> out [depth, width]
void weightedSumVectorsGradient(const Call& call) {
  forRows<4>(call, [&](float* out, const float* weights, const float* gradient, const float* addend) {
    for (ptrdiff_t k = 0; k < call.depth; k++) {
      const float weight = weights[k];
      forChunks(call.width, [&](auto at) {
        storePlus(at, out + k * call.width, addend ? addend + k * call.width : nullptr, weight * at.load(gradient));
      });
    }
  });
}

}  // namespace
}  // namespace recloom
