// Free text as the ids of its words. The reference, which also makes the table of characters, is
// src/native/scan/lists/words.ts.
#pragma once

#include <vector>

#include "quoted.h"

namespace recloom {

constexpr size_t kBasicPlane = 0x10000;

// Keeps its memory from one text to the next.
class WordSplitter {
 public:
  // characters: [kBasicPlane]. Bytes that are not UTF-8 read as Latin-1.
  void split(Text text, const int32_t* characters) {
    words_.clear();
    starts_.assign(1, 0);
    const bool isEncoded = isUtf8(text);
    for (size_t at = 0; at < text.size() && count() < kMaxWords;) {
      uint32_t code = static_cast<uint8_t>(text[at++]);
      if (code >= 0x80 && isEncoded) {
        const int continuations = 1 + (code >= 0xe0) + (code >= 0xf0);
        code &= 0x3f >> continuations;
        for (int left = continuations; left > 0; left--) code = code << 6 | (text[at++] & 0x3f);
      }
      const bool isSingle = (code >= 0x1f000 && code <= 0x1faff) || (code >= 0x20000 && code <= 0x3ffff);
      if (code < kBasicPlane) {
        addEntry(characters[code]);
      } else if (isSingle) {
        addSingle(code);
      } else {
        appendUtf8(code, words_);
      }
    }
    endWord();
  }

  size_t count() const { return starts_.size() - 1; }

  // The id of `length` words from the word `first`, with spaces between them.
  uint64_t idOf(size_t first, size_t length) const {
    return xxh64(Text(words_).substr(starts_[first], starts_[first + length] - starts_[first] - 1));
  }

 private:
  void addEntry(int32_t entry) {
    if (entry < 0) return addSingle(-entry & 0xffff);
    if (entry == static_cast<int32_t>(CharacterClass::Gap)) return endWord();
    if (entry == static_cast<int32_t>(CharacterClass::Ignored)) return;
    appendUtf8(entry & 0xffff, words_);
    if (entry >> 16) appendUtf8(entry >> 16, words_);
  }

  void addSingle(uint32_t code) {
    endWord();
    appendUtf8(code, words_);
    endWord();
  }

  void endWord() {
    if (words_.size() == starts_.back() || count() == kMaxWords) return;
    words_ += ' ';
    starts_.push_back(words_.size());
  }

  std::string words_;  // Each is followed by a space.
  std::vector<size_t> starts_;
};

}  // namespace recloom
