// The vector loops of embedding tables: initial values, gathering, updates, pooling and its gradient. They are compiled
// once for each instruction set, as a part of dense/simd/simd.cc.
#pragma once

#include "../dense/simd/update.h"
#include "../runtime/hash.h"
#include "places.h"

namespace recloom {
namespace {

constexpr int kEmbeddingsAhead = 16;  // how far ahead embeddings and gradients are prefetched

// An initial weight is the sum of four uniform 16-bit values, which is near normal. Summing integers gives every CPU
// the same bits.
constexpr int kSumMean = 131070;
constexpr float kSumDeviation = 37837.0f;

// A bfloat16 is the high half of a float.
typedef uint16_t Half __attribute__((may_alias));
constexpr uint32_t kRoundToNearest = 0x8000;

// `noise` is added to the 16 bits that are dropped.
INLINE uint16_t narrowWeight(float value, uint32_t noise) {
  return (__builtin_bit_cast(uint32_t, value) + noise) >> 16;
}

INLINE void widen(float* __restrict to, const Half* __restrict from, int length) {
  for (int j = 0; j < length; j++) to[j] = __builtin_bit_cast(float, static_cast<uint32_t>(from[j]) << 16);
}

INLINE float* recordAt(const PagedEmbeddings& store, int32_t place) {
  const ptrdiff_t numberInPage = place & ((1 << store.pageShift) - 1);
  return reinterpret_cast<float*>(store.pages[place >> store.pageShift] + numberInPage * store.recordWords);
}

// Call it for each i in [begin, end). It prefetches the records in bursts, so that their page walks overlap.
INLINE void prefetchRecords(const PagedEmbeddings& store, const int32_t* places, int begin, int i, int end, int words) {
  if ((i - begin) % kEmbeddingsAhead != 0) return;
  const int first = i == begin ? i : i + kEmbeddingsAhead;
  for (int j = first; j < minOf(end, i + 2 * kEmbeddingsAhead); j++) {
    if (places[j] >= kFirstSlot) prefetch(recordAt(store, places[j]), sizeof(float) * words);
  }
}

INLINE uint32_t keyHash(const Key& key, const int32_t* seeds, uint32_t salt) {
  return hashId(key.low, key.high, seeds[key.table] + salt);
}

// slotStarts: [optimizer slots, width].
void initEmbeddings(const PagedEmbeddings& store, const int32_t* places, const Key* keys, const int32_t* seeds,
                    const float* slotStarts, float deviation, int begin, int end) {
  const float scale = deviation * (1.0f / kSumDeviation);
  const int width = store.width;
  for (int i = begin; i < end; i++) {
    prefetchRecords(store, places, begin, i, end, store.recordWords);
    if (places[i] < kFirstSlot) continue;
    float* record = recordAt(store, places[i]);
    const uint32_t firstStream = keyHash(keys[i], seeds, 0);
    const uint32_t secondStream = keyHash(keys[i], seeds, kGolden);
    const auto draw = [&](uint32_t j) {
      const uint32_t a = mix32(firstStream + j * kGolden);
      const uint32_t b = mix32(secondStream + j * kGolden);
      const int32_t sum = (a & 0xffff) + (a >> 16) + (b & 0xffff) + (b >> 16);
      return static_cast<float>(sum - kSumMean) * scale;
    };
    if (store.bf16) {
      record[store.weightWords - 1] = 0;  // An odd width leaves half of the last word unused.
      for (int j = 0; j < width; j++) reinterpret_cast<Half*>(record)[j] = narrowWeight(draw(j), kRoundToNearest);
    } else {
      for (int j = 0; j < width; j++) record[j] = draw(j);
    }
    copyRow(record + store.weightWords, slotStarts, store.recordWords - store.weightWords);
  }
}

// out: [places, width].
void gatherEmbeddings(const PagedEmbeddings& store, const int32_t* places, float* out, int begin, int end) {
  for (int i = begin; i < end; i++) {
    prefetchRecords(store, places, begin, i, end, store.weightWords);
    float* weights = out + static_cast<ptrdiff_t>(i) * store.width;
    if (places[i] < kFirstSlot) {
      forChunks(store.width, [&](auto at) { at.store(weights, at.zero()); });
    } else if (store.bf16) {
      widen(weights, reinterpret_cast<Half*>(recordAt(store, places[i])), store.width);
    } else {
      copyRow(weights, recordAt(store, places[i]), store.width);
    }
  }
}

// scratch: [width], where bfloat16 weights are updated as floats before they are rounded stochastically.
void updateEmbeddings(const PagedEmbeddings& store, const EmbeddingUpdate& update, float* scratch, int begin, int end) {
  const int from = update.from;
  const int length = update.to - from;
  withRule(update.rule.update, [&](auto kind) {
    for (int i = begin; i < end; i++) {
      prefetchRecords(store, update.places, begin, i, end, store.recordWords);
      if (update.places[i] < kFirstSlot) continue;
      float* record = recordAt(store, update.places[i]);
      float* slots = record + store.weightWords + from;
      Half* halves = reinterpret_cast<Half*>(record) + from;
      if (store.bf16) widen(scratch, halves, length);
      float* weights = store.bf16 ? scratch : record + from;
      const float* gradient = update.gradient + static_cast<ptrdiff_t>(i) * store.width + from;
      applyRule<decltype(kind)::value>(update.rule, weights, gradient, slots, slots + store.width, length);
      if (!store.bf16) continue;
      const uint32_t stream = keyHash(update.keys[i], update.seeds, mix32(update.step + 1)) + from * kGolden;
      for (int j = 0; j < length; j++) halves[j] = narrowWeight(scratch[j], mix32(stream + j * kGolden) >> 16);
    }
  });
}

template <int N>
struct Constant {
  constexpr operator int() const { return N; }
};

// An embedding of a common width takes one or two instructions, if the compiler knows the width.
template <class Body>
INLINE void withWidth(int width, Body body) {
  if (width == 1)
    body(Constant<1>{});
  else if (width == 8)
    body(Constant<8>{});
  else if (width == 16)
    body(Constant<16>{});
  else
    body(width);
}

bool ascends(const int32_t* offsets, int rows, int32_t limit) {
  int descends = 0;
  for (int row = 0; row < rows; row++) descends |= offsets[row] > offsets[row + 1];
  return !descends && offsets[0] >= 0 && offsets[rows] <= limit;
}

bool within(const int32_t* values, int count, int32_t least, int32_t limit) {
  int outside = 0;
  for (int i = 0; i < count; i++) outside |= (values[i] < least) | (values[i] >= limit);
  return !outside;
}

INLINE bool holdsOneIdEach(const int32_t* offsets, int begin, int end) {
  int others = 0;
  for (int row = begin; row < end; row++) others |= (offsets[row + 1] - offsets[row]) ^ 1;
  return others == 0;
}

INLINE void poolWeighted(const Bags& bags, int begin, int end) {
  for (int row = begin; row < end; row++) {
    forChunks(bags.columns, [&](auto at) {
      auto sum = at.zero();
      for (int i = bags.offsets[row]; i < bags.offsets[row + 1]; i++)
        sum += at.load(bags.embeddings.data + bags.inverse[i] * bags.embeddings.stride) * bags.weights[i];
      at.store(bags.pooled.data + row * bags.pooled.stride, sum);
    });
  }
}

// Pools the rows [begin, end).
void pool(const Bags& shared, int begin, int end) {
  const Bags bags = shared;  // A local copy stays in registers, whatever is stored.
  if (bags.weights) return poolWeighted(bags, begin, end);
  if (holdsOneIdEach(bags.offsets, begin, end)) {
    const int32_t* key = bags.inverse + bags.offsets[begin];
    return withWidth(bags.columns, [=](auto width) mutable {
      for (int row = begin; row < end; row++)
        copyRow(bags.pooled.data + row * bags.pooled.stride, bags.embeddings.data + *key++ * bags.embeddings.stride,
                width);
    });
  }
  for (int row = begin; row < end; row++) {
    const int first = bags.offsets[row];
    const int last = bags.offsets[row + 1];
    float* out = bags.pooled.data + row * bags.pooled.stride;
    const float scale = bags.mean && last > first ? 1.0f / (last - first) : 1.0f;
    forChunks(bags.columns, [&](auto at) {
      auto sum = at.zero();
      for (int i = first; i < last; i++)
        sum += at.load(bags.embeddings.data + bags.inverse[i] * bags.embeddings.stride);
      at.store(out, sum * scale);
    });
  }
}

// Adds a row's gradient to that of one of its keys.
template <class Width>
INLINE void addTerm(const Bags& bags, Width width, int row, int key, float scale) {
  const float* gradient = bags.pooled.data + row * bags.pooled.stride;
  float* sum = bags.embeddings.data + key * bags.embeddings.stride;
  forChunks(width, [&](auto at) { at.store(sum, at.load(sum) + at.load(gradient) * scale); });
}

// Adds the rows' gradients to those of one slice's keys. The slice's terms are listed first, without a branch, which
// would be mispredicted.
void unpool(const Bags& shared, int rows, int slice, int slices) {
  const Bags bags = shared;
  withWidth(bags.columns, [=](auto width) {
    const auto fetchRow = [&](int row) {
      prefetch(bags.pooled.data + row * bags.pooled.stride, sizeof(float) * width);
    };
    if (slices == 1 && !bags.weights && holdsOneIdEach(bags.offsets, 0, rows)) {
      const int32_t* keys = bags.inverse + bags.offsets[0];
      for (int row = 0; row < rows; row++) {
        if (row + 2 * kEmbeddingsAhead < rows) fetchRow(row + 2 * kEmbeddingsAhead);
        addTerm(bags, width, row, keys[row], 1);
      }
      return;
    }
    constexpr int kListed = 256;
    struct Term {
      int32_t row, key, id;
    } terms[kListed];
    int count = 0;
    const auto addTerms = [&] {
      for (int i = 0; i < count; i++) {
        if (i + kEmbeddingsAhead < count) fetchRow(terms[i + kEmbeddingsAhead].row);
        const auto [row, key, id] = terms[i];
        const float share = bags.mean ? 1.0f / (bags.offsets[row + 1] - bags.offsets[row]) : 1.0f;
        addTerm(bags, width, row, key, bags.weights ? bags.weights[id] : share);
      }
      count = 0;
    };
    for (int row = 0; row < rows; row++) {
      for (int i = bags.offsets[row]; i < bags.offsets[row + 1]; i++) {
        terms[count] = {row, bags.inverse[i], i};
        count += (bags.inverse[i] >> kSliceShift & (slices - 1)) == slice;
        if (count == kListed) addTerms();
      }
    }
    addTerms();
  });
}

}  // namespace
}  // namespace recloom
