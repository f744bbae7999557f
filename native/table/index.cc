// Probing of the id index. Its layout is described in src/native/table/id-index.ts.
#include <cstring>

#include "../runtime/hash.h"
#include "../runtime/pages.h"

namespace recloom {
namespace {

constexpr int kPartitions = 1024, kSegments = 64, kHeaderWords = 4, kAhead = 12, kBurst = 8;
constexpr size_t kGrain = 1024;
constexpr int32_t kAbsent = 0, kWaiting = 1, kPending = INT_MIN;
constexpr uint32_t kChanged = 0x80000000u;
enum Field { Low, High, Place, Count, LastStep, LastTime };
enum Header { Size, Limit };

inline uint32_t partitionOf(const uint32_t* id, uint32_t hash) { return mix32(hash ^ id[High] ^ kGolden) >> 22; }

// Where the search for an id starts.
struct Home {
  uint32_t *header, *entry, *end;
};

class Table {
 public:
  Table(const Pages& pages, Span<int32_t> tables, size_t table) {
    require(table < tables.size / 2, "table");
    split_ = tables[2 * table] != 0;
    words = tables[2 * table + 1];
    require(words == 4 || words == 6, "tables");
    for (int i = 0; i < (split_ ? kSegments : 1); i++) {
      const auto page = pages.page(table * kSegments + i);
      require(page.size >= kHeaderWords + words, "pages");
      headers_[i] = reinterpret_cast<uint32_t*>(page.data);
      capacities_[i] = (page.size - kHeaderWords) / words;
    }
  }

  Home home(const uint32_t* id) const {
    const uint32_t hash = hashId(id[Low], id[High], kGolden);
    const int segment = split_ ? partitionOf(id, hash) / (kPartitions / kSegments) : 0;
    uint32_t* entries = headers_[segment] + kHeaderWords;
    const uint64_t capacity = capacities_[segment];
    return {headers_[segment], entries + ((hash >> 7) * capacity >> 25) * words, entries + capacity * words};
  }

  // The id's entry, or the empty one where it would go.
  uint32_t* probe(const Home& home, const uint32_t* id) const {
    uint32_t* entry = home.entry;
    while (entry[Place] != kAbsent && (entry[Low] != id[Low] || entry[High] != id[High])) {
      if ((entry += words) == home.end) entry = home.header + kHeaderWords;
      require(entry != home.entry, "a segment has no empty entry");
    }
    return entry;
  }

  // The id's entry, made if new; null if its segment is at its limit.
  uint32_t* claim(const Home& start, const uint32_t* id) const {
    uint32_t* entry = probe(start, id);
    if (entry[Place] != kAbsent) return entry;
    if (start.header[Size] >= start.header[Limit]) return nullptr;
    start.header[Size]++;
    entry[Low] = id[Low];
    entry[High] = id[High];
    entry[Place] = kWaiting;
    return entry;
  }

  Home fetch(const uint32_t* id) const {
    const Home start = home(id);
    __builtin_prefetch(start.entry);
    __builtin_prefetch(start.entry + 16);
    __builtin_prefetch(start.entry + 32);
    return start;
  }

  size_t words;

