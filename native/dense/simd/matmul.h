// Matrix products. Weights are read where they lie: a strip of the right factor is copied into the cache once, and
// then meets every row of the tile.
#pragma once

#include "packing.h"

namespace recloom {
namespace {

constexpr int kBandRows = 512;  // whose partial sums stay in the second-level cache
// One wide panel stays in the first-level cache. Narrow ones would each read all of a again, so they stream from the
// second.
constexpr int kStripPanels = kBlockColumns < 64 ? 6 : 1;
constexpr int kDenseStrip = kStripPanels * kBlockColumns;
constexpr int kMostStrip = kSparseVectors * kLine;
constexpr int kMostDepth = kStripPanels > 1 ? 512 : 256;
constexpr int kStridedDepth = 128;    // where each step in depth touches another cache line
constexpr int kLeastPackedRows = 32;  // Fewer do not repay the copy.
constexpr size_t kPackedFloats = (kMostDepth + kLine) * kDenseStrip + kSparseDepth * kMostStrip,
                 kPartialFloats = kBandRows * kMostStrip;

// What a vector product costs in the loop that skips zeros. With 16 registers it is bound by its loads.
constexpr double kSparseTerm = kBlockVectors == 2 ? 1.3 : 1.15;

// out = a b.
struct Product {
  Strided a, b;
  int rows, depth, columns;
  Output out;
  bool transposesOut = false, mixed = false, skipsZeros = false;

  int vectors() const { return divideUp(columns, kLanes); }
  int sparseStrips() const {
    const int fit = firstCacheBytes * 5 / 6 / (kSparseDepth * VECTOR_BYTES);
    return divideUp(vectors(), rows == 1 ? kSparseVectors : least(kSparseVectors, fit));
  }

  // Skips a's zeros if that is the faster way, and returns about how many vector products' time it will take.
  // The constants are measured, and a poor choice costs only time.
  double choose(double nonzeros) {
    const double moves = (transposesOut ? 8.0 * rows : 0) * vectors() + (b.column == 1 ? 3.0 : 8.0) * depth * vectors();
    const double dense = (mixed ? 0.6 : 1.05) * rows * depth * vectors() + (vectors() < 2 ? 0.3 * rows * depth : 0);
    // A single row is bound by the reading of b, which the sparse loop does in longer runs.
    skipsZeros = rows == 1 && depth > 0 && !mixed;
    if (vectors() < 3 || depth == 0 || rows < kLeastPackedRows) return moves + dense;
    // Under eight sums, each waits for the one before it.
    const double strips = sparseStrips(),
                 term = kSparseTerm * (vectors() < 7 * strips ? 8 * strips : vectors() + strips);
    const double sparse = term * nonzeros + (30 * strips + 3 * vectors() + 20) * divideUp(depth, kSparseDepth) * rows;
    if (sparse < dense) skipsZeros = true, mixed = false;
    return moves + (skipsZeros ? sparse : dense);
  }

  int depthStep(bool copies) const {
    if (skipsZeros) return kSparseDepth;
    const int fit = kStripPanels == 1         ? firstCacheBytes * 2 / 3 / (4 * kBlockColumns) * (mixed ? 2 : 1)
                    : copies && a.column == 1 ? kMostDepth
                                              : kStridedDepth;
    return roundUp(divideUp(most(depth, 1), divideUp(most(depth, 1), least(kMostDepth, fit) / 2 * 2)), 2);
  }
};

// Brings a block of b into the second-level cache, bit by bit while `rows` rows use the one before it.
struct Fetcher {
  const float* next = nullptr;
  ptrdiff_t stride = 0;
  int bytes = 0, left = 0, pace = 0;

  Fetcher() = default;
  Fetcher(Strided b, int depth, int columns, int rows)
      : next(b.data),
        stride(b.column == 1 ? b.row : b.column),
        bytes(4 * (b.column == 1 ? columns : depth)),
        left(b.column == 1 ? depth : columns),
        pace(divideUp(left, rows)) {}

