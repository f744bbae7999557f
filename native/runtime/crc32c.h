// CRC-32C. See src/native/checksum.ts.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

namespace recloom {

inline uint32_t crcByTable(uint32_t crc, const uint8_t* at, const uint8_t* end) {
  constexpr uint32_t kPolynomial = 0x82f63b78u;  // Castagnoli's, with its bits reversed
  static constexpr auto table = [] {
    std::array<uint32_t, 256> words{};
    for (uint32_t byte = 0; byte < 256; byte++) {
      words[byte] = byte;
      for (int bit = 0; bit < 8; bit++) words[byte] = words[byte] >> 1 ^ (words[byte] & 1) * kPolynomial;
    }
    return words;
  }();
  for (; at < end; at++) crc = crc >> 8 ^ table[(crc ^ *at) & 0xff];
  return crc;
}

#if defined(__x86_64__)
__attribute__((target("sse4.2"))) inline uint32_t crcByInstruction(uint64_t crc, const uint8_t* at,
                                                                   const uint8_t* end) {
  for (uint64_t word; end - at >= 8; at += 8) {
    std::memcpy(&word, at, 8);
    crc = __builtin_ia32_crc32di(crc, word);
  }
  return crcByTable(crc, at, end);
}
#endif

inline uint32_t crc32cOf(const uint8_t* bytes, size_t length, uint32_t previous) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("sse4.2")) return ~crcByInstruction(~previous, bytes, bytes + length);
#endif
  return ~crcByTable(~previous, bytes, bytes + length);
}

}  // namespace recloom
