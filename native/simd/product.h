// Matrix products. Weights are read where they lie: each block of the right factor is copied into the
// first-level cache once, and then meets every row of the tile.
#pragma once

#include "packing.h"

namespace recloom {
namespace {

constexpr int kBandRows = 512;  // whose partial sums stay in the second-level cache
constexpr int kDenseStrip = 64;
constexpr int kMostStrip = kSparseVectors * kLine;
constexpr int kMostDepth = 256;
constexpr int kLeastPackedRows = 32;  // Fewer do not repay the copy.
constexpr size_t kPackedFloats = kMostDepth * (kDenseStrip + kLine), kPartialFloats = kBandRows * kMostStrip;

// out = a b.
struct Product {
  Strided a, b;
  int rows, depth, columns;
  Output out;
  bool transposesOut = false, mixed = false;
  const uint64_t* nonzero = nullptr;  // the map of a, if its zeros are to be skipped

  int vectors() const { return divideUp(columns, kLanes); }
  size_t mapWords() const { return static_cast<size_t>(divideUp(depth, kSparseDepth)) * rows; }
  int sparseStrips() const {
    const int fit = firstCacheBytes * 5 / 6 / (kSparseDepth * VECTOR_BYTES);
    return divideUp(vectors(), rows == 1 ? kSparseVectors : least(kSparseVectors, fit));
  }

  // Skips a's zeros if that is the faster way, and returns about how many vector products' time it will take.
  // The constants are measured, and a poor choice costs only time.
  double choose(bool mayBeSparse, uint64_t* map) {
    const double moves = (transposesOut ? 8.0 * rows : 0) * vectors() + (b.column == 1 ? 3.0 : 8.0) * depth * vectors();
    const double dense = (mixed ? 0.6 : 1.05) * rows * depth * vectors() + (vectors() < 2 ? 0.3 * rows * depth : 0);
    // A single row is bound by the reading of b, which the sparse loop does in longer runs.
    if (rows == 1 && depth > 0 && !mixed) mapNonzero(map, a, rows, depth), nonzero = map;
    if (!mayBeSparse || vectors() < 3 || depth == 0 || rows < kLeastPackedRows) return moves + dense;
    // Under eight sums, each waits for the one before it.
    const double strips = sparseStrips(), term = 1.15 * (vectors() < 7 * strips ? 8 * strips : vectors() + strips);
    const double sparse = term * mapNonzero(map, a, rows, depth) + (30 * strips + 3 * vectors()) * mapWords();
    if (sparse < dense) nonzero = map, mixed = false;
    return moves + (nonzero ? sparse : dense);
  }
};

// Brings a block of b into the second-level cache, bit by bit while `rows` rows use the one before it.
struct Fetcher {
  const float* next = nullptr;
  ptrdiff_t stride = 0;
  int bytes = 0, left = 0, pace = 0;

  Fetcher() = default;
  Fetcher(Strided b, int depth, int columns, int rows)
      : next(b.data), stride(b.column == 1 ? b.row : b.column), bytes(4 * (b.column == 1 ? columns : depth)), left(b.column == 1 ? depth : columns),
        pace(divideUp(left, rows)) {}

