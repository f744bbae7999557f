// The columns of a tile that are not zero in every row. ReLU leaves many inactive, and a matmul can leave those out.
#pragma once

#include "packing.h"

namespace recloom {
namespace {

typedef int32_t Ints __attribute__((vector_size(VECTOR_BYTES)));

// Hands out scratch memory, in whole cache lines.
struct ScratchArena {
  // The most that takeRows adds to a row.
  static constexpr size_t kMaxRowPadding = 3 * kLine;

  float* next;

  template <class T = float>
  T* take(size_t words) {
    T* taken = reinterpret_cast<T*>(next);
    next += (words + kLine - 1) / kLine * kLine;
    return taken;
  }

  // Each row has a spare vector, and takes an odd number of lines so that the rows spread over all cache sets.
  Matrix takeRows(int rows, int columns) {
    const ptrdiff_t stride = roundUp(columns + kLanes, kLine) | kLine;
    return {take(rows * stride), stride};
  }
};

// result[j] = values[order[j]]
INLINE Vec permuted(Vec values, Ints order) {
#if VECTOR_BYTES == 64 && defined(__AVX512F__)
  return _mm512_maskz_permutexvar_ps(0xffff, __m512i(order), values);
#elif VECTOR_BYTES == 32 && defined(__AVX2__)
  return _mm256_permutevar8x32_ps(values, __m256i(order));
#else
  Vec result;
  EACH(j, kLanes) result[j] = values[order[j] & (kLanes - 1)];
  return result;
#endif
}

// For each column of values [rows, width], about how many are not zero: the last row may count up to four times.
// `counts` is padded to whole vectors, and is returned.
INLINE float* countNonzeros(Matrix values, int width, int rows, float* counts) {
  constexpr int kRowsPerStore = 4;
  __builtin_memset(counts, 0, sizeof(float) * roundUp(width, kLanes));
  for (int top = 0; top < rows; top += kRowsPerStore) {
    const float* group[kRowsPerStore];
    EACH(i, kRowsPerStore) group[i] = rowOf(values, minOf(top + i, rows - 1));
    forChunks(width, [&](auto at) {
      auto count = at.load(counts);
      EACH(i, kRowsPerStore) count += at.load(group[i]) != at.zero() ? at.zero() + 1 : at.zero();
      at.store(counts, count);
    });
  }
  return counts;
}

// `count` of `width` columns, in order.
class ActiveColumns {
 public:
  static size_t scratchWords(int width) { return 4 * (static_cast<size_t>(width) + 2 * kLine); }

  // All of them, none known to be zero.
  ActiveColumns(int width, int rows) : width(width), count(width), nonzeros(static_cast<double>(width) * rows) {}

  // Those of values [rows, width] that are not zero in every row; or all, if too few are inactive to be worth the copy.
  ActiveColumns(Matrix values, int width, int rows, ScratchArena& arena) : width(width), count(0), nonzeros(0) {
    const int padded = roundUp(width, kLanes);
    const float* counts = countNonzeros(values, width, rows, arena.take(padded));
    ranks_ = arena.take<int32_t>(padded);
    sourceLanes_ = arena.take<int32_t>(padded + 1);
    starts_ = arena.take<int32_t>(padded / kLanes + 1);
    for (int left = 0; left < padded; left += kLanes) {
      const int start = count;
      starts_[left / kLanes] = start;
      EACH(j, kLanes) sourceLanes_[left + j] = 0;
      for (int j = 0; j < kLanes; j++) {
        const bool isActive = counts[left + j] > 0;
        sourceLanes_[left + count - start] = j;
        ranks_[left + j] = isActive ? count - start : -1;
        count += isActive;
        nonzeros += counts[left + j];
      }
    }
    starts_[padded / kLanes] = count;
    if (count > kMaxActiveShare * width) count = width;
  }

  bool areAll() const { return count == width; }
  bool has(int column) const { return areAll() || ranks_[column] >= 0; }
  // The width of a compact copy, which is filled up to whole vectors with zeros.
  int padded() const { return areAll() ? width : roundUp(count, kLanes); }

  // A compact copy [rows.padded(), padded()] of from [rows.width, width]; or `from` itself, if nothing is left out.
  Matrix gather(Matrix from, const ActiveColumns& rows, ScratchArena& arena) const {
    if (areAll() && rows.areAll()) return from;
    const Matrix compact = arena.takeRows(rows.padded(), count);
    float* to = compact.data;
    for (int row = 0; row < rows.width; row++) {
      if (!rows.has(row)) continue;
      gatherRow(to, rowOf(from, row));
      to += compact.stride;
    }
    __builtin_memset(to, 0, sizeof(float) * (rows.padded() - rows.count) * compact.stride);
    return compact;
  }

  // Writes a row of `out` from the compact sums [count] of the active columns. The other columns' sums are 0.
  void scatter(const Output& shared, int row, const float* sums) const {
    const Output out = shared;
    if (areAll()) return out.from(row, 0).writeRows({const_cast<float*>(sums), 0}, 1, width);
    // Stores could alias the members, which would then be loaded again for each vector.
    const int32_t* starts = starts_;
    const Ints* ranks = reinterpret_cast<const Ints*>(ranks_);
    const int whole = width / kLanes, left = whole * kLanes;
    for (int v = 0; v < whole; v++) {
      Vec sum[]{ranks[v] >= 0 ? permuted(Chunk<kLanes>{starts[v]}.load(sums), ranks[v]) : Vec{}};
      out.write(row, Chunk<kLanes>{v * kLanes}, sum);
    }
    for (int j = left; j < width; j++) {
      float sum[]{ranks_[j] >= 0 ? sums[starts_[left / kLanes] + ranks_[j]] : 0};
      out.write(row, Chunk<1>{j}, sum);
    }
  }

  int width, count;
  // About how many values are not zero.
  double nonzeros;

 private:
  static constexpr double kMaxActiveShare = 0.85;

  void gatherRow(float* to, const float* from) const {
    if (areAll()) return copyRow(to, from, width);
    const int32_t *starts = starts_, *sourceLanes = sourceLanes_;
    const int whole = width / kLanes;
    for (int v = 0; v < whole; v++) {
      Chunk<kLanes>{starts[v]}.store(
          to, permuted(kWhole.load(from + v * kLanes), reinterpret_cast<const Ints*>(sourceLanes)[v]));
    }
    for (int j = starts[whole]; j < count; j++)
      to[j] = from[whole * kLanes + sourceLanes[whole * kLanes + j - starts[whole]]];
    Chunk<kLanes>{count}.store(to, Vec{});
  }

  // [vectors + 1]: for each vector of columns, how many active ones come before it.
  int32_t* starts_ = nullptr;
  // [vectors, kLanes]: for each vector, the lanes of its active columns, in order.
  int32_t* sourceLanes_ = nullptr;
  // [vectors, kLanes]: for each column, its place among its vector's active ones, or -1.
  int32_t* ranks_ = nullptr;
};

}  // namespace
}  // namespace recloom
