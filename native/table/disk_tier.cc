// The disk tier's loops over all of a batch's keys. The arguments are described in src/native/table/disk-tier.ts.
// They do not branch on where a key is, which would be mispredicted.
#include <algorithm>

#include "../runtime/binding.h"
#include "places.h"

namespace recloom {
namespace {

double changeHeat(Backend&, const Args& args) {
  constexpr size_t kBlock = 256, kByteValues = 256;
  const auto heat = args.array<uint8_t>("heat"), next = args.array<uint8_t>("next", kByteValues);
  const auto places = args.ints("places");
  const int counted = args.integer("counted");
  size_t count = 0;
  for (size_t begin = 0; begin < places.size; begin += kBlock) {
    uint32_t slots[kBlock];
    size_t listed = 0;
    for (size_t i = begin; i < std::min(places.size, begin + kBlock); i++) {
      slots[listed] = places[i];
      listed += places[i] >= kFirstSlot;
    }
    // The step before has pushed the bytes out of the cache, so a block's are all asked for at once.
    for (size_t at = 0; at < listed; at++) {
      require(slots[at] < heat.size, "places");
      __builtin_prefetch(&heat[slots[at]], 1);
    }
    for (size_t at = 0; at < listed; at++) {
      uint8_t& value = heat[slots[at]];
      count += value == counted;
      value = next[value];
    }
  }
  return count;
}

double pickOnDisk(Backend&, const Args& args) {
  const auto places = args.ints("places");
  const auto keys = args.structs<Key>("keys", places.size);
  const Args picked = args.nested("picked");
  const auto pickedKeys = picked.structs<Key>("keys", places.size);
  const auto addresses = picked.ints("places", places.size), origins = picked.ints("origins", places.size);
  size_t count = 0;
  for (size_t i = 0; i < places.size; i++) {
    const int32_t place = places[i];
    pickedKeys[count] = keys[i];
    addresses[count] = ~place;
    origins[count] = i;
    count += place < 0;
  }
  return count;
}

}  // namespace

extern const std::vector<Kernel> diskTierKernels{{"changeHeat", changeHeat}, {"pickOnDisk", pickOnDisk}};

}  // namespace recloom