  INLINE void advance(int rows) {
    for (int count = least(left, pace * rows); count > 0; count--, left--, next += stride) {
      for (int at = 0; at < bytes; at += 64) __builtin_prefetch(reinterpret_cast<const char*>(next) + at, 0, 2);
    }
  }
};

void denseStrip(const Block& strip, int rows, int vectors, [[maybe_unused]] bool pairs, Fetcher& fetcher) {
  const auto between = [&](int height) { fetcher.advance(height); };
  for (int v = 0; v < vectors; v += kBlockVectors) {
    const int column = v * kLanes;
    const Block block{strip.a, {strip.b.data + column, strip.b.stride}, strip.depth,
                      {strip.earlier.data ? strip.earlier.data + column : nullptr, strip.earlier.stride}, strip.out.from(0, column)};
#if HAS_BF16_PAIRS
    if (pairs) return denseRows<true>(block, 0, rows, vectors, between);
#endif
    denseRows(block, 0, rows, vectors - v, between);
  }
}

// Whether a block's rows, as they lie, spread evenly over the cache's sets.
bool suitsCache(Strided b, int columns) {
  return reinterpret_cast<uintptr_t>(b.data) % VECTOR_BYTES == 0 && (b.row % (2 * kLine) == kLine || (b.row == columns && columns <= kBlockColumns));
}

// The rows [top, top + rows) of a product.
void multiplyBand(const Product& p, int top, int rows, float* scratch) {
  float *packed = scratch, *sums = packed + kPackedFloats;
  const bool copies = rows >= kLeastPackedRows;
  const int strips = p.nonzero ? p.sparseStrips() : divideUp(p.columns, kDenseStrip);
  const int deepest = least(kMostDepth, firstCacheBytes * 2 / 3 / (4 * kBlockColumns) * (p.mixed ? 2 : 1)) / 2 * 2;
  const int step = p.nonzero ? kSparseDepth : roundUp(divideUp(most(p.depth, 1), divideUp(most(p.depth, 1), deepest)), 2);
  // Strips of about equal width, so that none is too narrow to be fast.
  const int unit = p.nonzero ? kLanes : kLine;
  const auto edge = [&](int64_t strip) { return least(p.columns, (divideUp(p.columns, unit) * strip + strips - 1) / strips * unit); };
  for (int strip = 0; strip < strips; strip++) {
    const int left = edge(strip), columns = edge(strip + 1) - left, vectors = divideUp(columns, kLanes);
    const Matrix partial{sums, vectors * kLanes};
    const bool writesOut = columns % kLanes == 0 && !p.transposesOut;
    for (int from = 0; from == 0 || from < p.depth; from += step) {
      const int depth = least(step, p.depth - from);
      const bool last = from + depth == p.depth;
      const Strided b = p.b.from(from, left);
      Block block{p.a.from(top, p.mixed ? from / 2 : from), {const_cast<float*>(b.data), b.row}, depth, from > 0 ? partial : Matrix{},
                  last && writesOut ? p.out.from(top, left) : Output{partial, {}, {}, false}};
      if (b.column != 1 || columns % kLanes != 0 || p.mixed || (copies && !suitsCache(b, columns))) {
        // Where a block takes only part of a strip, an odd stride spreads it over the cache's sets.
        block.b = {packed, p.nonzero || kBlockColumns == kDenseStrip ? vectors * kLanes : kDenseStrip + kLine};
        pack(block.b, b, depth, columns);
      }
#if HAS_BF16_PAIRS
      if (p.mixed) pairRows(block.b, packed, block.b.stride, depth, vectors * kLanes), block.depth = divideUp(depth, 2);
#endif
      Fetcher fetcher;
      if (copies && !last) fetcher = {b.from(depth, 0), least(step, p.depth - from - depth), columns, rows};
      else if (copies && strip + 1 < strips) fetcher = {p.b.from(0, left + columns), least(step, p.depth), edge(strip + 2) - left - columns, rows};
      if (!p.nonzero) denseStrip(block, rows, vectors, p.mixed, fetcher);
      else sparseRows(block, p.nonzero + static_cast<ptrdiff_t>(from / kSparseDepth) * p.rows + top, rows, vectors, [&](int) { fetcher.advance(1); });
    }
    if (p.transposesOut) transpose(p.out.from(left, top).c, sums, partial.stride, rows, columns, p.out.from(left, top).addend);
    else if (!writesOut) p.out.from(top, left).writeRows(partial, rows, columns);
  }
}

// Scratch memory holds the block of b, a band's partial sums, and then either two maps of zeros or a in bf16.
uint64_t* mapsIn(float* scratch) { return reinterpret_cast<uint64_t*>(scratch + kPackedFloats + kPartialFloats); }

size_t productScratch(const Call& call, int rows) {
  const size_t area = (static_cast<size_t>(rows) + kSparseDepth) * (static_cast<size_t>(call.width) + call.depth + 2 * kSparseDepth);
  return kPackedFloats + kPartialFloats + (call.has(kMixed) ? area / 2 : area * 2 / kSparseDepth);
}

void multiply(Product p, float* scratch) {
#if HAS_BF16_PAIRS
  if (p.mixed) p.a = pairDepths(scratch + kPackedFloats + kPartialFloats, p.a, p.rows, p.depth);
#endif
  const int height = p.rows <= kBandRows ? kBandRows : roundUp(divideUp(p.rows, divideUp(p.rows, kBandRows)), kLine);
  for (int top = 0; top < p.rows; top += height) multiplyBand(p, top, least(height, p.rows - top), scratch);
}

void product(const Call& call, int rows, float* scratch) {
  const auto& [out, in, weights, addend, mask] = call.operands;
  const Strided b{weights.data, weights.stride, 1};
  Product p{{in.data, in.stride, 1}, call.has(kTransposed) ? b.transposed() : b, rows, call.depth, call.width, {out, addend, mask, call.has(kRelu)}};
  p.mixed = HAS_BF16_PAIRS && call.has(kMixed);
  p.choose(call.has(kSparseInput), mapsIn(scratch));
  multiply(p, scratch);
}

// weights (+)= inᵀ gradient, and bias (+)= the column sums of gradient.
void weightGradient(const Call& call, int rows, bool first, float* scratch) {
  const auto& [weights, bias, in, gradient, unused] = call.operands;
  const Strided x{in.data, in.stride, 1}, dy{gradient.data, gradient.stride, 1};
  const Output out{weights, first ? Matrix{} : weights, {}, false};
  const bool mixed = HAS_BF16_PAIRS && call.has(kMixed);
  // Only the left factor's zeros can be skipped, and either can be made the left one.
  Product direct{x.transposed(), dy, call.depth, rows, call.width, out, false, mixed};
  Product turned{dy.transposed(), x, call.width, rows, call.depth, out, true, mixed};
  const double directCost = direct.choose(call.has(kSparseInput), mapsIn(scratch));
  multiply(directCost <= turned.choose(call.has(kSparseGradient), mapsIn(scratch) + direct.mapWords()) ? direct : turned, scratch);
  for (int top = 0; bias.data && top < rows; top += 8) {
    forChunks(call.width, [&](auto at) {
      auto sum = first && top == 0 ? at.zero() : at.load(bias.data);
      for (int row = top; row < least(rows, top + 8); row++) sum += at.load(dy.data + row * dy.row);
      at.store(bias.data, sum);
    });
  }
}

}  // namespace
}  // namespace recloom
