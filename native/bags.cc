// A batch's bags of ids: de-duplication, pooling and its gradient. See src/kernels/bags.ts.
#include <algorithm>
#include <cstring>

#include "binding.h"
#include "hash.h"

namespace recloom {
namespace {

struct Lookup {
  int32_t table, feature, mean, column;
};

struct Lookups {
  const Lookup *first, *last;
  size_t rows;
  Span<int32_t> offsets, inverse;

  explicit Lookups(const Args& args) : rows(args.integer("rows")), offsets(args.ints("offsets")), inverse(args.ints("inverse")) {
    const auto words = args.ints("lookups");
    first = reinterpret_cast<const Lookup*>(words.data);
    last = first + words.size / 4;
    for (const Lookup* lookup = first; lookup < last; lookup++) {
      require(lookup->table >= (lookup == first ? 0 : lookup[-1].table) && lookup->feature >= 0 && lookup->column >= 0, "lookups");
      require((lookup->feature + size_t{1}) * rows < offsets.size, "offsets");
    }
  }

  const int32_t* offsetsOf(const Lookup& lookup) const { return offsets.data + lookup.feature * rows; }

  template <class Body>
  void ofTable(int table, Body body) const {
    const Lookup* lookup = std::partition_point(first, last, [&](const Lookup& other) { return other.table < table; });
    for (; lookup < last && lookup->table == table; lookup++) body(*lookup);
  }

  void checkOffsets(const Lookup& lookup, size_t begin, size_t end) const {
    const int32_t* at = offsetsOf(lookup);
    int descends = 0;
    for (size_t row = begin; row < end; row++) descends |= at[row] > at[row + 1];
    require(!descends && at[begin] >= 0 && static_cast<size_t>(at[end]) <= inverse.size, "offsets");
  }

  void checkInverse(const Lookup& lookup, size_t begin, size_t end, int32_t least, int32_t limit) const {
    checkOffsets(lookup, begin, end);
    int outside = 0;
    for (int i = offsetsOf(lookup)[begin], stop = offsetsOf(lookup)[end]; i < stop; i++) outside |= (inverse[i] < least) | (inverse[i] >= limit);
    require(!outside, "inverse");
  }
};

struct Distinct {
  uint32_t low, high, occurrences, latest;
};

int32_t findDistinct(const Lookups& lookups, int table, const uint32_t* ids, const int32_t* times, size_t total, Distinct* distinct) {
  size_t mask = 15;
  while (mask < 2 * total) mask = 2 * mask + 1;
  int32_t* numbers = threadScratch<int32_t>(mask + 1);
  std::memset(numbers, 0xff, 4 * (mask + 1));
  int32_t count = 0;
  lookups.ofTable(table, [&](const Lookup& lookup) {
    const int32_t* offsets = lookups.offsetsOf(lookup);
    for (size_t i = offsets[0], end = offsets[lookups.rows]; i < end; i++) {
      const uint32_t low = ids[2 * i], high = ids[2 * i + 1];
      // The id is written down as the next new one first, so that no branch has to guess whether it is new.
      distinct[count] = {low, high, 0, 0};
      size_t at = hashId(low, high, 0);
      uint32_t number;
      for (;; at++) {
        number = std::min<uint32_t>(numbers[at & mask], count);
        if (((distinct[number].low ^ low) | (distinct[number].high ^ high)) == 0) break;
      }
      numbers[at & mask] = lookups.inverse[i] = number;
      distinct[number].occurrences++;
      count += number == static_cast<uint32_t>(count);
      if (i + 16 < end) __builtin_prefetch(&numbers[hashId(ids[2 * i + 32], ids[2 * i + 33], 0) & mask]);
    }
    for (size_t row = 0; times && row < lookups.rows; row++) {
      for (int i = offsets[row]; i < offsets[row + 1]; i++) {
        uint32_t& latest = distinct[lookups.inverse[i]].latest;
        latest = std::max<uint32_t>(latest, times[row]);
      }
    }
  });
  return count;
}

double dedupe(Backend& backend, const Args& args) {
  const Lookups lookups(args);
  const auto ids = args.array<uint32_t>("ids"), keys = args.array<uint32_t>("keys");
  const auto starts = args.ints("starts", 1), occurrences = args.ints("occurrences");
  const int32_t* times = args.optionalInts("times", lookups.rows);
  const int tables = starts.size - 1;
  std::vector<size_t> before(tables + 1);
  std::vector<bool> taken(lookups.offsets.size / std::max<size_t>(lookups.rows, 1) + 1);
  for (const Lookup* lookup = lookups.first; lookups.rows > 0 && lookup < lookups.last; lookup++) {
    const int32_t* offsets = lookups.offsetsOf(*lookup);
    require(lookup->table < tables && !taken[lookup->feature], "lookups");
    require(offsets[0] >= 0 && offsets[0] <= offsets[lookups.rows] && 2 * static_cast<size_t>(offsets[lookups.rows]) <= ids.size, "ids");
    taken[lookup->feature] = true;
    before[lookup->table + 1] += offsets[lookups.rows] - offsets[0];
  }
  // Features that overlapped would have threads write the same part of `inverse`.
  for (size_t feature = 0, end = 0; feature < taken.size(); feature++) {
    if (!taken[feature]) continue;
    require(static_cast<size_t>(lookups.offsets[feature * lookups.rows]) >= end, "offsets");
    end = lookups.offsets[(feature + 1) * lookups.rows];
  }
  for (int table = 0; table < tables; table++) before[table + 1] += before[table];
  require(keys.size >= 3 * before[tables] && occurrences.size >= before[tables], "keys");
  int32_t* latest = args.optionalInts("latest", before[tables]);
  Distinct* distinct = threadScratch<Distinct>(before[tables]);

  backend.pool.run(tables, [&](int table) {
    lookups.ofTable(table, [&](const Lookup& lookup) { lookups.checkOffsets(lookup, 0, lookups.rows); });
    starts[table + 1] = findDistinct(lookups, table, ids.data, times, before[table + 1] - before[table], distinct + before[table]);
  });
  starts[0] = 0;
  for (int table = 0; table < tables; table++) starts[table + 1] += starts[table];
  backend.pool.run(tables, [&](int table) {
    const int32_t start = starts[table];
    const Distinct* one = distinct + before[table];
    for (size_t i = start, end = starts[table + 1]; i < end; i++, one++) {
      keys[3 * i] = one->low;
      keys[3 * i + 1] = one->high;
      keys[3 * i + 2] = table;
      occurrences[i] = one->occurrences;
      if (latest) latest[i] = one->latest;
    }
    lookups.ofTable(table, [&](const Lookup& lookup) {
      for (int i = lookups.offsetsOf(lookup)[0], end = lookups.offsetsOf(lookup)[lookups.rows]; i < end; i++) lookups.inverse[i] += start;
    });
  });
  return 0;
}

struct Pooling : Lookups {
  int rowWidth, from, width, stride;
  Span<float> values, pooled;

