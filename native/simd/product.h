// Matrix products: one register-blocked micro-kernel serves activations, gradients and interactions.
#pragma once

#include "vector.h"

namespace recloom {
namespace {

constexpr int kBlockRows = 6;
#if VECTOR_BYTES == 64 || defined(__aarch64__)
constexpr int kBlockVectors = 4;  // 32 registers
#else
constexpr int kBlockVectors = 2;  // 16 registers
#endif
constexpr int kBlockColumns = kBlockVectors * kLanes;
// Columns handled together: whole panels, and at least one block.
constexpr int kStrip = kBlockColumns > kPanel ? kBlockColumns : kPanel;
constexpr int kDepthBlock = 384;

// c = mask(relu(a b + addend)), with b in panels. A bias is an addend whose stride is 0.
struct Product {
  const float* a;
  ptrdiff_t aRow, aDepth;
  const float* b;
  ptrdiff_t bPanel;
  int depth;
  Matrix c, addend, mask;
  bool relu;
};

// NaN passes through ReLU, so that a diverged run shows in its loss.
template <class Value, class At>
INLINE void finish(const Product& p, ptrdiff_t row, At at, Value value) {
  if (p.addend.data) value += at.load(p.addend.data + row * p.addend.stride);
  if (p.relu) value = value < at.zero() ? at.zero() : value;
  if (p.mask.data) value = at.load(p.mask.data + row * p.mask.stride) > at.zero() ? value : at.zero();
  at.store(p.c.data + row * p.c.stride, value);
}

// Not inlined: a caller's loop would hoist constants into the registers that the sums need.
template <int Height, int Vectors>
__attribute__((noinline)) void block(const Product& p, int row, int column, int columns) {
  const float* a = p.a + row * p.aRow;
  const float* b = p.b + column / kPanel * p.bPanel + column % kPanel;
  const ptrdiff_t aRow = p.aRow, aDepth = p.aDepth, bPanel = p.bPanel;
  Vec sums[Height][Vectors] = {};
  for (int i = 0; i < Height; i++) __builtin_prefetch(p.c.data + (row + i) * p.c.stride + column, 1);
#pragma GCC unroll 4
  for (int k = p.depth; k > 0; k--, a += aDepth, b += kPanel) {
    Vec right[Vectors];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; v++) right[v] = Chunk<kLanes>{v * kLanes % kPanel}.load(b + v * kLanes / kPanel * bPanel);
#pragma GCC unroll 6
    for (int i = 0; i < Height; i++) {
      const float left = a[i * aRow];
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; v++) sums[i][v] += left * right[v];
    }
  }
  if (columns == Vectors * kLanes) {
    const Product local = p;  // Stores could alias the original, which would reload every field.
#pragma GCC unroll 6
    for (int i = 0; i < Height; i++) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; v++) finish(local, row + i, Chunk<kLanes>{column + v * kLanes}, sums[i][v]);
    }
    return;
  }
  float spilled[Height][Vectors * kLanes];
#pragma GCC unroll 6
  for (int i = 0; i < Height; i++) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; v++) Chunk<kLanes>{v * kLanes}.store(spilled[i], sums[i][v]);
  }
  for (int i = 0; i < Height; i++) {
    forChunks(columns, [&](auto at) { finish(p, row + i, decltype(at){column + at.column}, at.load(spilled[i])); });
  }
}

template <int Height, int Vectors>
void lastRows(const Product& p, int row, int rows, int column, int columns) {
  if (rows == Height) block<Height, Vectors>(p, row, column, columns);
  else if constexpr (Height > 1) lastRows<Height - 1, Vectors>(p, row, rows, column, columns);
}

// One block of columns, for rows [begin, end). `next` is fetched into the cache meanwhile.
template <int Vectors = kBlockVectors>
void columnBlock(const Product& p, int begin, int end, int column, int columns, const float* next = nullptr) {
  if constexpr (Vectors > 1) {
    if (columns <= (Vectors - 1) * kLanes) return columnBlock<Vectors - 1>(p, begin, end, column, columns, next);
  }
  int fetched = next ? 0 : p.depth;
  for (; begin + kBlockRows <= end; begin += kBlockRows) {
    for (int stop = least(fetched + 16, p.depth); fetched < stop; fetched++) __builtin_prefetch(next + fetched * kPanel, 0, 2);
    block<kBlockRows, Vectors>(p, begin, column, columns);
  }
  if (begin < end) lastRows<kBlockRows - 1, Vectors>(p, begin, end - begin, column, columns);
}

void multiply(const Product& p, int begin, int end, int columns) {
  for (int column = 0; column < columns; column += kBlockColumns) {
    const int ahead = column + kStrip;
    const float* next = ahead < columns ? p.b + ahead / kPanel * p.bPanel : nullptr;
    columnBlock(p, begin, end, column, least(kBlockColumns, columns - column), next);
  }
}

