// The vector type of the instruction set being compiled, and loops over rows of any width.
#pragma once

#include "simd.h"

#define INLINE inline __attribute__((always_inline))

namespace recloom {
namespace {

constexpr int kLanes = VECTOR_BYTES / 4;

template <int N>
struct Vector {
  typedef float Type __attribute__((vector_size(4 * N)));
};
template <>
struct Vector<1> {
  typedef float Type;
};
using Vec = Vector<kLanes>::Type;

INLINE int least(int a, int b) { return a < b ? a : b; }
INLINE int roundUp(int value, int unit) { return (value + unit - 1) / unit * unit; }

// Names a run of N floats from a column on, so that one loop body serves every vector width.
template <int N>
struct Chunk {
  using Value = typename Vector<N>::Type;
  struct __attribute__((packed, may_alias)) Unaligned {
    Value value;
  };
  int column;
  INLINE Value load(const float* row) const { return reinterpret_cast<const Unaligned*>(row + column)->value; }
  INLINE void store(float* row, Value value) const { reinterpret_cast<Unaligned*>(row + column)->value = value; }
  INLINE Value zero() const { return Value{}; }
};

// Covers a row with the widest chunks that fit. Rows are short, so this beats an auto-vectorised loop.
template <class Body>
INLINE void forChunks(int width, Body body) {
  int column = 0;
  for (; column + kLanes <= width; column += kLanes) body(Chunk<kLanes>{column});
  if constexpr (kLanes > 8) {
    if (column + 8 <= width) body(Chunk<8>{column}), column += 8;
  }
  if constexpr (kLanes > 4) {
    if (column + 4 <= width) body(Chunk<4>{column}), column += 4;
  }
  for (; column < width; column++) body(Chunk<1>{column});
}

INLINE void copyRow(float* to, const float* from, int width) {
  forChunks(width, [&](auto at) { at.store(to, at.load(from)); });
}

INLINE float* rowOf(const Matrix& matrix, ptrdiff_t row) {
  return matrix.data ? matrix.data + row * matrix.stride : nullptr;
}

INLINE void prefetch(const void* start, int bytes) {
  const char* line = static_cast<const char*>(start);
  for (int at = 0; at < bytes; at += 64) __builtin_prefetch(line + at);
  if (bytes > 32) __builtin_prefetch(line + bytes - 1);
}

}  // namespace
}  // namespace recloom
