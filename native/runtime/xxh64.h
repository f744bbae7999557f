// XXH64 with seed 0, on a little-endian CPU.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace recloom {

[[gnu::always_inline]] inline uint64_t xxh64(std::string_view text) {
  constexpr uint64_t p1 = 0x9e3779b185ebca87, p2 = 0xc2b2ae3d27d4eb4f, p3 = 0x165667b19e3779f9, p4 = 0x85ebca77c2b2ae63,
                     p5 = 0x27d4eb2f165667c5;
  const char *at = text.data(), *end = at + text.size();
  const auto take = [&](size_t bytes) {
    uint64_t value = 0;
    std::memcpy(&value, at, bytes);
    at += bytes;
    return value;
  };
  const auto rotate = [](uint64_t value, int bits) { return value << bits | value >> (64 - bits); };
  const auto round = [&](uint64_t sum, uint64_t value) { return rotate(sum + value * p2, 31) * p1; };
  uint64_t hash = p5;
  if (text.size() >= 32) {
    uint64_t sums[] = {p1 + p2, p2, 0, 0 - p1};
    while (end - at >= 32) {
      for (uint64_t& sum : sums) sum = round(sum, take(8));
    }
    hash = rotate(sums[0], 1) + rotate(sums[1], 7) + rotate(sums[2], 12) + rotate(sums[3], 18);
    for (uint64_t sum : sums) hash = (hash ^ round(0, sum)) * p1 + p4;
  }
  hash += text.size();
  while (end - at >= 8) hash = rotate(hash ^ round(0, take(8)), 27) * p1 + p4;
  if (end - at >= 4) hash = rotate(hash ^ take(4) * p1, 23) * p2 + p3;
  while (at < end) hash = rotate(hash ^ take(1) * p5, 11) * p1;
  hash = (hash ^ hash >> 33) * p2;
  hash = (hash ^ hash >> 29) * p3;
  return hash ^ hash >> 32;
}

}  // namespace recloom
