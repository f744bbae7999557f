// Compiled once for each instruction set, with SIMD_NAME and VECTOR_BYTES set. It uses no library
// templates: the linker could otherwise give every caller a copy built for the widest set.
#include "../../table/simd.h"

#include "dots.h"
#include "elementwise.h"
#include "gating.h"
#include "layers.h"

namespace recloom {
namespace {

void run(const Call& call, int rows, bool first, float* scratch) {
  switch (call.op) {
    case Op::Product:
      return product(call, rows, scratch);
    case Op::WeightGradient:
      return weightGradient(call, rows, first, scratch);
    case Op::MultiplyAdd:
      return multiplyAdd(call, rows);
    case Op::Mask:
      return mask(call, rows);
    case Op::RowSum:
      return rowSum(call, rows);
    case Op::Spread:
      return spread(call, rows);
    case Op::Dots:
      return dots(call, rows, scratch);
    case Op::DotsGradient:
      return dotsGradient(call, rows, scratch);
    case Op::Loss:
      return loss(call, rows);
    case Op::Sigmoid:
      return sigmoid(call, rows);
    case Op::SigmoidGradient:
      return sigmoidGradient(call, rows);
    case Op::Softmax:
      return softmax(call, rows);
    case Op::SoftmaxGradient:
      return softmaxGradient(call, rows);
    case Op::Mix:
      return mix(call, rows);
    case Op::MixWeightsGradient:
      return mixWeightsGradient(call, rows);
    case Op::MixVectorsGradient:
      return mixVectorsGradient(call, rows);
    case Op::Dropout:
      return dropout(call, rows);
    case Op::Count:
      return;
  }
}

size_t scratchFloats(const Call& call, int rows) {
  if (call.op == Op::Product || call.op == Op::WeightGradient) return layerScratch(call, rows);
  return call.op == Op::Dots || call.op == Op::DotsGradient ? dotsScratch(call) : 0;
}

}  // namespace

extern const Simd SIMD_NAME{
    run,     scratchFloats, add,  updateDense, initEmbeddings, gatherEmbeddings, updateEmbeddings,
    ascends, within,        pool, unpool};

}  // namespace recloom
