// Table rows: first values, gathering, pooling and updates.
#pragma once

#include "../../runtime/hash.h"
#include "update.h"

namespace recloom {
namespace {

constexpr int kFirstSlot = 2;  // places below this have no row in memory
constexpr int kAhead = 16;     // rows fetched ahead of the one in hand

typedef uint16_t Half __attribute__((may_alias));

INLINE float* recordAt(const Rows& rows, int32_t place) {
  const ptrdiff_t within = place & ((1 << rows.pageShift) - 1);
  return reinterpret_cast<float*>(rows.pages[place >> rows.pageShift] + within * rows.recordWords);
}

// In bursts, so that the rows' page walks overlap.
INLINE void fetchAhead(const Rows& rows, const int32_t* places, int begin, int i, int end, int words) {
  if ((i - begin) % kAhead != 0) return;
  for (int j = i == begin ? i : i + kAhead; j < least(end, i + 2 * kAhead); j++) {
    if (places[j] >= kFirstSlot) prefetch(recordAt(rows, places[j]), 4 * words);
  }
}

INLINE void widen(float* __restrict to, const Half* __restrict from, int length) {
  for (int j = 0; j < length; j++) to[j] = __builtin_bit_cast(float, static_cast<uint32_t>(from[j]) << 16);
}

INLINE uint32_t keyHash(const int32_t* key, const int32_t* seeds, uint32_t salt) {
  return hashId(key[0], key[1], seeds[key[2]] + salt);
}

void initRows(const Rows& rows, const int32_t* places, const int32_t* keys, const int32_t* seeds,
              const float* slotStarts, float deviation, int begin, int end) {
  // Four 16-bit uniform values sum to a near-normal one, in integers, so every CPU gets the same bits.
  const float scale = deviation * (1.0f / 37837.0f);
  const int width = rows.width;
  for (int i = begin; i < end; i++) {
    fetchAhead(rows, places, begin, i, end, rows.recordWords);
    if (places[i] < kFirstSlot) continue;
    float* record = recordAt(rows, places[i]);
    const uint32_t one = keyHash(keys + 3 * i, seeds, 0), other = keyHash(keys + 3 * i, seeds, kGolden);
    const auto draw = [&](uint32_t j) {
      const uint32_t a = mix32(one + j * kGolden), b = mix32(other + j * kGolden);
      return static_cast<float>(static_cast<int32_t>((a & 0xffff) + (a >> 16) + (b & 0xffff) + (b >> 16)) - 131070) *
             scale;
    };
    if (rows.bf16) {
      record[rows.weightWords - 1] = 0;
      for (int j = 0; j < width; j++)
        reinterpret_cast<Half*>(record)[j] = (__builtin_bit_cast(uint32_t, draw(j)) + 0x8000) >> 16;
    } else {
      for (int j = 0; j < width; j++) record[j] = draw(j);
    }
    copyRow(record + rows.weightWords, slotStarts, rows.recordWords - rows.weightWords);
  }
}

void gatherRows(const Rows& rows, const int32_t* places, float* out, int begin, int end) {
  for (int i = begin; i < end; i++) {
    fetchAhead(rows, places, begin, i, end, rows.weightWords);
    float* row = out + static_cast<ptrdiff_t>(i) * rows.width;
    if (places[i] < kFirstSlot)
      forChunks(rows.width, [&](auto at) { at.store(row, at.zero()); });
    else if (rows.bf16)
      widen(row, reinterpret_cast<Half*>(recordAt(rows, places[i])), rows.width);
    else
      copyRow(row, recordAt(rows, places[i]), rows.width);
  }
}

void updateRows(const Rows& rows, const RowUpdate& update, float* scratch, int begin, int end) {
  const int from = update.from, length = update.to - from;
  withRule(update.rule.update, [&](auto kind) {
    for (int i = begin; i < end; i++) {
      fetchAhead(rows, update.places, begin, i, end, rows.recordWords);
      if (update.places[i] < kFirstSlot) continue;
      float* record = recordAt(rows, update.places[i]);
      float* slots = record + rows.weightWords + from;
      Half* halves = reinterpret_cast<Half*>(record) + from;
      if (rows.bf16) widen(scratch, halves, length);
      applyRule<decltype(kind)::value>(update.rule, rows.bf16 ? scratch : record + from,
                                       update.gradient + static_cast<ptrdiff_t>(i) * rows.width + from, slots,
                                       slots + rows.width, length);
      if (!rows.bf16) continue;
      const uint32_t noise = keyHash(update.keys + 3 * i, update.seeds, mix32(update.step + 1)) + from * kGolden;
      for (int j = 0; j < length; j++) {
        halves[j] = (__builtin_bit_cast(uint32_t, scratch[j]) + (mix32(noise + j * kGolden) >> 16)) >> 16;
      }
    }
  });
}

template <int N>
struct Constant {
  constexpr operator int() const { return N; }
};

// A row of a usual width is one or two instructions, if the compiler knows the width.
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

void pool(const Bags& shared, int begin, int end) {
  const Bags bags = shared;
  if (holdsOneIdEach(bags.offsets, begin, end)) {
    const int32_t* key = bags.inverse + bags.offsets[begin];
    return withWidth(bags.width, [=](auto width) mutable {
      for (int row = begin; row < end; row++)
        copyRow(bags.pooled.data + row * bags.pooled.stride, bags.rows.data + *key++ * bags.rows.stride, width);
    });
  }
  for (int row = begin; row < end; row++) {
    const int first = bags.offsets[row], last = bags.offsets[row + 1];
    float* out = bags.pooled.data + row * bags.pooled.stride;
    const float scale = bags.mean && last > first ? 1.0f / (last - first) : 1.0f;
    forChunks(bags.width, [&](auto at) {
      auto sum = at.zero();
      for (int i = first; i < last; i++) sum += at.load(bags.rows.data + bags.inverse[i] * bags.rows.stride);
      at.store(out, sum * scale);
    });
  }
}

template <class Width>
INLINE void addTerm(const Bags& bags, Width width, int row, int key, float scale) {
  const float* gradient = bags.pooled.data + row * bags.pooled.stride;
  float* sum = bags.rows.data + key * bags.rows.stride;
  forChunks(width, [&](auto at) { at.store(sum, at.load(sum) + at.load(gradient) * scale); });
}

// Only for the keys of one slice. Terms are listed first, so that no branch guesses whose they are.
void unpool(const Bags& shared, int rows, int slice, int slices) {
  const Bags bags = shared;
  withWidth(bags.width, [=](auto width) {
    const auto fetchRow = [&](int row) { prefetch(bags.pooled.data + row * bags.pooled.stride, 4 * width); };
    if (slices == 1 && holdsOneIdEach(bags.offsets, 0, rows)) {
      const int32_t* keys = bags.inverse + bags.offsets[0];
      for (int row = 0; row < rows; row++) {
        if (row + 2 * kAhead < rows) fetchRow(row + 2 * kAhead);
        addTerm(bags, width, row, keys[row], 1);
      }
      return;
    }
    constexpr int kListed = 256;
    struct Term {
      int32_t row, key;
    } terms[kListed];
    int count = 0;
    const auto addTerms = [&] {
      for (int i = 0; i < count; i++) {
        if (i + kAhead < count) fetchRow(terms[i + kAhead].row);
        const auto [row, key] = terms[i];
        addTerm(bags, width, row, key, bags.mean ? 1.0f / (bags.offsets[row + 1] - bags.offsets[row]) : 1.0f);
      }
      count = 0;
    };
    for (int row = 0; row < rows; row++) {
      for (int i = bags.offsets[row]; i < bags.offsets[row + 1]; i++) {
        terms[count] = {row, bags.inverse[i]};
        count += (bags.inverse[i] >> kSliceShift & (slices - 1)) == slice;
        if (count == kListed) addTerms();
      }
    }
    addTerms();
  });
}

}  // namespace
}  // namespace recloom
