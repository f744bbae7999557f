// The value of one cell of text. Twin of src/native/scan/cells.ts.
#pragma once

#include <array>
#include <cmath>
#include <cstdlib>
#include <string>

#include "../runtime/xxh64.h"

namespace recloom {

using Text = std::string_view;

inline bool isDigit(char c) { return c >= '0' && c <= '9'; }

inline Text trim(Text cell) {
  while (!cell.empty() && cell.front() == ' ') cell.remove_prefix(1);
  while (!cell.empty() && cell.back() == ' ') cell.remove_suffix(1);
  return cell;
}

inline Text unwrap(Text cell, char open, char close) {
  return cell.size() >= 2 && cell.front() == open && cell.back() == close ? cell.substr(1, cell.size() - 2) : cell;
}

inline bool isUtf8(Text text) {
  size_t at = 0;
  for (uint64_t word; text.size() - at >= 8 && (std::memcpy(&word, &text[at], 8), !(word & 0x8080808080808080));)
    at += 8;
  while (at < text.size()) {
    const uint8_t lead = text[at++];
    if (lead < 0x80) continue;
    const size_t more = 1 + (lead >= 0xe0) + (lead >= 0xf0);
    uint32_t code = lead & 0x3f >> more;
    if (lead < 0xc2 || lead > 0xf4 || text.size() - at < more) return false;
    for (size_t end = at + more; at < end; at++) {
      if ((text[at] & 0xc0) != 0x80) return false;
      code = code << 6 | (text[at] & 0x3f);
    }
    if (code < 1u << (5 * more + 1) || code > 0x10ffff || code >> 11 == 0x1b) return false;
  }
  return true;
}

inline bool isMissing(Text cell) {
  if (cell.empty() || cell.size() > 4) return cell.empty();
  for (Text word : {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "None", "\\N", "?"}) {
    if (cell == word) return true;
  }
  return false;
}

inline bool parseWhole(Text cell, char decimal, uint64_t& id) {
  const bool negative = !cell.empty() && cell[0] == '-';
  const size_t first = negative;
  size_t at = first;
  for (id = 0; at < cell.size() && isDigit(cell[at]); at++) {
    if (__builtin_mul_overflow(id, 10, &id) || __builtin_add_overflow(id, cell[at] - '0', &id)) return false;
  }
  if (at == first || (cell[first] == '0' && (negative || at > first + 1))) return false;
  if (at < cell.size() &&
      (cell[at] != decimal || at + 1 == cell.size() || cell.find_first_not_of('0', at + 1) != Text::npos))
    return false;
  if (negative && id > uint64_t{1} << 63) return false;
  if (negative) id = 0 - id;
  return true;
}

inline uint64_t parseId(Text cell, char decimal) {
  uint64_t id;
  return parseWhole(cell, decimal, id) ? id : xxh64(isMissing(cell) ? Text("") : cell);
}

// Hashed ids mostly have eight digits, which are checked and joined all at once.
[[gnu::always_inline]] inline bool parseEightHex(const char* cell, uint64_t& id) {
  constexpr uint64_t ones = 0x0101010101010101, tops = ones << 7;
  const auto within = [](uint64_t word, char low, char high) {
    return (word + ones * (128 - low)) & ~(word + ones * (127 - high));
  };
  uint64_t word;
  std::memcpy(&word, cell, 8);
  const uint64_t letters = within(word | ones * 32, 'a', 'f') & tops;
  const bool valid = ((within(word, '0', '9') | letters) & ~word & tops) == tops;
  word = __builtin_bswap64((word & ones * 15) + (letters >> 7) * 9);
  word = (word | word >> 4) & 0x00ff00ff00ff00ff;
  word = (word | word >> 8) & 0x0000ffff0000ffff;
  id = (word | word >> 16) & 0xffffffff;
  return valid;
}

// Up to seven digits at the start of eight bytes. Returns how many they are; with none, `value` has no meaning.
[[gnu::always_inline]] inline int parseLeadingDigits(const char* cell, uint32_t& value) {
  constexpr uint64_t ones = 0x0101010101010101;
  uint64_t word;
  std::memcpy(&word, cell, 8);
  word ^= ones * '0';
  const int count = __builtin_ctzll((((word + ones * 118) | word) & ones << 7) | uint64_t{1} << 63) / 8;
  word <<= -8 * count & 63;
  word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
  word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
  value = word * 10000 + (word >> 32);
  return count;
}

inline bool parseHex(Text cell, uint64_t& id) {
  static constexpr auto digits = [] {
    std::array<uint8_t, 256> table{};
    for (int c = 0; c < 256; c++)
      table[c] = c >= '0' && c <= '9' ? c - '0' : (c | 32) >= 'a' && (c | 32) <= 'f' ? (c | 32) - 'a' + 10 : 16;
    return table;
  }();
  uint64_t value = 0;
  unsigned seen = 0;
  for (uint8_t c : cell) {
    seen |= digits[c];
    value = value << 4 | digits[c];
  }
  const bool valid = seen < 16 && cell.size() <= 16;
  id = valid ? value : 0;
  return valid || isMissing(cell);
}

// Missing is NaN. Values beyond float32 are refused.
inline bool parseNumber(Text cell, char decimal, float& value) {
  static constexpr double powers[] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                      1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  const size_t size = cell.size();
  size_t at = size > 0 && (cell[0] == '-' || cell[0] == '+'), digits = 0, fraction = 0;
  uint64_t mantissa = 0;
  for (; at < size && isDigit(cell[at]); at++, digits++) mantissa = mantissa * 10 + (cell[at] - '0');
  if (at < size && cell[at] == decimal) {
    for (at++; at < size && isDigit(cell[at]); at++, digits++, fraction++) mantissa = mantissa * 10 + (cell[at] - '0');
  }
  if (digits == 0) {
    value = NAN;
    return isMissing(cell);
  }
  if (at == size && digits <= 15) {
    const double exact = fraction ? static_cast<int64_t>(mantissa) / powers[fraction] : static_cast<int64_t>(mantissa);
    value = cell[0] == '-' ? -exact : exact;
    return true;
  }
  if (at < size && (cell[at] | 32) != 'e') return false;
  std::string copy(cell);
  if (const size_t point = copy.find(decimal); point != Text::npos) copy[point] = '.';
  char* end;
  value = std::strtod(copy.c_str(), &end);
  return end == copy.c_str() + size && std::isfinite(value);
}

}  // namespace recloom
