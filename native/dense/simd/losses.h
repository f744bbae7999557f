// Weighted losses. Each takes (out, prediction, label, weight, derivative), and writes the derivative if it is there.
// The references in src/graph/ops/losses/ are the specification.
#pragma once

#include "reductions.h"

namespace recloom {
namespace {

// An unweighted loss, and its derivative for the prediction.
struct LossAt {
  float loss, derivative;
};

// Every operand is [rows, width].
template <class Formula>
INLINE void elementwiseLoss(const Call& call, Formula formula) {
  forRows<5>(call,
             [&](float* out, const float* prediction, const float* label, const float* weight, float* derivative) {
               for (int j = 0; j < call.width; j++) {
                 const LossAt at = formula(prediction[j], label[j]);
                 out[j] = weight[j] * at.loss;
                 if (derivative) derivative[j] = weight[j] * at.derivative;
               }
             });
}

void binaryCrossEntropy(const Call& call) {
  elementwiseLoss(call, [](float logit, float label) {
    // At most 1, so nothing overflows.
    const float small = __builtin_expf(-__builtin_fabsf(logit));
    return LossAt{(logit > 0 ? logit : 0) - logit * label + __builtin_log1pf(small),
                  (logit > 0 ? 1 : small) / (1 + small) - label};
  });
}

void squaredError(const Call& call) {
  elementwiseLoss(call, [](float prediction, float label) {
    const float error = prediction - label;
    return LossAt{0.5f * error * error, error};
  });
}

// The scalar is delta.
void huber(const Call& call) {
  elementwiseLoss(call, [delta = static_cast<float>(call.scalar)](float prediction, float label) {
    const float error = prediction - label, distance = __builtin_fabsf(error);
    if (distance > delta) return LossAt{delta * (distance - 0.5f * delta), __builtin_copysignf(delta, error)};
    return LossAt{0.5f * error * error, error};
  });
}

void poisson(const Call& call) {
  elementwiseLoss(call, [](float logMean, float label) {
    const float mean = __builtin_expf(logMean);
    return LossAt{mean - label * logMean, mean - label};
  });
}

// The scalar is the power. In double precision, because the two terms nearly cancel near the optimum.
void tweedie(const Call& call) {
  elementwiseLoss(call, [power = call.scalar](float logMean, float label) {
    const double meanTerm = __builtin_exp((2 - power) * logMean);
    const double labelTerm = label == 0 ? 0 : label * __builtin_exp((1 - power) * logMean);
    return LossAt{static_cast<float>(meanTerm / (2 - power) - labelTerm / (1 - power)),
                  static_cast<float>(meanTerm - labelTerm)};
  });
}

// logits [width], label [1], weight [1] -> out [1], derivative [width]
void softmaxCrossEntropy(const Call& call) {
  const int width = call.width;
  forRows<5>(call, [=](float* out, const float* logits, const float* label, const float* weight, float* derivative) {
    // The label is data, so it is checked before it is used as an index.
    const bool isClass = *label >= 0 && *label < width && *label == static_cast<int>(*label);
    const int trueClass = isClass ? static_cast<int>(*label) : -1;
    const float largest = largestOf(logits, width), factor = *weight;
    const double total = shiftedExpSum(logits, width, largest);
    *out = isClass ? factor * (largest - logits[trueClass] + __builtin_log(total)) : __builtin_nanf("");
    if (!derivative) return;
    const float share = 1 / total;
    for (int j = 0; j < width; j++) derivative[j] = factor * (fastExp(logits[j] - largest) * share - (j == trueClass));
  });
}

}  // namespace
}  // namespace recloom
