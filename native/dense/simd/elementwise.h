// The operations of a plan that are not matrix products.
#pragma once

#include "vector.h"

namespace recloom {
namespace {

// out = a * b + addend; b and addend may be absent.
void multiplyAdd(const Call& call, int rows) {
  const auto& [out, a, b, addend, unused] = call.operands;
  for (int row = 0; row < rows; row++) {
    float *to = rowOf(out, row), *left = rowOf(a, row), *right = rowOf(b, row), *plus = rowOf(addend, row);
    forChunks(call.width, [&](auto at) {
      auto value = at.load(left);
      if (right) value *= at.load(right);
      if (plus) value += at.load(plus);
      at.store(to, value);
    });
  }
}

void mask(const Call& call, int rows) {
  for (int row = 0; row < rows; row++) {
    float *gradient = rowOf(call.operands[0], row), *activation = rowOf(call.operands[1], row);
    forChunks(call.width,
              [&](auto at) { at.store(gradient, at.load(activation) > at.zero() ? at.load(gradient) : at.zero()); });
  }
}

void rowSum(const Call& call, int rows) {
  for (int row = 0; row < rows; row++) {
    const float* in = rowOf(call.operands[1], row);
    float sum = 0;
    for (int j = 0; j < call.width; j++) sum += in[j];
    *rowOf(call.operands[0], row) = sum;
  }
}

void spread(const Call& call, int rows) {
  for (int row = 0; row < rows; row++) {
    float *out = rowOf(call.operands[0], row), *plus = rowOf(call.operands[2], row);
    const float value = *rowOf(call.operands[1], row);
    forChunks(call.width, [&](auto at) { at.store(out, (plus ? at.load(plus) : at.zero()) + value); });
  }
}

// Weighted binary cross-entropy of logits, and its gradient.
void loss(const Call& call, int rows) {
  const auto& [losses, gradient, logits, labels, weights] = call.operands;
  for (int row = 0; row < rows; row++) {
    for (int j = 0; j < call.width; j++) {
      const float logit = rowOf(logits, row)[j], label = rowOf(labels, row)[j], weight = rowOf(weights, row)[j];
      const float small = __builtin_expf(-__builtin_fabsf(logit));
      rowOf(losses, row)[j] = weight * ((logit > 0 ? logit : 0) - logit * label + __builtin_log1pf(small));
      rowOf(gradient, row)[j] = weight * ((logit > 0 ? 1 : small) / (1 + small) - label);
    }
  }
}

void add(float* __restrict sum, const float* __restrict term, size_t length) {
  for (size_t i = 0; i < length; i++) sum[i] += term[i];
}

}  // namespace
}  // namespace recloom
