// A layer's products, over only the units that the tile uses. Terms keep their order, so leaving out zeros changes no
// bit.
#pragma once

#include "product.h"
#include "units.h"

namespace recloom {
namespace {

// Fewer rows, or a narrower layer, do not repay the search for zeros.
bool looksForZeros(const Call& call, int rows) {
  return rows >= kLeastPackedRows && least(call.width, call.depth) > 2 * kLanes;
}

size_t layerScratch(const Call& call, int rows) {
  const size_t own = multiplyScratch(call, rows);
  if (!looksForZeros(call, rows)) return own;
  const size_t width = call.width + size_t{3} * kLine, depth = call.depth + size_t{3} * kLine;
  return own + Units::roomWords(call.width) + Units::roomWords(call.depth) + rows * (width + depth) + width * depth;
}

Units unitsOf(Matrix values, int width, int rows, bool mayHaveZeros, Room& room) {
  return mayHaveZeros ? Units(values, width, rows, room) : Units(width, rows);
}

Strided strided(Matrix matrix) { return {matrix.data, matrix.stride, 1}; }

void product(const Call& call, int rows, float* scratch) {
  const auto& [out, in, weights, addend, mask] = call.operands;
  Room room{scratch + multiplyScratch(call, rows)};
  const bool looks = looksForZeros(call, rows), transposed = call.has(kTransposed);
  const Units tile(rows, 0), inputs = unitsOf(in, call.depth, rows, looks && call.has(kSparseInput), room);
  const Units outputs = unitsOf(mask, call.width, rows, looks && mask.data, room);
  const Output whole{out, addend, mask, call.has(kRelu)};
  const Matrix sums = outputs.areAll() ? Matrix{} : room.takeRows(rows, outputs.count);
  const Strided b = transposed ? strided(inputs.pick(weights, outputs, room)).transposed()
                               : strided(outputs.pick(weights, inputs, room));
  Product p{strided(inputs.pick(in, tile, room)),           b, rows, inputs.count, outputs.padded(),
            sums.data ? Output{sums, {}, {}, false} : whole};
  p.mixed = HAS_BF16_PAIRS && call.has(kMixed);
  p.choose(inputs.nonzeros);
  multiply(p, scratch);
  for (int row = 0; sums.data && row < rows; row++) outputs.spread(whole, row, rowOf(sums, row));
}

void sumColumns(float* sums, Matrix values, int width, int rows, bool first) {
  for (int top = 0; top < rows; top += 8) {
    forChunks(width, [&](auto at) {
      auto sum = first && top == 0 ? at.zero() : at.load(sums);
      for (int row = top; row < least(rows, top + 8); row++) sum += at.load(values.data + row * values.stride);
      at.store(sums, sum);
    });
  }
}

// weights (+)= inᵀ gradient, and bias (+)= the column sums of gradient.
void weightGradient(const Call& call, int rows, bool first, float* scratch) {
  const auto& [weights, bias, in, gradient, unused] = call.operands;
  if (bias.data) sumColumns(bias.data, gradient, call.width, rows, first);
  Room room{scratch + multiplyScratch(call, rows)};
  const bool looks = looksForZeros(call, rows), mixed = HAS_BF16_PAIRS && call.has(kMixed);
  const Units tile(rows, 0), outputs = unitsOf(gradient, call.width, rows, looks && call.has(kSparseGradient), room);
  const Units inputs = unitsOf(in, call.depth, rows, looks && call.has(kSparseInput), room);
  const Strided dy = strided(outputs.pick(gradient, tile, room)), x = strided(inputs.pick(in, tile, room));
  const Output whole{weights, first ? Matrix{} : weights, {}, false};
  const Matrix sums = inputs.areAll() && outputs.areAll() ? Matrix{} : room.takeRows(inputs.padded(), outputs.count);
  const Output out = sums.data ? Output{sums, {}, {}, false} : whole;
  // Only the left factor's zeros can be skipped, and either can be made the left one.
  Product direct{x.transposed(), dy, inputs.count, rows, outputs.padded(), out, false, mixed};
  Product turned{dy.transposed(), x, outputs.count, rows, inputs.padded(), out, true, mixed};
  const double directCost = direct.choose(inputs.nonzeros);
  multiply(directCost <= turned.choose(outputs.nonzeros) ? direct : turned, scratch);
  for (int row = 0, taken = 0; sums.data && row < call.depth; row++) {
    if (inputs.has(row))
      outputs.spread(whole, row, rowOf(sums, taken++));
    else if (first)
      __builtin_memset(rowOf(weights, row), 0, sizeof(float) * call.width);
  }
}

}  // namespace
}  // namespace recloom
