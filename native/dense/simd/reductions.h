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

// The sum of `term`, which gives a chunk of terms.
template <class Term>
INLINE float sumOf(int width, Term term) {
  Vec sums{};
  int j = 0;
  for (; j + kLanes <= width; j += kLanes) sums += term(Chunk<kLanes>{j});
  // In halves, so that few additions wait for each other.
  float lanes[kLanes];
  Chunk<kLanes>{0}.store(lanes, sums);
  if constexpr (kLanes > 8) EACH(lane, 8) lanes[lane] += lanes[lane + 8];
  if constexpr (kLanes > 4) EACH(lane, 4) lanes[lane] += lanes[lane + 4];
  float total = (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
  for (; j < width; j++) total += term(Chunk<1>{j});
  return total;
}

// What normalizes a row: (value - mean) * scale.
struct Moments {
  float mean, scale;

  INLINE Moments(const float* in, int width, float epsilon) {
    const float share = 1.0f / width, centre = sumOf(width, [&](auto at) { return at.load(in); }) * share;
    const float squares = sumOf(width, [&](auto at) { return (at.load(in) - centre) * (at.load(in) - centre); });
    mean = centre;
    scale = 1 / __builtin_sqrtf(squares * share + epsilon);
  }
};

// in [width] -> out [width]. The scalar is epsilon.
void normalize(const Call& call) {
  forRows<2>(call, [width = call.width, epsilon = call.scalar](float* out, const float* in) {
    const Moments moments(in, width, epsilon);
    forChunks(width, [&](auto at) { at.store(out, (at.load(in) - moments.mean) * moments.scale); });
  });
}

// in [width], gradient [width] -> out [width]
void normalizeGradient(const Call& call) {
  const int width = call.width;
  forRows<4>(call, [&](float* out, const float* in, const float* gradient, const float* addend) {
    const Moments moments(in, width, call.scalar);
    const auto result = [&](auto at) { return (at.load(in) - moments.mean) * moments.scale; };
    const float meanGradient = sumOf(width, [&](auto at) { return at.load(gradient); }) / width;
    const float meanProduct = sumOf(width, [&](auto at) { return at.load(gradient) * result(at); }) / width;
    forChunks(width, [&](auto at) {
      storePlus(at, out, addend, (at.load(gradient) - meanGradient - result(at) * meanProduct) * moments.scale);
    });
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