 private:
  bool split_;
  uint32_t* headers_[kSegments];
  uint32_t capacities_[kSegments];
};

struct Index {
  const Pages& pages;
  Span<int32_t> tables;
  explicit Index(const Args& index) : pages(Pages::from(index)), tables(index.ints("tables")) {}
};

double observe(Backend& backend, const Args& args) {
  const Index index(args.nested("index"));
  const auto places = args.ints("places"), starts = args.ints("starts", 1);
  const size_t tables = starts.size - 1;
  const auto next = args.ints("next", tables), thresholds = args.ints("thresholds", tables),
             occurrences = args.ints("occurrences", places.size);
  const auto keys = args.array<uint32_t>("keys", 3 * places.size);
  const int32_t* latest = args.optionalInts("latest", places.size);
  const int step = args.integer("step");
  const auto count = [&](uint32_t* entry, size_t words, size_t table, size_t i) {
    const uint32_t total = std::min((entry[Count] & ~kChanged) + occurrences[i], ~kChanged);
    entry[Count] = total | kChanged;
    if (words > LastStep) {
      entry[LastStep] = step;
      if (latest) entry[LastTime] = std::max<uint32_t>(entry[LastTime], latest[i]);
    }
    places[i] = entry[Place] == kWaiting && static_cast<int32_t>(total) >= thresholds[table] ? kAbsent : entry[Place];
  };
  struct Stretch {
    size_t table, begin, end;
  };
  std::vector<Stretch> stretches;
  for (size_t number = 0; number < tables; number++) {
    const size_t begin = next[number], end = starts[number + 1];
    require(begin <= end && end <= places.size, "starts");
    for (size_t i = begin; i < end; i += kGrain) stretches.push_back({number, i, std::min(end, i + kGrain)});
  }

  // Known ids move no entry, so all threads share them, even within one table.
  backend.pool.run(args.flag("resumes") ? 0 : stretches.size(), [&](int stretch) {
    auto [number, i, end] = stretches[stretch];
    const Table table(index.pages, index.tables, number);
    // Fetches go out in bursts: one at a time, between mispredicted probes, their page walks do not overlap.
    Home homes[2 * kBurst];
    for (size_t fetched = i; i < end; i++) {
      if (fetched <= i + kBurst) {
        for (; fetched < std::min(end, i + 2 * kBurst); fetched++)
          homes[fetched % (2 * kBurst)] = table.fetch(&keys[3 * fetched]);
      }
      uint32_t* entry = table.probe(homes[i % (2 * kBurst)], &keys[3 * i]);
      if (entry[Place] == kAbsent)
        places[i] = kPending;
      else
        count(entry, table.words, number, i);
    }
  });
  backend.pool.run(tables, [&](int number) {
    size_t i = next[number], end = starts[number + 1];
    if (i == end) return;
    const Table table(index.pages, index.tables, number);
    // The new ids are listed first, so that no branch has to guess which they are.
    uint32_t* fresh = threadScratch<uint32_t>(end - i);
    size_t listed = 0;
    for (; i < end; i++) fresh[listed] = i, listed += places[i] == kPending;
    for (size_t at = 0, fetched = 0; at < listed; at++) {
      for (; fetched < std::min(listed, at + kAhead); fetched++) table.fetch(&keys[3 * fresh[fetched]]);
      const uint32_t* id = &keys[3 * size_t{fresh[at]}];
      uint32_t* entry = table.claim(table.home(id), id);
      if (!entry) {
        i = fresh[at];
        break;
      }
      count(entry, table.words, number, fresh[at]);
    }
    next[number] = i;
  });
  return 0;
}

double pickAbsent(Backend&, const Args& args) {
  const auto places = args.ints("places"), starts = args.ints("starts", 1),
             tallies = args.ints("tallies", 3 * (starts.size - 1));
  const auto keys = args.ints("keys", 3 * places.size), picked = args.ints("picked", 3 * places.size),
             origins = args.ints("origins", places.size);
  size_t count = 0;
  for (size_t table = 0; table + 1 < starts.size; table++) {
    const size_t begin = starts[table], end = starts[table + 1], before = count;
    require(begin <= end && end <= places.size, "starts");
    int32_t waiting = 0, inMemory = 0;
    for (size_t i = begin; i < end; i++) waiting += places[i] == kWaiting, inMemory += places[i] > kWaiting;
    for (size_t i = begin; i < end; i++) origins[count] = i, count += places[i] == kAbsent;
    tallies[3 * table] = count - before, tallies[3 * table + 1] = waiting, tallies[3 * table + 2] = inMemory;
  }
  for (size_t i = 0; i < count; i++) std::memcpy(&picked[3 * i], &keys[size_t{3} * origins[i]], 12);
  return count;
}

// Calls body(entry, place) for keys of any tables, in parallel.
template <class Body>
double visit(Backend& backend, const Args& args, Body body) {
  const Index index(args.nested("index"));
  const auto places = args.ints("places");
  const auto keys = args.array<uint32_t>("keys", 3 * places.size);
  std::vector<Table> tables;
  tables.reserve(index.tables.size / 2);
  for (size_t i = 0; i < index.tables.size / 2; i++) tables.emplace_back(index.pages, index.tables, i);
  for (size_t i = 0; i < places.size; i++) require(keys[3 * i + 2] < tables.size(), "keys");
  backend.pool.split(places.size, kGrain, [&](size_t i, size_t end) {
    for (const uint32_t* key = &keys[3 * i]; i < end; i++, key += 3) {
      if (i + kAhead < end) tables[key[3 * kAhead + 2]].fetch(key + 3 * kAhead);
      const Table& table = tables[key[2]];
      body(table.probe(table.home(key), key), places[i]);
    }
  });
  return 0;
}

double findPlaces(Backend& backend, const Args& args) {
  return visit(backend, args, [](const uint32_t* entry, int32_t& place) { place = entry[Place]; });
}

double setPlaces(Backend& backend, const Args& args) {
  return visit(backend, args, [](uint32_t* entry, int32_t place) {
    require(entry[Place] != kAbsent && place != kAbsent, "keys");
    entry[Place] = place;
  });
}

inline void moveEntry(uint32_t* to, const uint32_t* from, size_t words) {
  std::memmove(to, from, 16);
  if (words > LastStep) std::memmove(to + LastStep, from + LastStep, 8);
}

double putEntries(Backend&, const Args& args) {
  const Index index(args.nested("index"));
  const Table table(index.pages, index.tables, args.integer("table"));
  const auto entries = args.array<uint32_t>("entries");
  size_t at = 0;
  for (; at + table.words <= entries.size; at += table.words) {
    if (at + (kAhead + 1) * table.words <= entries.size) table.fetch(&entries[at + kAhead * table.words]);
    if (entries[at + Place] == kAbsent) continue;
    uint32_t* entry = table.claim(table.home(&entries[at]), &entries[at]);
    if (!entry) break;
    moveEntry(entry, &entries[at], table.words);
  }
  return at;
}

double selectEntries(Backend& backend, const Args& args) {
  const auto entries = args.array<uint32_t>("entries"), selected = args.array<uint32_t>("selected");
  const size_t words = args.integer("words", 4, 6), count = entries.size / words;
  require(words != 5, "words");
  const bool waiting = args.flag("waiting");
  const uint32_t needed = args.flag("changedOnly") ? kChanged : 0;
  // Entries that are not chosen count as one partition more, so that this pass has no branch.
  uint16_t* partitions = threadScratch<uint16_t>(count);
  uint32_t* positions = threadScratch<uint32_t>(count);
  backend.pool.split(count, 4 * kGrain, [=](size_t i, size_t end) {
    for (; i < end; i++) {
      const uint32_t* entry = &entries[i * words];
      const bool chosen =
          (entry[Place] != kAbsent) & ((entry[Place] == kWaiting) == waiting) & ((entry[Count] & needed) == needed);
      partitions[i] =
          std::max<uint32_t>(partitionOf(entry, hashId(entry[Low], entry[High], kGolden)), !chosen * kPartitions);
    }
  });
  // The chosen ones are listed, so that the passes below have no branch either.
  uint32_t next[kPartitions + 1] = {};
  size_t listed = 0;
  for (size_t i = 0; i < count; i++) {
    const uint32_t partition = partitions[i];
    partitions[listed] = partition, positions[listed] = i;
    listed += partition < kPartitions;
  }
  for (size_t i = 0; i < listed; i++) next[partitions[i] + 1]++;
  for (int partition = 0; partition < kPartitions; partition++) next[partition + 1] += next[partition];
  require(next[kPartitions] * words <= selected.size, "selected");
  for (size_t i = 0; i < listed; i++)
    moveEntry(&selected[next[partitions[i]]++ * words], &entries[positions[i] * words], words);
  return next[kPartitions];
}

double copyColumn(Backend& backend, const Args& args) {
  enum { Kept, Cleared, Set };
  const size_t stride = args.integer("stride", 1), fromStride = args.integer("fromStride");
  const auto into = args.array<uint32_t>("into");
  const size_t count = (into.size + stride - 1) / stride;
  const auto from = args.array<uint32_t>("from", count ? (count - 1) * fromStride + 1 : 0);
  const int changed = args.integer("changed", Kept, Set);
  const uint32_t keep = changed == Cleared ? ~kChanged : ~0u, add = changed == Set ? kChanged : 0;
  backend.pool.split(count, 16 * kGrain, [=](size_t i, size_t end) {
    for (; i < end; i++) into[i * stride] = (from[i * fromStride] & keep) | add;
  });
  return 0;
}

}  // namespace

const std::vector<Kernel> indexKernels{
    {"observe", observe},       {"pickAbsent", pickAbsent},       {"findPlaces", findPlaces}, {"setPlaces", setPlaces},
    {"putEntries", putEntries}, {"selectEntries", selectEntries}, {"copyColumn", copyColumn}};

}  // namespace recloom