  INLINE void advance(int rows) {
    for (int count = least(left, pace * rows); count > 0; count--, left--, next += stride) {
      for (int at = 0; at < bytes; at += 64) __builtin_prefetch(reinterpret_cast<const char*>(next) + at, 0, 2);
    }
  }
};

void denseStrip(Block block, int rows, int vectors, bool isPacked, [[maybe_unused]] bool pairs, Fetcher& fetcher) {
  const auto multiply = [&](int width) {
    const auto between = [&](int height) { fetcher.advance(height); };
#if HAS_BF16_PAIRS
    if (pairs) return denseRows<true>(block, 0, rows, width, between);
#endif
    denseRows(block, 0, rows, width, between);
  };
  const int panels = block.panels = vectors / kBlockVectors, left = panels * kBlockColumns,
            rest = vectors % kBlockVectors;
  if (panels > 0) multiply(kBlockVectors);
  if (rest == 0) return;
  const Matrix b{block.b.data + panels * block.panelStride, isPacked ? rest * kLanes : block.b.stride};
  block = {block.a,
           b,
           block.depth,
           {block.earlier.data ? block.earlier.data + left : nullptr, block.earlier.stride},
           block.out.from(0, left)};
  multiply(rest);
}

// Whether a block's rows, as they lie, spread evenly over the cache's sets.
bool suitsCache(Strided b, int columns) {
  return reinterpret_cast<uintptr_t>(b.data) % VECTOR_BYTES == 0 &&
         (b.row % (2 * kLine) == kLine || (b.row == columns && columns <= kBlockColumns));
}

// The rows [top, top + rows) of a product. `nonzero` is the map of a, if its zeros are to be skipped.
void multiplyBand(const Product& p, const uint64_t* nonzero, int top, int rows, float* scratch) {
  float *packed = scratch, *sums = packed + kPackedFloats;
  const bool copies = rows >= kLeastPackedRows;
  const int strips = p.skipsZeros ? p.sparseStrips() : divideUp(p.columns, kDenseStrip), step = p.depthStep(copies);
  // Strips of about equal width, so that none is too narrow to be fast.
  const int unit = p.skipsZeros ? kLanes : least(kLine, kBlockColumns);
  const auto edge = [&](int64_t strip) {
    return least(p.columns, (divideUp(p.columns, unit) * strip + strips - 1) / strips * unit);
  };
  for (int strip = 0; strip < strips; strip++) {
    const int left = edge(strip), columns = edge(strip + 1) - left, vectors = divideUp(columns, kLanes);
    const Matrix partial{sums, vectors * kLanes};
    const bool writesOut = columns % kLanes == 0 && !p.transposesOut,
               isOnePanel = p.skipsZeros || columns <= kBlockColumns;
    for (int from = 0; from == 0 || from < p.depth; from += step) {
      const int depth = least(step, p.depth - from);
      const bool last = from + depth == p.depth;
      const Strided b = p.b.from(from, left);
      Block block{p.a.from(top, p.mixed ? from / 2 : from),
                  {const_cast<float*>(b.data), b.row},
                  depth,
                  from > 0 ? partial : Matrix{},
                  last && writesOut ? p.out.from(top, left) : Output{partial, {}, {}, false},
                  1,
                  kBlockColumns};
      const bool packs =
          b.column != 1 || columns % kLanes != 0 || p.mixed || (copies && !(isOnePanel && suitsCache(b, columns)));
      if (packs) {
        block.b = {packed, isOnePanel ? vectors * kLanes : kBlockColumns};
        block.panelStride = depth * kBlockColumns + kLine;
        if (isOnePanel)
          pack(block.b, b, depth, columns);
        else
          packPanels(packed, block.panelStride, b, depth, columns);
      }
#if HAS_BF16_PAIRS
      if (p.mixed) pairRows(block.b, packed, block.b.stride, depth, vectors * kLanes), block.depth = divideUp(depth, 2);
#endif
      Fetcher fetcher;
      if (copies && !last)
        fetcher = {b.from(depth, 0), least(step, p.depth - from - depth), columns, rows};
      else if (copies && strip + 1 < strips)
        fetcher = {p.b.from(0, left + columns), least(step, p.depth), edge(strip + 2) - left - columns, rows};
      if (!p.skipsZeros)
        denseStrip(block, rows, vectors, packs, p.mixed, fetcher);
      else
        sparseRows(block, nonzero + static_cast<ptrdiff_t>(from / kSparseDepth) * p.rows + top, rows, vectors,
                   [&](int) { fetcher.advance(1); });
    }
    if (p.transposesOut)
      transpose(p.out.from(left, top).c, sums, partial.stride, rows, columns, p.out.from(left, top).addend);
    else if (!writesOut)
      p.out.from(top, left).writeRows(partial, rows, columns);
  }
}

// Scratch memory holds the strip of b, a band's partial sums, and then either a's map of zeros or a in bf16.
size_t multiplyScratch(const Call& call, int rows) {
  const size_t area =
      (static_cast<size_t>(rows) + kSparseDepth) * (static_cast<size_t>(call.width) + call.depth + 2 * kSparseDepth);
  return (kPackedFloats + kPartialFloats + (call.has(Flag::Mixed) ? area / 2 : area * 2 / kSparseDepth) + kLine) /
         kLine * kLine;
}

void multiply(Product p, float* scratch) {
  float* rest = scratch + kPackedFloats + kPartialFloats;
  uint64_t* nonzero = reinterpret_cast<uint64_t*>(rest);
  if (p.skipsZeros) mapNonzero(nonzero, p.a, p.rows, p.depth);
#if HAS_BF16_PAIRS
  if (p.mixed) p.a = pairDepths(rest, p.a, p.rows, p.depth);
#endif
  const int height = p.rows <= kBandRows ? kBandRows : roundUp(divideUp(p.rows, divideUp(p.rows, kBandRows)), kLine);
  for (int top = 0; top < p.rows; top += height) multiplyBand(p, nonzero, top, least(height, p.rows - top), scratch);
}

}  // namespace
}  // namespace recloom
