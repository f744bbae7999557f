// Finding ids in an export's cached blocks. The reference is src/native/table/blocks.ts.
#include <algorithm>
#include <cstring>

#include "../runtime/binding.h"
#include "../runtime/hash.h"
#include "places.h"

namespace recloom {
namespace {

// So many keys go through each step together, so that their reads of memory overlap.
constexpr size_t kKeysTogether = 32;
// The ids of a usual block fill this many cache lines.
constexpr size_t kIdLines = 3;
constexpr size_t kIdsAt = offsetof(Block, ids) / sizeof(int32_t);

struct DirectorySlot {
  double tag, position;
};
static_assert(sizeof(DirectorySlot) == 2 * sizeof(RingSlot));

// The id's number among the block's, or `count`. It has no early exit, which would be mispredicted for most keys.
size_t findId(const int32_t* ids, size_t count, const Key& key) {
  uint64_t wanted;
  std::memcpy(&wanted, &key, sizeof wanted);
  size_t found = count;
  for (size_t at = 0; at < count; at++) {
    uint64_t id;
    std::memcpy(&id, ids + 2 * at, sizeof id);
    found = id == wanted ? at : found;
  }
  return found;
}

// keys: [keys]. Fills stored: [keys, words] and places: [keys]. Returns how many keys' blocks are not in the ring.
double readCached(Backend&, const Args& args) {
  const auto keys = args.structs<Key>("keys");
  const auto tables = args.structs<CachedTable>("tables");
  const auto directory = args.structs<DirectorySlot>("directory", 1);
  const auto ring = args.array<int32_t>("ring", 0, size_t{1} << 32);
  const size_t words = args.integer("words", 1, 1 << 17);
  const auto stored = args.ints("stored", keys.size * words), places = args.ints("places", keys.size);
  const double oldest = args.number("written") - ring.size, wrappedAt = args.number("wrappedAt");
  require(reinterpret_cast<uintptr_t>(directory.data) % alignof(DirectorySlot) == 0, "directory");
  for (size_t table = 0; table < tables.size; table++)
    require(tables[table].bits >= 0 && tables[table].bits <= 31 && tables[table].firstBlock >= 0, "tables");

  size_t waiting = 0;
  for (size_t first = 0; first < keys.size; first += kKeysTogether) {
    // For each key that is found: its number, and where its block starts, and then its embedding.
    size_t hits = 0, found[kKeysTogether];
    const int32_t* starts[kKeysTogether];
    for (size_t at = first; at < std::min(keys.size, first + kKeysTogether); at++) {
      const auto [low, high, table] = keys[at];
      require(size_t(table) < tables.size, "keys");
      const uint32_t hash = mix32(hashId(low, high, kGolden) ^ high ^ kGolden);
      const size_t number = size_t(tables[table].firstBlock) + (hash >> 1 >> (31 - tables[table].bits));
      const auto [tag, position] = directory[number < directory.size ? number : number % directory.size];
      if (tag != number + 1 || !(position >= oldest)) {
        places[at] = kWaiting;
        waiting++;
        continue;
      }
      const double start = position - wrappedAt + (position < wrappedAt ? ring.size : 0);
      require(start >= 0 && start + kIdsAt <= ring.size, "directory");
      starts[hits] = &ring[size_t(start)];
      for (size_t line = 0; line < kIdLines; line++) __builtin_prefetch(starts[hits] + line * kCacheLineWords);
      found[hits++] = at;
    }
    for (size_t hit = 0; hit < hits; hit++) {
      const size_t count = static_cast<uint32_t>(reinterpret_cast<const Block*>(starts[hit])->count);
      const int32_t* const ids = starts[hit] + kIdsAt;
      require(size_t(ids - ring.data) + count * (2 + words) <= ring.size, "ring");
      const size_t number = findId(ids, count, keys[found[hit]]);
      starts[hit] = number < count ? ids + 2 * count + number * words : nullptr;
      __builtin_prefetch(starts[hit]);
    }
    for (size_t hit = 0; hit < hits; hit++) {
      int32_t* const into = &stored[found[hit] * words];
      places[found[hit]] = starts[hit] ? kFirstSlot : kAbsent;
      if (starts[hit])
        std::memmove(into, starts[hit], words * sizeof(int32_t));
      else
        std::fill_n(into, words, 0);
    }
  }
  return waiting;
}

}  // namespace

const std::vector<Kernel> blockKernels{{"readCached", readCached}};

}  // namespace recloom
