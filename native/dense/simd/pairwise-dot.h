// The dot product of every pair among an example's `depth` vectors of `width` values. The pairs are the lower triangle
// of vectors × vectorsᵀ, without the diagonal, row by row.
#pragma once

#include "packing.h"

namespace recloom {
namespace {

// Two squares [count, count] and two matrices [count, dim], each padded.
size_t pairwiseDotScratch(const Call& call) {
  const size_t count = roundUp(call.depth, kLine), dim = roundUp(call.width, kLine);
  return 2 * count * (count + dim);
}

// Brings the next example's row into the second-level cache, bit by bit over `steps` steps of work on this one.
struct RowPrefetcher {
  const float *next, *end;
  int floatsPerStep;

  RowPrefetcher(const Matrix& matrix, int row, int width, int steps)
      : next(rowOf(matrix, row + 1)), end(next + width), floatsPerStep(divideUp(width, maxOf(steps, 1))) {}

  INLINE void advance(int steps) {
    for (int left = floatsPerStep * steps; left > 0 && next < end; left -= kLine) {
      prefetchToSecondCache(next);
      next += kLine;
    }
  }
};

INLINE ptrdiff_t pairCount(int count) { return static_cast<ptrdiff_t>(count) * (count - 1) / 2; }

// in [count, dim] -> out [pairCount(count)]
void pairwiseDot(const Call& call) {
  const auto& [out, in] = call.operands<2>();
  const int count = call.depth, dim = call.width, paddedCount = roundUp(count, kLanes);
  const Matrix square{call.scratch, paddedCount};
  const Matrix transposed{call.scratch + static_cast<ptrdiff_t>(paddedCount) * count, paddedCount};
  for (int row = 0; row < call.rows; row++) {
    const Strided vectors{rowOf(in, row), dim, 1};
    RowPrefetcher nextIn(in, row, count * dim, count);
    pack(transposed, vectors.transposed(), dim, count);
    // A band of the square's rows needs only the columns up to its end.
    for (int top = 1; top < count; top += kLine) {
      const int end = minOf(count, top + kLine);
      for (int left = 0; left < end - 1; left += kBlockColumns) {
        const Block block{
            vectors, {transposed.data + left, paddedCount}, dim, {}, plainOutput({square.data + left, paddedCount})};
        denseRows(block, top, end, divideUp(end - 1 - left, kLanes), [&](int height) { nextIn.advance(height); });
      }
    }
    // Copies whole vectors wherever the following pairs will overwrite the excess.
    float* pairs = rowOf(out, row);
    const float* end = pairs + pairCount(count);
    for (int i = 1; i < count; i++) {
      copyRow(pairs, rowOf(square, i), pairs + roundUp(i, kLanes) <= end ? roundUp(i, kLanes) : i);
      pairs += i;
    }
  }
}

// Writes pairs [pairCount(count)] below the diagonal of `lower`, whose other values must be 0 and stay 0.
INLINE void unpackTriangle(Matrix lower, const float* pairs, int count) {
  Vec laneNumbers;
  EACH(j, kLanes) laneNumbers[j] = j;
  const float* end = pairs + pairCount(count);
  for (int i = 1; i < count; i++) {
    if (pairs + roundUp(i, kLanes) > end) {
      copyRow(rowOf(lower, i), pairs, i);
    } else {
      for (Chunk<kLanes> at{0}; at.column < i; at.column += kLanes)
        at.store(rowOf(lower, i), laneNumbers < static_cast<float>(i - at.column) ? at.load(pairs) : Vec{});
    }
    pairs += i;
  }
}

// in [count, dim], gradient [pairCount(count)] -> out [count, dim] = G × in + addend, where G is the symmetric square
// of the pairs' gradients.
void pairwiseDotGradient(const Call& call) {
  const auto& [out, in, gradient, addend] = call.operands<4>();
  const int count = call.depth, dim = call.width;
  const int paddedCount = roundUp(count, kLanes), paddedDim = roundUp(dim, kLanes);
  const bool needsPadding = dim != paddedDim;
  const ptrdiff_t area = static_cast<ptrdiff_t>(paddedCount) * paddedCount;
  const Matrix lower{call.scratch, paddedCount}, square{call.scratch + area, paddedCount};
  const Matrix packed{call.scratch + 2 * area, paddedDim}, sums{rowOf(packed, count), paddedDim};
  __builtin_memset(lower.data, 0, sizeof(float) * area);
  for (int row = 0; row < call.rows; row++) {
    unpackTriangle(lower, rowOf(gradient, row), count);
    transpose(square, lower.data, paddedCount, paddedCount, paddedCount, lower);
    const Output result{{rowOf(out, row), dim}, {rowOf(addend, row), dim}, {}, false};
    if (needsPadding) pack(packed, {rowOf(in, row), dim, 1}, count, dim);
    float* vectors = needsPadding ? packed.data : rowOf(in, row);
    const int steps = count * divideUp(dim, kBlockColumns);
    RowPrefetcher nextIn(in, row, count * dim, steps), nextOut(out, row, count * dim, steps);
    for (int left = 0; left < dim; left += kBlockColumns) {
      const Output target = (needsPadding ? plainOutput(sums) : result).from(0, left);
      const Block block{{square.data, paddedCount, 1}, {vectors + left, paddedDim}, count, {}, target};
      denseRows(block, 0, count, (paddedDim - left) / kLanes, [&](int height) {
        nextIn.advance(height);
        nextOut.advance(height);
      });
    }
    if (needsPadding) result.writeRows(sums, count, dim);
  }
}

}  // namespace
}  // namespace recloom
