// The innermost loops of matrix products. Every sum starts at 0 and takes its terms in order of depth, so
// neither the shape of a block nor the skipping of zeros changes a bit.
#pragma once

#include "vector.h"

namespace recloom {
namespace {

#if VECTOR_BYTES == 64 || defined(__aarch64__)
constexpr int kBlockVectors = 4;  // 32 registers
#else
constexpr int kBlockVectors = 2;  // 16 registers
#endif
constexpr int kBlockColumns = kBlockVectors * kLanes;
constexpr int kSparseVectors = 12;
constexpr int kSparseDepth = 64;

// A matrix or its transpose: one of the strides is 1.
struct Strided {
  const float* data;
  ptrdiff_t row, column;
  Strided from(ptrdiff_t i, ptrdiff_t j) const { return {data + i * row + j * column, row, column}; }
  Strided transposed() const { return {data, column, row}; }
};

// c = mask(relu(sums + addend)). A bias is an addend whose stride is 0.
struct Output {
  Matrix c, addend, mask;
  bool relu;

  Output from(ptrdiff_t i, ptrdiff_t j) const {
    const auto moved = [=](Matrix m) { return Matrix{m.data ? m.data + i * m.stride + j : nullptr, m.stride}; };
    return {moved(c), moved(addend), moved(mask), relu};
  }

  // NaN passes through ReLU, so that a diverged run shows in its loss.
  template <int Count, int N, class Value>
  INLINE void write(ptrdiff_t row, Chunk<N> at, Value (&sums)[Count]) const {
    if (const float* plus = rowOf(addend, row)) EACH(v, Count) sums[v] += at.load(plus + v * N);
    if (relu) EACH(v, Count) sums[v] = sums[v] < at.zero() ? at.zero() : sums[v];
    if (const float* gate = rowOf(mask, row))
      EACH(v, Count) sums[v] = at.load(gate + v * N) > at.zero() ? sums[v] : at.zero();
    float* to = c.data + row * c.stride;
    EACH(v, Count) at.store(to + v * N, sums[v]);
  }

  // For sums that do not fill whole vectors.
  void writeRows(Matrix sums, int rows, int columns) const {
    const Output local = *this;
    for (int row = 0; row < rows; row++) {
      forChunks(columns, [&](auto at) {
        decltype(at.zero()) sum[]{at.load(sums.data + row * sums.stride)};
        local.write(row, at, sum);
      });
    }
  }
};

// out = earlier + a b, in whole vectors. Several panels of kBlockColumns may lie `panelStride` apart in b.
struct Block {
  Strided a;
  Matrix b;
  int depth;
  Matrix earlier;
  Output out;
  int panels = 1;
  ptrdiff_t panelStride = 0;
};

constexpr Chunk<kLanes> kWhole{0};

template <int Vectors>
INLINE void begin(const Block& block, ptrdiff_t row, Chunk<kLanes> at, Vec (&sums)[Vectors]) {
  if (const float* earlier = rowOf(block.earlier, row))
    EACH(v, Vectors) sums[v] = at.load(earlier + v * kLanes);
  else
    EACH(v, Vectors) sums[v] = Vec{};
}

// With `Pairs`, each word of a and b holds two bf16 values.
template <bool Pairs>
INLINE void addProduct(Vec& sum, float left, Vec right) {
#if HAS_BF16_PAIRS
  if constexpr (Pairs) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(_mm512_set1_ps(left)), "v"(right));
    return;
  }
#endif
  sum += left * right;
}

