// Every dot product among a row's `width` vectors of `depth` values: the strict lower triangle, by rows.
#pragma once

#include "packing.h"

namespace recloom {
namespace {

size_t pairwiseDotScratch(const Call& call) {
  const size_t fields = roundUp(call.depth, kLine);
  return fields * 2 * (fields + roundUp(call.width, kLine));
}

// Fetches the next row of a matrix, in `parts` steps.
struct NextRow {
  const float *next, *end;
  int pace;
  NextRow(const Matrix& matrix, int row, int width, int rows)
      : next(rowOf(matrix, row + 1)), end(next + width), pace(divideUp(width, most(rows, 1))) {}
  INLINE void advance(int rows) {
    for (int left = pace * rows; left > 0 && next < end; left -= kLine, next += kLine) __builtin_prefetch(next, 0, 2);
  }
};

void pairwiseDot(const Call& call) {
  const auto& [out, in] = call.operands<2>();
  float* scratch = call.scratch;
  const int fields = call.depth, dim = call.width, padded = roundUp(fields, kLanes);
  const Matrix square{scratch, padded}, columns{scratch + static_cast<ptrdiff_t>(padded) * fields, padded};
  for (int row = 0; row < call.rows; row++) {
    const Strided vectors{rowOf(in, row), dim, 1};
    NextRow coming(in, row, fields * dim, fields);
    pack(columns, vectors.transposed(), dim, fields);
    // A band of rows needs only the columns up to its end.
    for (int top = 1; top < fields; top += kLine) {
      const int end = least(fields, top + kLine);
      for (int left = 0; left < end - 1; left += kBlockColumns) {
        const Block block{
            vectors, {columns.data + left, padded}, dim, {}, {{square.data + left, padded}, {}, {}, false}};
        denseRows(block, top, end, divideUp(end - 1 - left, kLanes), [&](int height) { coming.advance(height); });
      }
    }
    // Whole vectors, as long as a later row overwrites what is too much.
    float *pairs = rowOf(out, row), *end = pairs + static_cast<ptrdiff_t>(fields) * (fields - 1) / 2;
    for (int i = 1; i < fields; pairs += i++)
      copyRow(pairs, rowOf(square, i), pairs + roundUp(i, kLanes) <= end ? roundUp(i, kLanes) : i);
  }
}

void pairwiseDotGradient(const Call& call) {
  const auto& [out, in, gradient, addend] = call.operands<4>();
  float* scratch = call.scratch;
  const int fields = call.depth, dim = call.width, padded = roundUp(fields, kLanes), wide = roundUp(dim, kLanes);
  const ptrdiff_t area = static_cast<ptrdiff_t>(padded) * padded;
  const Matrix lower{scratch, padded}, square{scratch + area, padded}, packed{scratch + 2 * area, wide},
      sums{rowOf(packed, fields), wide};
  Vec lanes;
  EACH(j, kLanes) lanes[j] = j;
  __builtin_memset(lower.data, 0, sizeof(float) * area);
  for (int row = 0; row < call.rows; row++) {
    const float *pairs = rowOf(gradient, row), *end = pairs + static_cast<ptrdiff_t>(fields) * (fields - 1) / 2;
    for (int i = 1; i < fields; pairs += i++) {
      if (pairs + roundUp(i, kLanes) > end)
        copyRow(rowOf(lower, i), pairs, i);
      else
        for (Chunk<kLanes> at{0}; at.column < i; at.column += kLanes)
          at.store(rowOf(lower, i), lanes < static_cast<float>(i - at.column) ? at.load(pairs) : Vec{});
    }
    transpose(square, lower.data, padded, padded, padded, lower);
    const Output result{{rowOf(out, row), dim}, {rowOf(addend, row), dim}, {}, false};
    Matrix vectors{rowOf(in, row), dim};
    if (dim != wide) pack(packed, {vectors.data, dim, 1}, fields, dim), vectors = packed;
    const int passes = fields * divideUp(dim, kBlockColumns);
    NextRow comingIn(in, row, fields * dim, passes), comingOut(out, row, fields * dim, passes);
    for (int left = 0; left < dim; left += kBlockColumns) {
      const Block block{{square.data, padded, 1},
                        {vectors.data + left, wide},
                        fields,
                        {},
                        (dim == wide ? result : Output{sums, {}, {}, false}).from(0, left)};
      denseRows(block, 0, fields, (wide - left) / kLanes,
                [&](int height) { comingIn.advance(height), comingOut.advance(height); });
    }
    if (dim != wide) result.writeRows(sums, fields, dim);
  }
}

}  // namespace
}  // namespace recloom
