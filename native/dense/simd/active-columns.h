// The units of a layer that a tile uses. ReLU leaves many at zero in every row, and a product need not visit those.
#pragma once

#include "packing.h"

namespace recloom {
namespace {

typedef int32_t Ints __attribute__((vector_size(VECTOR_BYTES)));

// Hands out scratch memory, in whole cache lines.
struct Room {
  float* next;

  template <class T = float>
  T* take(size_t words) {
    T* taken = reinterpret_cast<T*>(next);
    next += (words + kLine - 1) / kLine * kLine;
    return taken;
  }
  // An odd number of lines to a row, with a vector to spare.
  Matrix takeRows(int rows, int columns) {
    const ptrdiff_t stride = roundUp(columns + kLanes, kLine) | kLine;
    return {take(rows * stride), stride};
  }
};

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

// Some of `width` columns, in order.
class Units {
 public:
  static size_t roomWords(int width) { return 4 * (static_cast<size_t>(width) + 2 * kLine); }

  // All of them, none known to be zero.
  Units(int width, int rows) : width(width), count(width), nonzeros(static_cast<double>(width) * rows) {}

  // Those that are not zero in every row, unless that would leave out too few to repay the copying.
  Units(Matrix values, int width, int rows, Room& room) : width(width), count(0), nonzeros(0) {
    const int padded = roundUp(width, kLanes);
    float* tallies = room.take(padded);
    __builtin_memset(tallies, 0, sizeof(float) * padded);
    for (int top = 0; top < rows; top += 4) {
      const float* four[4];
      EACH(i, 4) four[i] = rowOf(values, least(top + i, rows - 1));
      forChunks(width, [&](auto at) {
        auto tally = at.load(tallies);
        EACH(i, 4) tally += at.load(four[i]) != at.zero() ? at.zero() + 1 : at.zero();
        at.store(tallies, tally);
      });
    }
    ranks_ = room.take<int32_t>(padded), picks_ = room.take<int32_t>(padded + 1),
    starts_ = room.take<int32_t>(padded / kLanes + 1);
    for (int left = 0; left < padded; left += kLanes) {
      const int start = starts_[left / kLanes] = count;
      EACH(j, kLanes) picks_[left + j] = 0;
      for (int j = 0; j < kLanes; j++) {
        const bool isUsed = tallies[left + j] > 0;
        picks_[left + count - start] = j;
        ranks_[left + j] = isUsed ? count - start : -1;
        count += isUsed;
        nonzeros += tallies[left + j];
      }
    }
    starts_[padded / kLanes] = count;
    if (count > kMostKept * width) count = width;
  }

  bool areAll() const { return count == width; }
  bool has(int column) const { return areAll() || ranks_[column] >= 0; }
  // In whole vectors, where the copy is ours to fill up with zeros.
  int padded() const { return areAll() ? width : roundUp(count, kLanes); }

  // The chosen columns of the rows that `rows` chooses.
  Matrix pick(Matrix from, const Units& rows, Room& room) const {
    if (areAll() && rows.areAll()) return from;
    const Matrix picked = room.takeRows(rows.padded(), count);
    float* to = picked.data;
    for (int row = 0; row < rows.width; row++) {
      if (rows.has(row)) pickRow(to, rowOf(from, row)), to += picked.stride;
    }
    __builtin_memset(to, 0, sizeof(float) * (rows.padded() - rows.count) * picked.stride);
    return picked;
  }

  // Writes a row of `out` from the sums of the chosen columns; the others' are 0.
  void spread(const Output& shared, int row, const float* sums) const {
    const Output out = shared;
    if (areAll()) return out.from(row, 0).writeRows({const_cast<float*>(sums), 0}, 1, width);
    int left = 0;
    for (; left + kLanes <= width; left += kLanes) {
      const Ints ranks = *reinterpret_cast<const Ints*>(ranks_ + left);
      Vec sum[]{ranks >= 0 ? permuted(Chunk<kLanes>{starts_[left / kLanes]}.load(sums), ranks) : Vec{}};
      out.write(row, Chunk<kLanes>{left}, sum);
    }
    for (int j = left; j < width; j++) {
      float sum[]{ranks_[j] >= 0 ? sums[starts_[left / kLanes] + ranks_[j]] : 0};
      out.write(row, Chunk<1>{j}, sum);
    }
  }

  int width, count;
  double nonzeros;

 private:
  static constexpr double kMostKept = 0.85;

  void pickRow(float* to, const float* from) const {
    if (areAll()) return copyRow(to, from, width);
    const int32_t *starts = starts_, *picks = picks_;
    const int whole = width / kLanes;
    for (int v = 0; v < whole; v++) {
      Chunk<kLanes>{starts[v]}.store(to,
                                     permuted(kWhole.load(from + v * kLanes), reinterpret_cast<const Ints*>(picks)[v]));
    }
    for (int j = starts[whole]; j < count; j++)
      to[j] = from[whole * kLanes + picks[whole * kLanes + j - starts[whole]]];
    Chunk<kLanes>{count}.store(to, Vec{});
  }

  // For each vector of columns: how many chosen ones come before it, the lanes of its own, and each lane's rank among
  // those or -1.
  int32_t *starts_ = nullptr, *picks_ = nullptr, *ranks_ = nullptr;
};

}  // namespace
}  // namespace recloom
