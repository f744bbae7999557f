// A batch's bags of ids: de-duplication, pooling and its gradient. See src/native/table/bags.ts.
#include <algorithm>
#include <cstring>

#include "../runtime/binding.h"

namespace recloom {
namespace {

constexpr size_t kSmallTable = 1 << 14;  // ids whose hash table fits the second-level cache with room to spare

struct Lookup {
  int32_t table, feature, mean, column;
};

struct Lookups {
  const Lookup *first, *last;
  size_t rows;
  Span<int32_t> offsets, inverse;

  explicit Lookups(const Args& args)
      : rows(args.integer("rows")), offsets(args.ints("offsets")), inverse(args.ints("inverse")) {
    const auto words = args.ints("lookups");
    first = reinterpret_cast<const Lookup*>(words.data);
    last = first + words.size / 4;
    for (const Lookup* lookup = first; lookup < last; lookup++) {
      require(lookup->table >= (lookup == first ? 0 : lookup[-1].table) && lookup->feature >= 0 && lookup->column >= 0,
              "lookups");
      require((lookup->feature + size_t{1}) * rows < offsets.size, "offsets");
    }
  }

  const int32_t* offsetsOf(const Lookup& lookup) const { return offsets.data + lookup.feature * rows; }

  template <class Body>
  void ofTable(int table, Body body) const {
    const Lookup* lookup = std::partition_point(first, last, [&](const Lookup& other) { return other.table < table; });
    for (; lookup < last && lookup->table == table; lookup++) body(*lookup);
  }
};

// Points each id's `inverse` at the id's first appearance, and returns the number of those.
int32_t findFirsts(const Lookups& lookups, int table, const uint32_t* ids, size_t total) {
  const auto idAt = [ids](size_t i) { return ids[2 * i] | uint64_t{ids[2 * i + 1]} << 32; };
  int bits = 4;
  while (size_t{1} << bits < (total < kSmallTable ? 4 : 2) * total) bits++;
  const size_t mask = (size_t{1} << bits) - 1;
  const auto homeOf = [bits](uint64_t id) { return (id ^ id >> 29) * 0x9e3779b97f4a7c15u >> (64 - bits); };
  int32_t *firsts = threadScratch<int32_t>(mask + 1), *inverse = lookups.inverse.data;
  std::memset(firsts, 0xff, 4 * (mask + 1));
  int32_t count = 0;
  lookups.ofTable(table, [&](const Lookup& lookup) {
    const int32_t* offsets = lookups.offsetsOf(lookup);
    for (int32_t i = offsets[0], end = offsets[lookups.rows]; i < end; i++) {
      const uint64_t id = idAt(i);
      // An empty place reads as this very id, so that no branch has to guess whether it is new.
      const auto firstAt = [&](size_t at) { return firsts[at] + (firsts[at] >> 31 & (i + 1)); };
      size_t at = homeOf(id);
      while (idAt(firstAt(at)) != id) at = (at + 1) & mask;
      const int32_t first = firstAt(at);
      inverse[i] = firsts[at] = first;
      count += first == i;
      if (total >= kSmallTable && i < end - 16) __builtin_prefetch(&firsts[homeOf(idAt(i + 16))]);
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
    require(offsets[0] >= 0 && offsets[0] <= offsets[lookups.rows] &&
                2 * static_cast<size_t>(offsets[lookups.rows]) <= ids.size,
            "ids");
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

  backend.pool.run(tables, [&](int table) {
    lookups.ofTable(table, [&](const Lookup& lookup) {
      require(backend.simd.ascends(lookups.offsetsOf(lookup), lookups.rows, lookups.inverse.size), "offsets");
    });
    starts[table + 1] = findFirsts(lookups, table, ids.data, before[table + 1] - before[table]);
  });
  starts[0] = 0;
  for (int table = 0; table < tables; table++) starts[table + 1] += starts[table];
  backend.pool.run(tables, [&](int table) {
    int32_t next = starts[table], *inverse = lookups.inverse.data;
    std::fill(&occurrences[next], &occurrences[starts[table + 1]], 0);
    if (latest) std::fill(latest + next, latest + starts[table + 1], 0);
    lookups.ofTable(table, [&](const Lookup& lookup) {
      const int32_t* offsets = lookups.offsetsOf(lookup);
      for (size_t i = offsets[0], end = offsets[lookups.rows]; i < end; i++) {
        const size_t first = inverse[i];
        inverse[i] = next;
        next += first == i;
        const size_t key = inverse[i] = inverse[first];
        std::memcpy(&keys[3 * key], &ids[2 * i], 8);
        keys[3 * key + 2] = table;
        occurrences[key]++;
      }
      for (size_t row = 0; times && latest && row < lookups.rows; row++) {
        for (int i = offsets[row]; i < offsets[row + 1]; i++)
          latest[inverse[i]] = std::max<uint32_t>(latest[inverse[i]], times[row]);
      }
    });
  });
  return 0;
}

struct Pooling : Lookups {
  int rowWidth, from, width, stride;
  Span<float> values, pooled;

  explicit Pooling(const Args& args)
      : Lookups(args),
        rowWidth(args.integer("rowWidth", 1)),
        from(args.integer("from", 0, rowWidth)),
        width(args.integer("to", from, rowWidth) - from),
        stride(args.integer("stride")),
        values(args.floats("values")),
        pooled(args.floats("pooled", rows * stride)) {
    for (const Lookup* lookup = first; lookup < last; lookup++) require(lookup->column <= stride - width, "stride");
  }

  // The bags of the rows [begin, end), whose keys must lie in [least, limit).
  Bags bagsOf(const Simd& simd, const Lookup& lookup, size_t begin, size_t end, int32_t least, int32_t limit) const {
    const int32_t* at = offsetsOf(lookup);
    require(simd.ascends(at + begin, end - begin, inverse.size), "offsets");
    require(simd.within(inverse.data + at[begin], at[end] - at[begin], least, limit), "inverse");
    return {at,   inverse.data, lookup.mean != 0, {values.data + from, rowWidth}, {pooled.data + lookup.column, stride},
            width};
  }
};

double pool(Backend& backend, const Args& args) {
  const Pooling pooling(args);
  const size_t keys = pooling.values.size / pooling.rowWidth;
  // The rows of a piece stay in the second-level cache while every feature adds its columns.
  const size_t grain = std::clamp<size_t>(pooling.rows / (2 * backend.pool.threads()), 64,
                                          std::max(64, (1 << 16) / (pooling.stride | 1)));
  backend.pool.split(pooling.rows, grain, [&](size_t begin, size_t end) {
    for (const Lookup* lookup = pooling.first; lookup < pooling.last; lookup++) {
      backend.simd.pool(pooling.bagsOf(backend.simd, *lookup, begin, end, 0, keys), begin, end);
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
      if ((key >> kSliceShift & (slices - 1)) == slice)
        std::fill_n(&pooling.values[key * pooling.rowWidth], (stop - key) * pooling.rowWidth, 0.0f);
    }
    pooling.ofTable(table, [&](const Lookup& lookup) {
      backend.simd.unpool(pooling.bagsOf(backend.simd, lookup, 0, pooling.rows, begin, end), pooling.rows, slice,
                          slices);
    });
  });
  return 0;
}

}  // namespace

const std::vector<Kernel> bagKernels{{"dedupe", dedupe}, {"pool", pool}, {"unpool", unpool}};

}  // namespace recloom
