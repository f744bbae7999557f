// A layer's products, over only the units that the tile uses. Terms keep their order, so leaving out zeros changes no
// bit.
#pragma once

#include "active-columns.h"
#include "matmul.h"

namespace recloom {
namespace {

// Fewer rows, or a narrower layer, do not repay the search for zeros.
bool looksForZeros(const Call& call, int rows) {
  return rows >= kLeastPackedRows && least(call.width, call.depth) > 2 * kLanes;
}

size_t layerScratch(const Call& call) {
  const int rows = call.rows;
  const size_t own = multiplyScratch(call, rows);
  if (!looksForZeros(call, rows)) return own;
  const size_t width = call.width + size_t{3} * kLine, depth = call.depth + size_t{3} * kLine;
  return own + Units::roomWords(call.width) + Units::roomWords(call.depth) + rows * (width + depth) + width * depth;
}

Units unitsOf(Matrix values, int width, int rows, bool mayHaveZeros, Room& room) {
  return mayHaveZeros ? Units(values, width, rows, room) : Units(width, rows);
}

Strided strided(Matrix matrix) { return {matrix.data, matrix.stride, 1}; }

void matmul(const Call& call) {
  const auto& [out, in, weights, addend, mask] = call.operands<5>();
  const int rows = call.rows;
  float* scratch = call.scratch;
  Room room{scratch + multiplyScratch(call, rows)};
  const bool looks = looksForZeros(call, rows), transposed = call.has(Flag::Transposed);
  const Units tile(rows, 0), inputs = unitsOf(in, call.depth, rows, looks && call.has(Flag::SparseInput), room);
  const Units outputs = unitsOf(mask, call.width, rows, looks && mask.data, room);
  const Output whole{out, addend, mask, call.has(Flag::Relu)};
  const Matrix sums = outputs.areAll() ? Matrix{} : room.takeRows(rows, outputs.count);
  const Strided b = transposed ? strided(inputs.pick(weights, outputs, room)).transposed()
                               : strided(outputs.pick(weights, inputs, room));
  Product p{strided(inputs.pick(in, tile, room)),           b, rows, inputs.count, outputs.padded(),
            sums.data ? Output{sums, {}, {}, false} : whole};
  p.mixed = HAS_BF16_PAIRS && call.has(Flag::Mixed);
  p.choose(inputs.nonzeros);
  multiply(p, scratch);
  for (int row = 0; sums.data && row < rows; row++) outputs.spread(whole, row, rowOf(sums, row));
}

bool startsSums(const Call& call) { return call.isFirstTile && !call.has(Flag::Accumulate); }

void columnSum(const Call& call) {
  float* sums = call.matrices[0].data;
  const Matrix values = call.matrices[1];
  const int width = call.width, rows = call.rows;
  const bool first = startsSums(call);
  for (int top = 0; top < rows; top += 8) {
    forChunks(width, [&](auto at) {
      auto sum = first && top == 0 ? at.zero() : at.load(sums);
      for (int row = top; row < least(rows, top + 8); row++) sum += at.load(values.data + row * values.stride);
      at.store(sums, sum);
    });
  }
}

void outerProductSum(const Call& call) {
  const auto& [weights, in, gradient] = call.operands<3>();
  const int rows = call.rows;
  const bool first = startsSums(call);
  float* scratch = call.scratch;
  Room room{scratch + multiplyScratch(call, rows)};
  const bool looks = looksForZeros(call, rows), mixed = HAS_BF16_PAIRS && call.has(Flag::Mixed);
  const Units tile(rows, 0),
      outputs = unitsOf(gradient, call.width, rows, looks && call.has(Flag::SparseGradient), room);
  const Units inputs = unitsOf(in, call.depth, rows, looks && call.has(Flag::SparseInput), room);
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