// Not inlined: a caller's loop would hoist constants into the registers that the sums need.
template <int Height, int Vectors, bool Pairs>
__attribute__((noinline)) void denseBlock(const Block& block, ptrdiff_t row, int panel, ptrdiff_t ahead) {
  const ptrdiff_t aRow = block.a.row, aDepth = block.a.column, bDepth = block.b.stride;
  const float *a = block.a.data + row * aRow, *b = block.b.data + panel * block.panelStride;
  const Chunk<kLanes> at{panel * kBlockColumns};
  Vec sums[Height][Vectors];
  EACH(i, Height) begin(block, row + i, at, sums[i]);
  EACH(i, Height)
  for (int j = 0; j < Vectors * kLanes; j += kLine)
    __builtin_prefetch(block.out.c.data + (row + i) * block.out.c.stride + at.column + j, 1);
  const auto addTerms = [&]() __attribute__((always_inline)) {
    Vec right[Vectors];
    EACH(v, Vectors) right[v] = kWhole.load(b + v * kLanes);
    EACH(i, Height) EACH(v, Vectors) addProduct<Pairs>(sums[i][v], a[i * aRow], right[v]);
    a += aDepth, b += bDepth;
  };
  for (int k = block.depth / 4; k > 0; k--) {
    __builtin_prefetch(a + ahead, 0, 2);
    EACH(turn, 4) addTerms();
  }
#pragma GCC unroll 1
  for (int k = block.depth % 4; k > 0; k--) addTerms();
  const Output out = block.out;  // Stores could alias the original, which would reload every field.
  EACH(i, Height) out.write(row + i, at, sums[i]);
}

// A few rows of a stay in the first-level cache while they meet every panel. Each panel fetches a part of the next
// rows.
template <int Height, int Vectors, bool Pairs>
void denseBlocks(const Block& block, ptrdiff_t row) {
  const Strided a = block.a;
  for (int i = block.panels; a.column == 1 && i < Height; i++) {
    for (int k = 0; k < block.depth; k += kLine) __builtin_prefetch(a.data + (row + Height + i) * a.row + k, 0, 2);
  }
  for (int panel = 0; panel < block.panels; panel++) {
    denseBlock<Height, Vectors, Pairs>(block, row, panel,
                                       a.column == 1 ? (Height + panel) * a.row : kLine + panel % 4 * a.column);
  }
}

// Rows [row, end) of panels of `vectors` vectors. `between` runs before each block of rows.
template <bool Pairs = false, int Vectors = kBlockVectors, class Between>
void denseRows(const Block& block, int row, int end, int vectors, Between between) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return denseRows<Pairs, Vectors - 1>(block, row, end, vectors, between);
  }
  constexpr int kHeight = Vectors == kBlockVectors ? 6 : 8;
  // Two rows alone have too few sums to keep the multipliers busy, so eight rows go as four and four.
  for (; row + kHeight <= end && (kHeight == 8 || row + 8 != end); row += kHeight)
    between(kHeight), denseBlocks<kHeight, Vectors, Pairs>(block, row);
  for (; row + 4 <= end; row += 4) denseBlocks<4, Vectors, Pairs>(block, row);
  if (row + 2 <= end) denseBlocks<2, Vectors, Pairs>(block, row), row += 2;
  if (row < end) denseBlocks<1, Vectors, Pairs>(block, row);
}

// Takes only the terms that each row's word of `nonzero` names. It loads a vector of b for every product, so b
// has to be in the first-level cache.
template <int Vectors = kSparseVectors, class Between>
__attribute__((noinline)) void sparseRows(const Block& shared, const uint64_t* nonzero, int rows, int vectors,
                                          Between between) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return sparseRows<Vectors - 1>(shared, nonzero, rows, vectors, between);
  }
  const Block block = shared;
  for (int row = 0; row < rows; row++) {
    between(1);
    const float* a = block.a.data + row * block.a.row;
    const float* ahead = block.a.column == 1 ? a + 4 * block.a.row : a + kLine + row % kLine * 4 * block.a.column;
    EACH(line, 4) __builtin_prefetch(ahead + line * (block.a.column == 1 ? kLine : block.a.column));
    if (block.out.mask.data) prefetch(rowOf(block.out.mask, row + 1), 4 * Vectors * kLanes);
    Vec sums[Vectors];
    begin(block, row, kWhole, sums);
    for (uint64_t left = nonzero[row]; left != 0; left &= left - 1) {
      const ptrdiff_t k = __builtin_ctzll(left);
      const float* b = block.b.data + k * block.b.stride;
      asm("" : "+r"(b));  // An address with an index would cost each product below a second instruction slot.
      EACH(v, Vectors) sums[v] += a[k * block.a.column] * kWhole.load(b + v * kLanes);
    }
    block.out.write(row, kWhole, sums);
  }
}

}  // namespace
}  // namespace recloom
