// Rearranges the factors of a matmul: transposed or packed blocks, maps of the values that are not zero, and bf16
// pairs.
#pragma once

#include "blocks.h"

namespace recloom {
namespace {

// Swaps the two off-diagonal squares of side `Side` wherever they occur, and then the smaller ones.
template <int Side = kLanes / 2, int... Lane>
INLINE void transposeSquare(Vec (&rows)[kLanes], std::integer_sequence<int, Lane...> lanes) {
  EACH(i, kLanes) {
    if (i & Side) continue;
    const Vec upper = rows[i], lower = rows[i + Side];
#if defined(__clang__)
    rows[i] = __builtin_shufflevector(upper, lower, (Lane & Side ? kLanes + Lane - Side : Lane)...);
    rows[i + Side] = __builtin_shufflevector(upper, lower, (Lane & Side ? kLanes + Lane : Lane + Side)...);
#else
    rows[i] = __builtin_shuffle(upper, lower, Words{(Lane & Side ? kLanes + Lane - Side : Lane)...});
    rows[i + Side] = __builtin_shuffle(upper, lower, Words{(Lane & Side ? kLanes + Lane : Lane + Side)...});
#endif
  }
  if constexpr (Side > 1) transposeSquare<Side / 2>(rows, lanes);
}

// to [columns, rows] = from [rows, columns]ᵀ + addend [columns, rows], which may be absent.
void transpose(Matrix to, const float* from, ptrdiff_t stride, int rows, int columns, Matrix addend = {}) {
  const bool inSquares = rows >= kLanes && columns >= kLanes;
  // A last square overlaps the one before it, unless that would add twice.
  const auto coveredBySquares = [&](int size) { return addend.data ? size / kLanes * kLanes : size; };
  const int wholeRows = inSquares ? coveredBySquares(rows) : 0,
            wholeColumns = inSquares ? coveredBySquares(columns) : 0;
  for (int top = 0; top < wholeRows; top += kLanes) {
    for (int left = 0; left < wholeColumns; left += kLanes) {
      const Chunk<kLanes> i{minOf(top, rows - kLanes)}, j{minOf(left, columns - kLanes)};
      Vec square[kLanes];
      EACH(n, kLanes) square[n] = j.load(from + (i.column + n) * stride);
      transposeSquare(square, std::make_integer_sequence<int, kLanes>{});
      if (addend.data) EACH(n, kLanes) square[n] += i.load(addend.data + (j.column + n) * addend.stride);
      EACH(n, kLanes) i.store(to.data + (j.column + n) * to.stride, square[n]);
    }
  }
  // What the squares left out, value by value.
  for (int j = wholeRows == rows ? wholeColumns : 0; j < columns; j++) {
    for (int i = j < wholeColumns ? wholeRows : 0; i < rows; i++) {
      to.data[j * to.stride + i] =
          addend.data ? from[i * stride + j] + addend.data[j * addend.stride + i] : from[i * stride + j];
    }
  }
}

// Copies from [depth, columns], and fills up each row's last vector with zeros.
void pack(Matrix to, Strided from, int depth, int columns) {
  for (int k = 0; columns % kLanes != 0 && k < depth; k++)
    Chunk<kLanes>{columns / kLanes * kLanes}.store(to.data + k * to.stride, Vec{});
  if (!from.isRowMajor()) return transpose(to, from.data, from.column, columns, depth);
  for (int k = 0; k < depth; k++) copyRow(to.data + k * to.stride, from.data + k * from.row, columns);
}

// The same, into panels of kBlockColumns.
void packPanels(float* to, ptrdiff_t panelStride, Strided from, int depth, int columns) {
  const int copied = from.isRowMajor() ? columns / kBlockColumns : 0;
  for (int k = 0; copied > 0 && k < depth; k++) {
    for (int panel = 0; panel < copied; panel++)
      copyRow(to + panel * panelStride + k * kBlockColumns, from.data + k * from.row + panel * kBlockColumns,
              kBlockColumns);
  }
  for (int panel = copied, left = panel * kBlockColumns; left < columns; panel++, left += kBlockColumns) {
    pack({to + panel * panelStride, minOf(kBlockColumns, roundUp(columns - left, kLanes))}, from.from(0, left), depth,
         minOf(kBlockColumns, columns - left));
  }
}

// A bit for each of the N values that is not zero.
template <int N>
INLINE uint64_t nonzeroBits(Chunk<N> at, const float* row) {
#if VECTOR_BYTES == 64 && defined(__AVX512F__)
  if constexpr (N == 16) return _mm512_cmp_ps_mask(at.load(row), at.zero(), _CMP_NEQ_UQ);
#endif
#if defined(__AVX__)
  if constexpr (N == 8) return _mm256_movemask_ps(_mm256_cmp_ps(at.load(row), at.zero(), _CMP_NEQ_UQ));
#endif
  uint64_t bits = 0;
  EACH(j, N) bits |= static_cast<uint64_t>(row[at.column + j] != 0) << j;
  return bits;
}

INLINE void mapNonzeroByRows(uint64_t* map, Strided a, int rows, int depth) {
  const int steps = divideUp(depth, kSparseDepth);
  for (int row = 0; row < rows; row++) {
    for (ptrdiff_t step = 0; step < steps; step++) {
      const float* values = a.from(row, step * kSparseDepth).data;
      uint64_t bits = 0;
      const auto addBits = [&](auto at) { bits |= nonzeroBits(at, values) << at.column; };
      if (depth >= (step + 1) * kSparseDepth) {
        EACH(v, kSparseDepth / kLanes) addBits(Chunk<kLanes>{v * kLanes});
      } else {
        forChunks(depth % kSparseDepth, addBits);
      }
      map[step * rows + row] = bits;
    }
  }
}

// For a transposed a, each lane collects the bits of one row, so a word is made in two halves.
INLINE void mapNonzeroByColumns(uint64_t* map, Strided a, int rows, int depth) {
  constexpr int kHalfBits = kSparseDepth / 2;
  for (int from = 0; from < depth; from += kHalfBits) {
    uint64_t* words = map + static_cast<ptrdiff_t>(from / kSparseDepth) * rows;
    const bool isHighHalf = from % kSparseDepth != 0;
    forChunks(rows, [&](auto at) {
      decltype(at.zero() != 0 ? 1u : 0u) bits{};
      for (int k = minOf(depth, from + kHalfBits) - 1; k >= from; k--)
        bits = bits + bits + (at.load(a.data + k * a.column) != 0 ? 1u : 0u);
      uint32_t halves[sizeof bits / sizeof(uint32_t)];
      __builtin_memcpy(halves, &bits, sizeof bits);
      uint64_t* word = words + at.column;
      for (const uint64_t half : halves) {
        *word = isHighHalf ? *word | half << kHalfBits : half;
        word++;
      }
    });
  }
}

// map [depth / kSparseDepth, rows] gets a bit for each value of a [rows, depth] that is not zero.
void mapNonzero(uint64_t* map, Strided a, int rows, int depth) {
  if (a.isRowMajor()) {
    mapNonzeroByRows(map, a, rows, depth);
  } else {
    mapNonzeroByColumns(map, a, rows, depth);
  }
}

#if HAS_BF16_PAIRS
// The values at [at, at + kLanes) of a row of `width`, rounded so that their high halves are their bf16 forms.
INLINE Words rounded(const float* row, int at, int width) {
  constexpr uint32_t kHalfOfLastBit = 0x8000;
  const __mmask16 within = (1 << minOf(kLanes, maxOf(0, width - at))) - 1;
  return reinterpret_cast<Words>(_mm512_maskz_loadu_ps(within, row + at)) + kHalfOfLastBit;
}

INLINE Vec paired(Words even, Words odd) { return reinterpret_cast<Vec>(even >> 16 | (odd & 0xffff0000)); }

// from [rows, width] -> to [rows / 2, width], in which each word holds the bf16 values of two rows. `to` may be `from`.
void pairRows(Matrix to, const float* from, ptrdiff_t stride, int rows, int width) {
  for (int k = 0; k < rows; k += 2) {
    const float* even = from + k * stride;
    for (Chunk<kLanes> at{0}; at.column < width; at.column += kLanes) {
      at.store(rowOf(to, k / 2),
               paired(rounded(even, at.column, width), rounded(even + stride, at.column, k + 1 < rows ? width : 0)));
    }
  }
}

// a [rows, depth] -> a copy [rows, depth / 2] in bf16 pairs, in the same orientation.
Strided pairDepths(float* to, Strided a, int rows, int depth) {
  const ptrdiff_t stride = roundUp(a.isRowMajor() ? divideUp(depth, 2) : rows, kLine) | kLine;
  if (!a.isRowMajor()) {
    pairRows({to, stride}, a.data, a.column, depth, rows);
    return {to, 1, stride};
  }
  const Words evens{0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
  for (int row = 0; row < rows; row++) {
    for (int k = 0; k < depth; k += 2 * kLanes) {
      const Words low = rounded(a.data + row * a.row, k, depth),
                  high = rounded(a.data + row * a.row, k + kLanes, depth);
      const auto pick = [&](Words lanes) {
        return Words(_mm512_permutex2var_epi32(__m512i(low), __m512i(lanes), __m512i(high)));
      };
      Chunk<kLanes>{k / 2}.store(to + row * stride, paired(pick(evens), pick(evens + 1)));
    }
  }
  return {to, stride, 1};
}
#endif

}  // namespace
}  // namespace recloom
