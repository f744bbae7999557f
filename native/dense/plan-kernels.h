// Written by `npm run generate` from src/native/dense/plan-kernels.ts, which explains each kernel.
// clang-format off
#pragma once

#include "constants.h"

// The kernels' functions, in the order of their opcodes.
#define PLAN_KERNEL_FUNCTIONS \
  matmul, \
  outerProductSum, \
  columnSum, \
  multiplyAdd, \
  relu, \
  reluGradient, \
  sigmoid, \
  sigmoidGradient, \
  exp, \
  dropout, \
  sum, \
  broadcast, \
  softmax, \
  softmaxGradient, \
  logSumExp, \
  weightedSum, \
  weightedSumWeightsGradient, \
  weightedSumVectorsGradient, \
  pairwiseDot, \
  pairwiseDotGradient, \
  binaryCrossEntropy, \
  softmaxCrossEntropy, \
  squaredError, \
  huber, \
  poisson, \
  tweedie

namespace recloom {

struct OperandRule {
  Extent extent = Extent::None;
  bool optional = true;
};

// For each opcode, its operands in order.
constexpr OperandRule kOperandRules[][kMaxOperands] = {
    {{Extent::Width, false}, {Extent::Depth, false}, {Extent::Weights, false}, {Extent::Width, true}, {Extent::Width, true}},  // matmul
    {{Extent::Matrix, false}, {Extent::Depth, false}, {Extent::Width, false}},  // outerProductSum
    {{Extent::Row, false}, {Extent::Width, false}},  // columnSum
    {{Extent::Width, false}, {Extent::Width, false}, {Extent::Width, true}, {Extent::Width, true}},  // multiplyAdd
    {{Extent::Width, false}, {Extent::Width, false}},  // relu
    {{Extent::Width, false}, {Extent::Width, false}, {Extent::Width, false}},  // reluGradient
    {{Extent::Width, false}, {Extent::Width, false}},  // sigmoid
    {{Extent::Width, false}, {Extent::Width, false}, {Extent::Width, false}, {Extent::Width, true}},  // sigmoidGradient
    {{Extent::Width, false}, {Extent::Width, false}},  // exp
    {{Extent::Width, false}, {Extent::Width, false}, {Extent::One, false}, {Extent::Width, true}},  // dropout
    {{Extent::One, false}, {Extent::Width, false}},  // sum
    {{Extent::Width, false}, {Extent::One, false}, {Extent::Width, true}},  // broadcast
    {{Extent::Width, false}, {Extent::Width, false}},  // softmax
    {{Extent::Width, false}, {Extent::Width, false}, {Extent::Width, false}, {Extent::Width, true}},  // softmaxGradient
    {{Extent::One, false}, {Extent::Width, false}},  // logSumExp
    {{Extent::Width, false}, {Extent::Depth, false}, {Extent::Vectors, false}},  // weightedSum
    {{Extent::Depth, false}, {Extent::Vectors, false}, {Extent::Width, false}, {Extent::Depth, true}},  // weightedSumWeightsGradient
    {{Extent::Vectors, false}, {Extent::Depth, false}, {Extent::Width, false}, {Extent::Vectors, true}},  // weightedSumVectorsGradient
    {{Extent::Pairs, false}, {Extent::Vectors, false}},  // pairwiseDot
    {{Extent::Vectors, false}, {Extent::Vectors, false}, {Extent::Pairs, false}, {Extent::Vectors, true}},  // pairwiseDotGradient
    {{Extent::Width, false}, {Extent::Width, false}, {Extent::Width, false}, {Extent::Width, false}, {Extent::Width, true}},  // binaryCrossEntropy
    {{Extent::One, false}, {Extent::Width, false}, {Extent::One, false}, {Extent::One, false}, {Extent::Width, true}},  // softmaxCrossEntropy
    {{Extent::Width, false}, {Extent::Width, false}, {Extent::Width, false}, {Extent::Width, false}, {Extent::Width, true}},  // squaredError
    {{Extent::Width, false}, {Extent::Width, false}, {Extent::Width, false}, {Extent::Width, false}, {Extent::Width, true}},  // huber
    {{Extent::Width, false}, {Extent::Width, false}, {Extent::Width, false}, {Extent::Width, false}, {Extent::Width, true}},  // poisson
    {{Extent::Width, false}, {Extent::Width, false}, {Extent::Width, false}, {Extent::Width, false}, {Extent::Width, true}},  // tweedie
};

}  // namespace recloom