  explicit Pooling(const Args& args)
      : Lookups(args), rowWidth(args.integer("rowWidth", 1)), from(args.integer("from", 0, rowWidth)), width(args.integer("to", from, rowWidth) - from),
        stride(args.integer("stride")), values(args.floats("values")), pooled(args.floats("pooled", rows * stride)) {
    for (const Lookup* lookup = first; lookup < last; lookup++) require(lookup->column <= stride - width, "stride");
  }

  Bags bagsOf(const Lookup& lookup) const {
    return {offsetsOf(lookup), inverse.data, lookup.mean != 0, {values.data + from, rowWidth}, {pooled.data + lookup.column, stride}, width};
  }
};

double pool(Backend& backend, const Args& args) {
  const Pooling pooling(args);
  backend.pool.split(pooling.rows, 64, [&](size_t begin, size_t end) {
    for (const Lookup* lookup = pooling.first; lookup < pooling.last; lookup++) {
      pooling.checkInverse(*lookup, begin, end, 0, pooling.values.size / pooling.rowWidth);
      backend.simd.pool(pooling.bagsOf(*lookup), begin, end);
    }
  });
  return 0;
}

double unpool(Backend& backend, const Args& args) {
  const Pooling pooling(args);
  const auto starts = args.ints("starts", 1);
  require(pooling.first == pooling.last || static_cast<size_t>(pooling.last[-1].table) < starts.size - 1, "lookups");
  const int tables = starts.size - 1;
  int slices = 1;  // With fewer tables than threads, the threads share each table's keys.
  while (tables * slices < backend.pool.threads() && slices < 8 && pooling.rows >= 1024) slices *= 2;
  backend.pool.run(tables * slices, [&](int task) {
    const int table = task / slices, slice = task % slices;
    const int64_t begin = starts[table], end = starts[table + 1];
    require(begin >= 0 && begin <= end && static_cast<size_t>(end) <= pooling.values.size / pooling.rowWidth, "starts");
    for (int64_t key = begin, stop; pooling.from == 0 && key < end; key = stop) {
      stop = std::min(end, ((key >> kSliceShift) + 1) << kSliceShift);
      if ((key >> kSliceShift & (slices - 1)) == slice) std::fill_n(&pooling.values[key * pooling.rowWidth], (stop - key) * pooling.rowWidth, 0.0f);
    }
    pooling.ofTable(table, [&](const Lookup& lookup) {
      pooling.checkInverse(lookup, 0, pooling.rows, begin, end);
      backend.simd.unpool(pooling.bagsOf(lookup), pooling.rows, slice, slices);
    });
  });
  return 0;
}

}  // namespace

const std::vector<Kernel> bagKernels{{"dedupe", dedupe}, {"pool", pool}, {"unpool", unpool}};

}  // namespace recloom
