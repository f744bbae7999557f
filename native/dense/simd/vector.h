// The vector type of the instruction set being compiled, and loops over rows of any width.
#pragma once

#include <utility>
#if defined(__AVX__)
#include <immintrin.h>
#endif

#include "simd.h"

#define INLINE inline __attribute__((always_inline))
// A loop that must be unrolled, so that its arrays stay in registers.
#define EACH(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)

#if VECTOR_BYTES == 64 && defined(__AVX512F__)
#define HAS_BF16_PAIRS true  // Only calls with Flag::Mixed use them, and those are refused where the CPU has none.
#else
#define HAS_BF16_PAIRS false
#endif

namespace recloom {
namespace {

constexpr int kFloatBytes = sizeof(float);
constexpr int kLanes = VECTOR_BYTES / kFloatBytes;  // floats in a vector
constexpr int kLineBytes = 64;
constexpr int kLine = kLineBytes / kFloatBytes;  // floats in a cache line

template <int N>
struct Vector {
  typedef float Type __attribute__((vector_size(kFloatBytes * N)));
};
template <>
struct Vector<1> {
  typedef float Type;
};
using Vec = Vector<kLanes>::Type;
typedef uint32_t Words __attribute__((vector_size(VECTOR_BYTES)));

INLINE int minOf(int a, int b) { return a < b ? a : b; }
INLINE int maxOf(int a, int b) { return a > b ? a : b; }
INLINE int divideUp(int value, int unit) { return (static_cast<unsigned>(value) + unit - 1) / unit; }
INLINE int roundUp(int value, int unit) { return divideUp(value, unit) * unit; }

// N floats of a row, from `column` on, so that one loop body serves every vector width.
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
    if (column + 8 <= width) {
      body(Chunk<8>{column});
      column += 8;
    }
  }
  if constexpr (kLanes > 4) {
    if (column + 4 <= width) {
      body(Chunk<4>{column});
      column += 4;
    }
  }
  for (; column < width; column++) body(Chunk<1>{column});
}

INLINE void copyRow(float* to, const float* from, int width) {
  forChunks(width, [&](auto at) { at.store(to, at.load(from)); });
}

INLINE float* rowOf(const Matrix& matrix, ptrdiff_t row) {
  return matrix.data ? matrix.data + row * matrix.stride : nullptr;
}

template <class Body, int... Operand>
INLINE void forRowsOf(const Call& call, Body body, std::integer_sequence<int, Operand...>) {
  for (int row = 0; row < call.rows; row++) body(rowOf(call.matrices[Operand], row)...);
}

// Calls `body` for each example of the tile, with its row of the call's first N operands; an absent one is null.
template <int N, class Body>
INLINE void forRows(const Call& call, Body body) {
  forRowsOf(call, body, std::make_integer_sequence<int, N>{});
}

// Stores value + addend, or the value alone if there is no addend.
template <class At, class Value>
INLINE void storePlus(At at, float* out, const float* addend, Value value) {
  at.store(out, addend ? value + at.load(addend) : value);
}

INLINE void prefetchToSecondCache(const void* address) { __builtin_prefetch(address, 0, 2); }

// Into the first-level cache.
INLINE void prefetch(const void* start, int bytes) {
  const char* line = static_cast<const char*>(start);
  for (int at = 0; at < bytes; at += kLineBytes) __builtin_prefetch(line + at);
  // A range that does not start a line may end in one more.
  if (bytes > kLineBytes / 2) __builtin_prefetch(line + bytes - 1);
}

}  // namespace
}  // namespace recloom
