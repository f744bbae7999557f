// The forms that a product brings its factors into: blocks side by side, maps of what is not zero, and bf16 pairs.
#pragma once

#include "blocks.h"

namespace recloom {
namespace {

typedef uint32_t Words __attribute__((vector_size(VECTOR_BYTES)));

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

// to = fromᵀ + addend, where `from` has `rows` rows of `columns`.
void transpose(Matrix to, const float* from, ptrdiff_t stride, int rows, int columns, Matrix addend = {}) {
  const bool inSquares = rows >= kLanes && columns >= kLanes;
  // A last square overlaps the one before it, unless that would add twice.
  const int wholeRows = !inSquares ? 0 : addend.data ? rows / kLanes * kLanes : rows;
  const int wholeColumns = !inSquares ? 0 : addend.data ? columns / kLanes * kLanes : columns;
  for (int top = 0; top < wholeRows; top += kLanes) {
    for (int left = 0; left < wholeColumns; left += kLanes) {
      const Chunk<kLanes> i{least(top, rows - kLanes)}, j{least(left, columns - kLanes)};
      Vec square[kLanes];
      EACH(n, kLanes) square[n] = j.load(from + (i.column + n) * stride);
      transposeSquare(square, std::make_integer_sequence<int, kLanes>{});
      if (addend.data) EACH(n, kLanes) square[n] += i.load(addend.data + (j.column + n) * addend.stride);
      EACH(n, kLanes) i.store(to.data + (j.column + n) * to.stride, square[n]);
    }
  }
  for (int j = wholeRows == rows ? wholeColumns : 0; j < columns; j++) {
    for (int i = j < wholeColumns ? wholeRows : 0; i < rows; i++) {
      to.data[j * to.stride + i] =
          addend.data ? from[i * stride + j] + addend.data[j * addend.stride + i] : from[i * stride + j];
    }
  }
}

// Copies `depth` rows of `columns`, and fills up each one's last vector with zeros.
void pack(Matrix to, Strided from, int depth, int columns) {
  for (int k = 0; columns % kLanes != 0 && k < depth; k++)
    Chunk<kLanes>{columns / kLanes * kLanes}.store(to.data + k * to.stride, Vec{});
  if (from.column != 1) return transpose(to, from.data, from.column, columns, depth);
  for (int k = 0; k < depth; k++) copyRow(to.data + k * to.stride, from.data + k * from.row, columns);
}

// The same, into panels of kBlockColumns.
void packPanels(float* to, ptrdiff_t panelStride, Strided from, int depth, int columns) {
  const int copied = from.column == 1 ? columns / kBlockColumns : 0;
  for (int k = 0; copied > 0 && k < depth; k++) {
    for (int panel = 0; panel < copied; panel++)
      copyRow(to + panel * panelStride + k * kBlockColumns, from.data + k * from.row + panel * kBlockColumns,
              kBlockColumns);
  }
  for (int panel = copied, left = panel * kBlockColumns; left < columns; panel++, left += kBlockColumns) {
    pack({to + panel * panelStride, least(kBlockColumns, roundUp(columns - left, kLanes))}, from.from(0, left), depth,
         least(kBlockColumns, columns - left));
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

// Writes a word for each row and each kSparseDepth of the depth, as [depth][row].
void mapNonzero(uint64_t* map, Strided a, int rows, int depth) {
  const int parts = divideUp(depth, kSparseDepth);
  if (a.column == 1) {
    for (int row = 0; row < rows; row++) {
      for (ptrdiff_t part = 0; part < parts; part++) {
        const float* values = a.from(row, part * kSparseDepth).data;
        uint64_t bits = 0;
        const auto note = [&](auto at) { bits |= nonzeroBits(at, values) << at.column; };
        if (depth >= (part + 1) * kSparseDepth)
          EACH(v, kSparseDepth / kLanes) note(Chunk<kLanes>{v * kLanes});
        else
          forChunks(depth % kSparseDepth, note);
        map[part * rows + row] = bits;
      }
    }
  }
  for (int from = 0; a.column != 1 && from < depth; from += 32) {
    uint64_t* words = map + static_cast<ptrdiff_t>(from / kSparseDepth) * rows;
    forChunks(rows, [&](auto at) {
      decltype(at.zero() != 0 ? 1u : 0u) bits{};
      for (int k = least(depth, from + 32) - 1; k >= from; k--)
        bits = bits + bits + (at.load(a.data + k * a.column) != 0 ? 1u : 0u);
      uint32_t halves[sizeof bits / 4];
      __builtin_memcpy(halves, &bits, sizeof bits);
      uint64_t* word = words + at.column;
      for (const uint64_t half : halves) *word = from % kSparseDepth ? *word | half << 32 : half, word++;
    });
  }
}

#if HAS_BF16_PAIRS
// The values at [at, at + kLanes) of a row of `width`, rounded so that their high halves are their bf16 forms.
INLINE Words rounded(const float* row, int at, int width) {
  const __mmask16 within = width - at >= kLanes ? 0xffff : width > at ? (1 << (width - at)) - 1 : 0;
  return reinterpret_cast<Words>(_mm512_maskz_loadu_ps(within, row + at)) + 0x8000;
}

INLINE Vec paired(Words even, Words odd) { return reinterpret_cast<Vec>(even >> 16 | (odd & 0xffff0000)); }

// Makes one row of words from every two rows. `to` may be `from`.
void pairRows(Matrix to, const float* from, ptrdiff_t stride, int rows, int width) {
  for (int k = 0; k < rows; k += 2, from += 2 * stride) {
    for (Chunk<kLanes> at{0}; at.column < width; at.column += kLanes) {
      at.store(rowOf(to, k / 2),
               paired(rounded(from, at.column, width), rounded(from + stride, at.column, k + 1 < rows ? width : 0)));
    }
  }
}

// A copy of half the depth, in the same orientation.
Strided pairDepths(float* to, Strided a, int rows, int depth) {
  const ptrdiff_t stride = roundUp(a.column == 1 ? divideUp(depth, 2) : rows, kLine) | kLine;
  if (a.column != 1) return pairRows({to, stride}, a.data, a.column, depth, rows), Strided{to, 1, stride};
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
