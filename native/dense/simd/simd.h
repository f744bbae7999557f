// The inner loops that are compiled once for each instruction set. They trust their arguments:
// the bindings check every length first.
#pragma once

#include <cstddef>
#include <cstdint>

#include "../constants.h"

namespace recloom {

// The size of a core's first-level data cache.
extern const int firstCacheBytes;

// Rows of floats. An absent operand has no data.
struct Matrix {
  float* data;
  ptrdiff_t stride;
};

// A tile's rows, grouped by their ids in one look-up.
struct RowGroups {
  static constexpr int kMaxRows = 1024;
  int count;  // 0 until a call has found them
  uint16_t ofRow[kMaxRows], firstRows[kMaxRows];
};

// The ids whose embeddings are a layer's input. src/native/dense/plan.ts describes them.
struct TileIds {
  const IdField* fields;
  int fieldCount;
  // Those of the tile's first row. The next look-up's are `batchRows` further on.
  const int32_t* offsets;
  ptrdiff_t batchRows;
  const int32_t* ids;  // [idCount, 2]
  uint32_t idCount;
  // By look-up. A tile's calls share them, so the backward pass need not find them again.
  RowGroups* groups;
};

// One kernel of a plan, on one tile. src/native/dense/plan-kernels.ts lists each kernel's operands.
struct Call {
  int opcode;
  int width, depth, flags;
  double scalar;
  Matrix matrices[kMaxOperands];
  int rows;
  bool isFirstTile;  // of its lane
  float* scratch;    // of Simd::scratchFloats(call) floats
  // For a kernel that sees whole sequences: the [rows + 1] offsets of the examples, and a limit on their lengths.
  const int32_t* offsets;
  int longest;
  TileIds ids;

  __attribute__((always_inline)) bool has(Flag flag) const { return flags & static_cast<int>(flag); }

  // The first N operands, for a structured binding.
  template <int N>
  __attribute__((always_inline)) auto operands() const -> const Matrix (&)[N] {
    return reinterpret_cast<const Matrix(&)[N]>(matrices);
  }
};

struct Rule {
  Update update;
  float rate, scale, decay, beta1, beta2, epsilon, l1, l2;
};

// The most queries of a sampled softmax that are multiplied at once.
constexpr int kSoftmaxBlock = 64;

// src/native/retrieval/sampled-softmax.ts describes the fields.
struct SampledSoftmax {
  int dim, candidateCount;
  const float *queries, *weights, *candidates, *corrections;
  const int32_t *targets, *masked, *maskRanges;
  float* queryGradients;
  bool mixed;
};

// The items that a search scores together, and the most queries that it scores them for.
constexpr int kTileItems = 64, kTileQueries = 48;

// scores [queryCount, kTileItems] = queries [queryCount, dim] × panel [dim, kTileItems], times scales [itemCount] if
// there are any. bars [queryCount] are the scores to beat.
struct ScoreTile {
  const float *queries, *scales, *bars;
  float *panel, *scores;
  int queryCount, itemCount, dim;
};

// The loops of embedding tables, which are compiled apart from these. See native/table/simd/simd.h.
struct TableSimd;
namespace table_simd {
extern const TableSimd baseline, avx2, avx512;
}

struct Simd {
  void (*run)(const Call& call);
  size_t (*scratchFloats)(const Call& call);
  // For the queries in `rows`, of which there is at least one. The rows of `candidateSums` are whole cache lines.
  double (*sampledSoftmax)(const SampledSoftmax& loss, const int32_t* rows, int count, Matrix candidateSums,
                           float* scratch);
  size_t (*sampledSoftmaxScratch)(const SampledSoftmax& loss);
  void (*add)(float* sum, const float* term, size_t length);
  void (*updateDense)(const Rule& rule, float* weights, const float* gradient, float* slots, size_t slotStride,
                      int length);
  const TableSimd& tables;
  // Whether `rows` + 1 offsets rise from 0 or more to `limit` or less.
  bool (*ascends)(const int32_t* offsets, int rows, int32_t limit);
  // panel [dim, kTileItems] = items [count, dim]ᵀ. It prefetches the items that follow.
  void (*packItems)(float* panel, const float* items, int count, int dim);
  // Returns a bit for each query that may have a score above its bar.
  uint64_t (*scoreTile)(const ScoreTile& tile);
};

extern const Simd baseline, avx2, avx512;

}  // namespace recloom