void packPanel(const float* source, ptrdiff_t columnStride, ptrdiff_t depthStride, int columns, int depth, float* panel) {
  if (columns < kPanel) __builtin_memset(panel, 0, sizeof(float) * kPanel * depth);
  if (columnStride == 1 && columns == kPanel) {
    for (int k = 0; k < depth; k++) copyRow(panel + k * kPanel, source + k * depthStride, kPanel);
    return;
  }
  for (int from = 0; from < depth; from += 64) {
    const int to = least(depth, from + 64);
    for (int j = 0; j < columns; j++) {
      for (int k = from; k < to; k++) panel[k * kPanel + j] = source[j * columnStride + k * depthStride];
    }
  }
}

void pack(const float* source, ptrdiff_t columnStride, ptrdiff_t depthStride, int columns, int depth, float* panels) {
  for (int column = 0; column < columns; column += kPanel) {
    packPanel(source + column * columnStride, columnStride, depthStride, least(kPanel, columns - column), depth,
              panels + static_cast<ptrdiff_t>(column) * depth);
  }
}

void product(const Call& call, int rows) {
  const auto& [out, in, packed, addend, mask] = call.operands;
  const int parts = call.depth > 0 ? (call.depth + kDepthBlock - 1) / kDepthBlock : 1;
  for (int part = 0, from = 0; part < parts; part++) {
    const int depth = (call.depth - from) / (parts - part);
    const bool last = part == parts - 1;
    const Product p{in.data + from, in.stride, 1, packed.data + from * kPanel, static_cast<ptrdiff_t>(call.depth) * kPanel, depth,
                    out, part == 0 ? addend : out, last ? mask : Matrix{}, last && call.relu};
    multiply(p, 0, rows, call.width);
    from += depth;
  }
}

// weights (+)= inᵀ gradient, and bias (+)= the column sums of gradient.
void weightGradient(const Call& call, int rows, bool first, float* scratch) {
  const auto& [weights, bias, in, gradient, unused] = call.operands;
  constexpr int kBand = 40 * kBlockRows;  // inputs whose tile stays in the second-level cache
  for (int begin = 0; begin == 0 || begin < call.depth; begin += kBand) {
    for (int column = 0; column < call.width; column += kStrip) {
      const int columns = least(kStrip, call.width - column);
      pack(gradient.data + column, 1, gradient.stride, columns, rows, scratch);
      const Matrix out{weights.data + column, weights.stride};
      const Product p{in.data, 1, in.stride, scratch, static_cast<ptrdiff_t>(rows) * kPanel, rows, out, first ? Matrix{} : out, {}, false};
      for (int j = 0; j < columns; j += kBlockColumns) {
        columnBlock(p, begin, least(call.depth, begin + kBand), j, least(kBlockColumns, columns - j));
      }
      if (begin > 0 || !bias.data) continue;
      forChunks(columns, [&](auto at) {
        const float* panel = scratch + at.column / kPanel * (p.bPanel - kPanel);
        auto sum = first ? at.zero() : at.load(bias.data + column);
        for (int row = 0; row < rows; row++) sum += at.load(panel + row * kPanel);
        at.store(bias.data + column, sum);
      });
    }
  }
}

// Every dot product among a row's `width` vectors of `depth` values: the strict lower triangle, by rows.
void dots(const Call& call, int rows, float* scratch) {
  const auto& [out, in, unused1, unused2, unused3] = call.operands;
  const int fields = call.width, dim = call.depth, padded = roundUp(fields, kPanel);
  float* square = scratch + static_cast<ptrdiff_t>(padded) * dim;
  for (int row = 0; row < rows; row++) {
    const float* vectors = rowOf(in, row);
    pack(vectors, dim, 1, fields, dim, scratch);
    const Product p{vectors, dim, 1, scratch, static_cast<ptrdiff_t>(dim) * kPanel, dim, {square, padded}, {}, {}, false};
    for (int column = 0; column < fields - 1; column += kBlockColumns) {
      columnBlock(p, column + 1, fields, column, least(kBlockColumns, padded - column));
    }
    float* pairs = rowOf(out, row);
    for (int i = 1; i < fields; pairs += i++) copyRow(pairs, square + i * padded, i);
  }
}

void dotsGradient(const Call& call, int rows, float* scratch) {
  const auto& [out, in, gradient, addend, unused] = call.operands;
  const int fields = call.width, dim = call.depth;
  float* square = scratch + static_cast<ptrdiff_t>(roundUp(dim, kPanel)) * fields;
  for (int row = 0; row < rows; row++) {
    const float* pairs = rowOf(gradient, row);
    for (int i = 0; i < fields; pairs += i++) {
      copyRow(square + i * fields, pairs, i);
      for (int j = 0; j < i; j++) square[j * fields + i] = pairs[j];
      square[i * fields + i] = 0;
    }
    pack(rowOf(in, row), 1, dim, dim, fields, scratch);
    multiply({square, fields, 1, scratch, static_cast<ptrdiff_t>(fields) * kPanel, fields, {rowOf(out, row), dim}, {rowOf(addend, row), dim}, {}, false},
             0, fields, dim);
  }
}

}  // namespace
}  // namespace recloom
