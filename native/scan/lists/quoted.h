// Strings in quotes, as JSON, Python, R and Postgres write a list's items. The reference is
// src/native/scan/lists/quoted.ts.
#pragma once

#include "../cells.h"

namespace recloom {

// The place of the quote that closes the one at `start`, or npos.
inline size_t closingQuote(Text text, size_t start) {
  for (size_t at = start + 1; at < text.size(); at++) {
    if (text[at] == text[start]) return at;
    if (text[at] == '\\') at++;
  }
  return Text::npos;
}

// A surrogate has no UTF-8 form, and becomes the replacement character.
inline void appendUtf8(uint32_t code, std::string& out) {
  constexpr uint32_t kReplacement = 0xfffd;
  constexpr uint8_t kLeadBits[] = {0, 0xc0, 0xe0, 0xf0};
  if (isSurrogate(code)) code = kReplacement;
  int continuations = (code >= kFirstCodePoint[1]) + (code >= kFirstCodePoint[2]) + (code >= kFirstCodePoint[3]);
  out += static_cast<char>(kLeadBits[continuations] | code >> (6 * continuations));
  while (continuations-- > 0) out += static_cast<char>(0x80 | (code >> (6 * continuations) & 0x3f));
}

inline uint32_t joinSurrogates(uint32_t high, uint32_t low) {
  return kFirstCodePoint[3] + ((high - kFirstHighSurrogate) << 10) + (low - kFirstLowSurrogate);
}

// Takes \xXX, \uXXXX or \U000XXXXX from the start of `rest`, if it is there.
inline bool takeCodeEscape(Text& rest, uint64_t& code) {
  if (rest.size() < 2 || rest[0] != '\\') return false;
  const size_t count = rest[1] == 'x' ? 2 : rest[1] == 'u' ? 4 : rest.substr(1, 4) == "U000" ? 8 : 0;
  const Text digits = rest.substr(2, count);
  if (count == 0 || digits.size() < count || isMissing(digits) || !parseHex(digits, code)) return false;
  rest.remove_prefix(2 + count);
  return true;
}

// Appends the text that a string's inside stands for, which is never longer than the inside.
inline void appendUnescaped(Text rest, std::string& out) {
  constexpr Text kLetters = "ntrbf", kMeanings = "\n\t\r\b\f";
  while (!rest.empty()) {
    uint64_t code = 0, low = 0;
    if (takeCodeEscape(rest, code)) {
      Text after = rest;
      const bool isHigh = code >= kFirstHighSurrogate && code < kFirstLowSurrogate;
      if (isHigh && takeCodeEscape(after, low) && low >= kFirstLowSurrogate && low <= kLastSurrogate) {
        code = joinSurrogates(code, low);
        rest = after;
      }
      appendUtf8(code, out);
      continue;
    }
    const bool isEscape = rest[0] == '\\' && rest.size() > 1;
    const size_t letter = isEscape ? kLetters.find(rest[1]) : Text::npos;
    out += letter != Text::npos ? kMeanings[letter] : rest[isEscape];
    rest.remove_prefix(1 + isEscape);
  }
}

}  // namespace recloom
