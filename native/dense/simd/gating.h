// The operations of a plan that weigh or drop values. See src/native/dense/gating.ts.
#pragma once

#include "../../runtime/hash.h"
#include "vector.h"

namespace recloom {
namespace {

constexpr int kDropoutRange = 1 << 24;

// e^x within about one unit in the last place, in a form that the compiler vectorises. NaN stays NaN.
INLINE float exponential(float x) {
  x = x < -87.0f ? -87.0f : x > 87.0f ? 87.0f : x;
  constexpr float kRounder = 12582912.0f;  // 1.5 * 2^23: adding it leaves a whole number in the low bits
  const float shifted = x * 1.44269504f + kRounder, power = shifted - kRounder;
  const float r = x - power * 0.693359375f + power * 2.12194440e-4f;
  const float series =
      1 +
      r * (1 + r * (0.5f + r * (1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720 + r * (1.0f / 5040)))))));
  return series * __builtin_bit_cast(float, (__builtin_bit_cast(uint32_t, shifted) + 127) << 23);
}

template <class At, class Value>
INLINE void storePlus(At at, float* out, const float* addend, Value value) {
  at.store(out, addend ? value + at.load(addend) : value);
}

INLINE float dot(const float* a, const float* b, int width) {
  Vec sums{};
  int j = 0;
  for (; j + kLanes <= width; j += kLanes) sums += Chunk<kLanes>{j}.load(a) * Chunk<kLanes>{j}.load(b);
  float sum = 0;
  for (int lane = 0; j > 0 && lane < kLanes; lane++) sum += sums[lane];
  for (; j < width; j++) sum += a[j] * b[j];
  return sum;
}

void sigmoid(const Call& call, int rows) {
  for (int row = 0; row < rows; row++) {
    float *out = rowOf(call.operands[0], row), *in = rowOf(call.operands[1], row);
    for (int j = 0, width = call.width; j < width; j++) out[j] = 1 / (1 + exponential(-in[j]));
  }
}

void sigmoidGradient(const Call& call, int rows) {
  const auto& [out, results, gradients, addend, unused] = call.operands;
  for (int row = 0; row < rows; row++) {
    float *to = rowOf(out, row), *result = rowOf(results, row), *gradient = rowOf(gradients, row),
          *plus = rowOf(addend, row);
    forChunks(call.width,
              [&](auto at) { storePlus(at, to, plus, at.load(gradient) * at.load(result) * (1 - at.load(result))); });
  }
}

void softmax(const Call& call, int rows) {
  for (int row = 0; row < rows; row++) {
    float *out = rowOf(call.operands[0], row), *in = rowOf(call.operands[1], row);
    float largest = -__builtin_inff(), total = 0;
    for (int j = 0; j < call.width; j++) largest = in[j] > largest ? in[j] : largest;
    for (int j = 0; j < call.width; j++) total += out[j] = exponential(in[j] - largest);
    for (int j = 0; j < call.width; j++) out[j] /= total;
  }
}

void softmaxGradient(const Call& call, int rows) {
  const auto& [out, results, gradients, addend, unused] = call.operands;
  for (int row = 0; row < rows; row++) {
    float *to = rowOf(out, row), *result = rowOf(results, row), *gradient = rowOf(gradients, row),
          *plus = rowOf(addend, row);
    const float mean = dot(result, gradient, call.width);
    forChunks(call.width, [&](auto at) { storePlus(at, to, plus, at.load(result) * (at.load(gradient) - mean)); });
  }
}

void mix(const Call& call, int rows) {
  for (int row = 0; row < rows; row++) {
    float *out = rowOf(call.operands[0], row), *weights = rowOf(call.operands[1], row),
          *vectors = rowOf(call.operands[2], row);
    forChunks(call.width, [&](auto at) {
      auto sum = at.zero();
      for (ptrdiff_t k = 0; k < call.depth; k++) sum += weights[k] * at.load(vectors + k * call.width);
      at.store(out, sum);
    });
  }
}

void mixWeightsGradient(const Call& call, int rows) {
  const auto& [out, vectors, gradients, addend, unused] = call.operands;
  for (int row = 0; row < rows; row++) {
    float *to = rowOf(out, row), *plus = rowOf(addend, row);
    for (ptrdiff_t k = 0; k < call.depth; k++) {
      to[k] = dot(rowOf(vectors, row) + k * call.width, rowOf(gradients, row), call.width) + (plus ? plus[k] : 0);
    }
  }
}

void mixVectorsGradient(const Call& call, int rows) {
  const auto& [out, weights, gradients, addend, unused] = call.operands;
  for (int row = 0; row < rows; row++) {
    float *to = rowOf(out, row), *gradient = rowOf(gradients, row), *plus = rowOf(addend, row);
    for (ptrdiff_t k = 0; k < call.depth; k++) {
      const float weight = rowOf(weights, row)[k];
      forChunks(call.width, [&](auto at) {
        storePlus(at, to + k * call.width, plus ? plus + k * call.width : nullptr, weight * at.load(gradient));
      });
    }
  }
}

void dropout(const Call& call, int rows) {
  const auto& [out, ins, keys, addend, unused] = call.operands;
  const int width = call.width, dropped = call.depth;
  const float scale = static_cast<float>(kDropoutRange) / (kDropoutRange - dropped);
  for (int row = 0; row < rows; row++) {
    float *to = rowOf(out, row), *in = rowOf(ins, row), *plus = rowOf(addend, row);
    const uint32_t stream = mix32(static_cast<int32_t>(*rowOf(keys, row)));
    const auto kept = [=](int j) {
      return (static_cast<int>(mix32(stream + j * kGolden) >> 8) < dropped ? 0 : scale) * in[j];
    };
    if (plus)
      for (int j = 0; j < width; j++) to[j] = kept(j) + plus[j];
    else
      for (int j = 0; j < width; j++) to[j] = kept(j);
  }
}

}  // namespace
}  // namespace recloom
