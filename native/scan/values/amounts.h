// Numbers as they are written for people: -$1,234.50, 317.86 USD, (12.50) or 7.5%. The reference is
// src/native/scan/values/amounts.ts.
#pragma once

#include <algorithm>

#include "../cells.h"

namespace recloom {

inline bool isInfinity(Text cell) {
  if (!cell.empty() && (cell[0] == '-' || cell[0] == '+')) cell.remove_prefix(1);
  return equalsLowerCase(cell, "inf") || equalsLowerCase(cell, "infinity");
}

class Amount {
 public:
  // False if the cell is no such number. The caller must check its units.
  bool parse(Text cell, char decimal) {
    setPlain(cell);
    // Accountants put a negative amount in parentheses.
    Text rest = unwrap(plain_, '(', ')');
    int signs = rest.size() < plain_.size();
    bool isNegative = signs > 0;
    const auto takeSign = [&] {
      if (rest.empty() || (rest[0] != '-' && rest[0] != '+')) return;
      signs++;
      isNegative |= rest[0] == '-';
      rest.remove_prefix(1);
    };
    takeSign();
    const size_t unitLength = std::min(rest.find_first_of(kNumberMarks), rest.size());
    units[0] = trim(rest.substr(0, unitLength));
    rest.remove_prefix(unitLength);
    takeSign();
    const size_t end = rest.find_last_of(kNumberMarks) + 1;
    units[1] = trim(rest.substr(end));
    if (signs > 1 || end == 0 || !isDigit(rest[end - 1]) || !readDigits(rest.substr(0, end), decimal)) return false;
    if (isNegative) value = -value;
    return true;
  }

  double value = 0;
  Text units[2];             // What stands before and after the digits. Either may be empty.
  bool isAmbiguous = false;  // Whether it is like 1,234, which with the other decimal mark would be a fraction.

 private:
  static constexpr Text kNumberMarks = "-+.,0123456789";

  // Typographers' spaces, minus sign and apostrophe become ASCII's.
  void setPlain(Text cell) {
    constexpr std::pair<Text, Text> kMarks[] = {{"\u00a0", " "}, {"\u202f", " "}, {"\u2212", "-"}, {"\u2019", "'"}};
    plain_ = cell;
    for (const auto& [mark, ascii] : kMarks) {
      size_t length = 0;
      for (size_t at = 0; at < plain_.size(); length++) {
        const bool isMark = plain_[at] == mark[0] && Text(plain_).substr(at, mark.size()) == mark;
        plain_[length] = isMark ? ascii[0] : plain_[at];
        at += isMark ? mark.size() : 1;
      }
      plain_.resize(length);
    }
  }

  static size_t countDigits(Text text) { return std::find_if_not(text.begin(), text.end(), isDigit) - text.begin(); }

  // `digits` ends in one.
  bool readDigits(Text digits, char decimal) {
    const size_t leading = countDigits(digits);
    const char mark = leading < digits.size() ? digits[leading] : decimal;
    if (mark != decimal && Text(".,' ").find(mark) != Text::npos) return readGroups(digits, leading, decimal);
    size_t at = leading;
    if (at < digits.size() && digits[at] == decimal) {
      const size_t fraction = countDigits(digits.substr(at + 1));
      if (fraction == 0) return false;
      at += 1 + fraction;
    }
    if (at == 0 || (at < digits.size() && !isExponent(digits.substr(at)))) return false;
    value = toDouble(digits);
    return true;
  }

  static bool isExponent(Text text) {
    if (text[0] != 'e' && text[0] != 'E') return false;
    text.remove_prefix(text[1] == '-' || text[1] == '+' ? 2 : 1);
    return countDigits(text) == text.size();
  }

  // Groups have three digits, or two before the last in India.
  bool readGroups(Text digits, size_t leading, char decimal) {
    if (leading < 1 || leading > 3 || digits[0] == '0') return false;
    const char mark = digits[leading];
    Text rest = digits.substr(leading);
    size_t groups = 0, size = 0;
    for (; !rest.empty() && rest[0] == mark; groups++) {
      size = countDigits(rest.substr(1));
      if (size != 2 && size != 3) return false;
      rest.remove_prefix(1 + size);
    }
    const bool hasFraction = !rest.empty() && rest[0] == decimal && countDigits(rest.substr(1)) == rest.size() - 1;
    if (size != 3 || (!rest.empty() && !hasFraction)) return false;
    isAmbiguous = groups == 1 && !hasFraction && (mark == ',' || mark == '.');
    std::string ungrouped(digits);
    ungrouped.erase(std::remove(ungrouped.begin(), ungrouped.end(), mark), ungrouped.end());
    value = toDouble(ungrouped);
    return true;
  }

  std::string plain_;
};

}  // namespace recloom
