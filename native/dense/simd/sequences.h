// Kernels that read or write all the positions of an example's sequence. Shapes are for one example, whose sequence has
// `length` positions. Each op's reference, in src/graph/ops/sequence/, is the specification.
#pragma once

#include "elementwise.h"

namespace recloom {
namespace {

// Calls `body` with each example's row in the tile, the row of its first position, and its length.
template <class Body>
INLINE void forSequences(const Call& call, Body body) {
  for (int row = 0; row < call.rows; row++)
    body(row, call.offsets[row] - call.offsets[0], call.offsets[row + 1] - call.offsets[row]);
}

INLINE void clearRow(float* row, int width) {
  forChunks(width, [&](auto at) { at.store(row, at.zero()); });
}

// in [width] -> out [length, width], divided by the length if `IsMean`.
template <bool IsMean>
INLINE void broadcastOverPositions(const Call& call) {
  const Matrix out = call.matrices[0], in = call.matrices[1], addend = call.matrices[2];
  const int width = call.width;
  forSequences(call, [&](int row, int first, int length) {
    const float* value = rowOf(in, row);
    const float scale = IsMean ? 1.0f / maxOf(length, 1) : 1;
    for (int position = first; position < first + length; position++) {
      float* to = rowOf(out, position);
      const float* plus = rowOf(addend, position);
      forChunks(width, [&](auto at) { storePlus(at, to, plus, at.load(value) * scale); });
    }
  });
}

// in [length, width] -> out [width]
template <bool IsMean>
INLINE void sumOverPositions(const Call& call) {
  const Matrix out = call.matrices[0], in = call.matrices[1], addend = call.matrices[2];
  forSequences(call, [&](int row, int first, int length) {
    const float divisor = IsMean ? maxOf(length, 1) : 1;
    forChunks(call.width, [&](auto at) {
      auto total = at.zero();
      for (int position = first; position < first + length; position++)
        total += at.load(in.data + position * in.stride);
      storePlus(at, rowOf(out, row), rowOf(addend, row), total / divisor);
    });
  });
}

void sequenceBroadcast(const Call& call) { broadcastOverPositions<false>(call); }
void sequenceSum(const Call& call) { sumOverPositions<false>(call); }
void sequenceMean(const Call& call) { sumOverPositions<true>(call); }
void sequenceMeanGradient(const Call& call) { broadcastOverPositions<true>(call); }

// in [length, width] -> out [width]
void sequenceLast(const Call& call) {
  const Matrix out = call.matrices[0], in = call.matrices[1];
  forSequences(call, [&](int row, int first, int length) {
    if (length == 0) return clearRow(rowOf(out, row), call.width);
    copyRow(rowOf(out, row), rowOf(in, first + length - 1), call.width);
  });
}

// gradient [width] -> out [length, width]
void sequenceLastGradient(const Call& call) {
  const Matrix out = call.matrices[0], gradient = call.matrices[1];
  forSequences(call, [&](int row, int first, int length) {
    for (int position = first; position < first + length - 1; position++) clearRow(rowOf(out, position), call.width);
    if (length > 0) copyRow(rowOf(out, first + length - 1), rowOf(gradient, row), call.width);
  });
}

// in [length, width], value [width] -> out [length + 1, width]. In `out`, each earlier example has one more row too.
void sequenceAppend(const Call& call) {
  const Matrix out = call.matrices[0], in = call.matrices[1], value = call.matrices[2];
  forSequences(call, [&](int row, int first, int length) {
    for (int position = first; position < first + length; position++)
      copyRow(rowOf(out, position + row), rowOf(in, position), call.width);
    copyRow(rowOf(out, first + length + row), rowOf(value, row), call.width);
  });
}

// gradient [length + 1, width] -> out [length, width]
void sequenceAppendGradient(const Call& call) {
  const Matrix out = call.matrices[0], gradient = call.matrices[1];
  forSequences(call, [&](int row, int first, int length) {
    for (int position = first; position < first + length; position++)
      copyRow(rowOf(out, position), rowOf(gradient, position + row), call.width);
  });
}

// in [length, width] -> out [length, width]
void sequenceSoftmax(const Call& call) {
  const Matrix out = call.matrices[0], in = call.matrices[1];
  forSequences(call, [&](int, int first, int length) {
    for (int column = 0; column < call.width; column++) {
      const float* scores = rowOf(in, first) + column;
      float* weights = rowOf(out, first) + column;
      float largest = -__builtin_inff(), total = 0;
      for (int i = 0; i < length; i++) largest = scores[i * in.stride] > largest ? scores[i * in.stride] : largest;
      for (int i = 0; i < length; i++) weights[i * out.stride] = fastExp(scores[i * in.stride] - largest);
      for (int i = 0; i < length; i++) total += weights[i * out.stride];
      for (int i = 0; i < length; i++) weights[i * out.stride] /= total;
    }
  });
}

// result [length, width], gradient [length, width] -> out [length, width]
void sequenceSoftmaxGradient(const Call& call) {
  const Matrix out = call.matrices[0], result = call.matrices[1], gradient = call.matrices[2];
  forSequences(call, [&](int, int first, int length) {
    forChunks(call.width, [&](auto at) {
      auto mean = at.zero();
      for (int i = first; i < first + length; i++) mean += at.load(rowOf(result, i)) * at.load(rowOf(gradient, i));
      for (int i = first; i < first + length; i++)
        at.store(rowOf(out, i), at.load(rowOf(result, i)) * (at.load(rowOf(gradient, i)) - mean));
    });
  });
}

// table [depth, width] -> out [length, width], of which the last position takes row 0.
void positionEmbeddings(const Call& call) {
  const Matrix out = call.matrices[0], table = call.matrices[1];
  const int width = call.width;
  forSequences(call, [&](int row, int first, int length) {
    for (ptrdiff_t back = 0; back < minOf(length, call.depth); back++)
      copyRow(rowOf(out, first + length - 1 - back), rowOf(table, row) + back * width, width);
  });
}

// gradient [length, width] -> out [depth, width]
void positionEmbeddingsGradient(const Call& call) {
  const Matrix out = call.matrices[0], gradient = call.matrices[1];
  const int width = call.width;
  forSequences(call, [&](int row, int first, int length) {
    const int used = minOf(length, call.depth);
    for (ptrdiff_t back = 0; back < used; back++)
      copyRow(rowOf(out, row) + back * width, rowOf(gradient, first + length - 1 - back), width);
    clearRow(rowOf(out, row) + used * width, (call.depth - used) * width);
  });
}

// key [1] -> out [length, width], with a position's key in each of its columns.
void positionKeys(const Call& call) {
  const Matrix out = call.matrices[0], key = call.matrices[1];
  forSequences(call, [&](int row, int first, int length) {
    const uint32_t stream = mix32(static_cast<int32_t>(*rowOf(key, row)));
    for (int i = 0; i < length; i++) {
      const float drawn = static_cast<int>(mix32(stream + i * kGolden) >> 8);
      for (int column = 0; column < call.width; column++) rowOf(out, first + i)[column] = drawn;
    }
  });
}

}  // namespace
}  // namespace recloom
