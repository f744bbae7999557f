// JSON Lines to row records. See src/native/scan/text-json.ts.
#pragma once

#include "record.h"

namespace recloom {

constexpr int kDeepest = 64;

class JsonScanner : protected Scanner {
 public:
  explicit JsonScanner(const Args& args) : Scanner(args) { requireNames(); }

  Status scan() {
    return scanLines('\t', [&](const char* end) {
      stop_ = end;
      const Status status = readObject();
      return status == Done && peek() == kEnd ? storeAbsent() : status == Full ? Full : BadCell;
    });
  }

 protected:
  static constexpr int kEnd = -1;

  int peek() {
    while (at_ < stop_ && (*at_ == ' ' || *at_ == '\t' || endsLine(*at_))) at_++;
    return at_ < stop_ ? static_cast<uint8_t>(*at_) : kEnd;
  }

  bool take(char mark) { return peek() == mark && ++at_; }

  bool takeWord(Text word) { return Text(at_, stop_ - at_).substr(0, word.size()) == word && (at_ += word.size()); }

  // Calls `item` for each one before `close`.
  template <class Item>
  Status items(char close, Item item) {
    if (take(close)) return Done;
    do {
      if (const Status status = item(); status != Done) return status;
    } while (take(','));
    return take(close) ? Done : BadCell;
  }

  Status readObject() {
    if (!take('{')) return BadCell;
    return items('}', [&] {
      Text key;
      if (!readString(key) || !take(':')) return BadCell;
      const int index = columnOf(key);
      if (index < 0 || !markPresent(index)) return BadCell;
      if (columns_[index].kind == Skip) return skipValue(1);
      if (!take('[')) return storeScalar(index, false);
      if (!columns_[index].isList()) return BadCell;
      startList(index);
      return items(']', [&] { return storeScalar(index, true); });
    });
  }

  Status storeScalar(size_t index, bool isItem) {
    const auto text = [&](Text cell) { return isItem ? addText(index, cell) : storeText(index, cell); };
    Text token;
    if (peek() == '"') return readString(token) ? text(trim(token)) : BadCell;
    const int kind = columns_[index].kind;
    if (readNumber(token)) {
      if (kind == Number) return storeText(index, token);
      uint64_t whole;
      if (parseWhole(token, '.', whole)) {
        if (token[0] != '-' && whole > INT64_MAX) return kind == Id ? text(token) : BadCell;
        return isItem ? addWhole(index, whole) : storeWhole(index, whole);
      }
      return kind == Time ? storeText(index, token) : BadCell;
    }
    if (takeWord("null") || takeWord("NaN")) return text("");
    const bool isTrue = takeWord("true");
    if (!isTrue && !takeWord("false")) return BadCell;
    return kind == Number && !columns_[index].option ? storeWhole(index, isTrue) : text(isTrue ? "true" : "false");
  }

  Status skipValue(int depth) {
    Text token;
    if (peek() == '"') return readString(token) ? Done : BadCell;
    if (depth < kDeepest && take('[')) return items(']', [&] { return skipValue(depth + 1); });
    if (depth < kDeepest && take('{'))
      return items('}', [&] { return readString(token) && take(':') ? skipValue(depth + 1) : BadCell; });
    return readNumber(token) || takeWord("null") || takeWord("true") || takeWord("false") || takeWord("NaN") ? Done
                                                                                                             : BadCell;
  }

  bool readNumber(Text& token) {
    const char* at = at_;
    const auto mark = [&](char one, char other) { return at < stop_ && (*at == one || *at == other) && ++at; };
    const auto digits = [&] {
      const char* first = at;
      while (at < stop_ && isDigit(*at)) at++;
      return at > first;
    };
    mark('-', '-');
    if (!(mark('0', '0') || digits()) || (mark('.', '.') && !digits()) ||
        (mark('e', 'E') && !(mark('+', '-'), digits())))
      return false;
    token = Text(at_, at - at_);
    at_ = at;
    return true;
  }

  // The next quote, backslash or control code, eight bytes at a time.
  const char* plainEnd(const char* at) const {
    constexpr uint64_t ones = 0x0101010101010101;
    for (; stop_ - at >= 8; at += 8) {
      uint64_t word;
      std::memcpy(&word, at, 8);
      const uint64_t found =
          (((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones) | (word - ones * ' ')) & ~word & ones << 7;
      if (found) return at + __builtin_ctzll(found) / 8;
    }
    while (at < stop_ && *at != '"' && *at != '\\' && static_cast<uint8_t>(*at) >= ' ') at++;
    return at;
  }

  bool readString(Text& text) {
    if (!take('"')) return false;
    const char* start = at_;
    at_ = plainEnd(at_);
    text = Text(start, at_ - start);
    if (at_ < stop_ && *at_ == '\\' && !unescape(text)) return false;
    return at_ < stop_ && *at_++ == '"';
  }

  bool unescape(Text& text) {
    for (unescaped_ = text; stop_ - at_ >= 2 && *at_ == '\\';) {
      const size_t simple = Text("\"\\/bfnrt").find(at_[1]);
      if (simple != Text::npos)
        unescaped_ += "\"\\/\b\f\n\r\t"[simple], at_ += 2;
      else if (!appendCodePoint())
        return false;
      const char* start = at_;
      at_ = plainEnd(at_);
      unescaped_.append(start, at_);
    }
    text = unescaped_;
    return true;
  }

  bool readUnit(uint64_t& unit) {
    return takeWord("\\u") && stop_ - at_ >= 4 && !isMissing(Text(at_, 4)) && parseHex(Text(at_, 4), unit) &&
           (at_ += 4);
  }

  bool appendCodePoint() {
    uint64_t code = 0, low = 0;
    if (!readUnit(code)) return false;
    if (code >> 11 == 0x1b) {
      if (code >= 0xdc00 || !readUnit(low) || low >> 10 != 0x37) return false;
      code = 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
    }
    const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    unescaped_ += static_cast<char>(more ? 0xff80 >> more | code >> 6 * more : code);
    for (int left = more; left-- > 0;) unescaped_ += static_cast<char>(0x80 | (code >> 6 * left & 0x3f));
    return true;
  }

  const char* stop_ = nullptr;
  std::string unescaped_;
};

}  // namespace recloom
