// A list in one cell of text, however the tool that wrote it spells lists. The reference, which explains each rule, is
// src/native/scan/lists/list-text.ts.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "quoted.h"

namespace recloom {

struct ListSpelling {
  Text separators;
  bool isBare;
  bool isWeighted;
};

struct ListItem {
  Text text;
  bool isQuoted = false;
  std::optional<Text> weight = std::nullopt;
};

struct Bracketed {
  char opener;
  Text inside;
};

inline bool isBlank(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }
inline bool beginsWith(Text text, Text start) { return text.substr(0, start.size()) == start; }

inline Text trimBlanks(Text text) {
  while (!text.empty() && isBlank(text.front())) text.remove_prefix(1);
  while (!text.empty() && isBlank(text.back())) text.remove_suffix(1);
  return text;
}

// A space stands for any white space.
inline size_t findMark(Text text, size_t from, char mark) {
  if (mark != ' ') return std::min(text.find(mark, from), text.size());
  return std::find_if(text.begin() + from, text.end(), isBlank) - text.begin();
}

inline bool isQuote(char c) { return c == '"' || c == '\''; }
inline bool isNameCharacter(char c) { return isDigit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z'); }

inline bool opensQuote(Text text, size_t at) {
  if (!isQuote(text[at])) return false;
  if (at > 0 && (text[at - 1] == 'b' || text[at - 1] == 'u')) at--;
  return at == 0 || !(isNameCharacter(text[at - 1]) || text[at - 1] == '\\' || (text[at - 1] & 0x80));
}

// The place of the opening quote, or npos unless the text starts with a string.
inline size_t quoteAtStart(Text text) {
  const size_t at = !text.empty() && (text[0] == 'b' || text[0] == 'u');
  return at < text.size() && isQuote(text[at]) ? at : Text::npos;
}

// The next `mark` that is outside quotes and inner brackets, or else the text's size.
inline size_t findOutside(Text text, size_t from, char mark) {
  for (size_t at = from, depth = 0; at < text.size(); at++) {
    const char c = text[at];
    if (depth == 0 && (mark == ' ' ? isBlank(c) : c == mark)) return at;
    if (isDigit(c)) continue;
    if (opensQuote(text, at)) {
      const size_t end = closingQuote(text, at);
      if (end != Text::npos) at = end;
    } else if (c == '[' || c == '{' || c == '(') {
      depth++;
    } else if (depth > 0 && (c == ']' || c == '}' || c == ')')) {
      depth--;
    }
  }
  return text.size();
}

inline bool hasOutside(Text text, char mark) { return findOutside(text, 0, mark) < text.size(); }

inline std::optional<Bracketed> bracketed(Text text) {
  if (text.size() < 2) return std::nullopt;
  const char closer = text[0] == '[' ? ']' : text[0] == '{' ? '}' : text[0] == '(' ? ')' : 0;
  if (!closer || text.back() != closer) return std::nullopt;
  const Text inside = trimBlanks(text.substr(1, text.size() - 2));
  if (inside.find(closer) != Text::npos && hasOutside(inside, closer)) return std::nullopt;
  return Bracketed{text[0], inside};
}

inline std::optional<Bracketed> unwrapList(Text cell) {
  if (cell.empty() || cell.back() != ')') return bracketed(beginsWith(cell, "ARRAY[") ? cell.substr(5) : cell);
  for (Text empty : {"character(0)", "integer(0)", "numeric(0)", "logical(0)"}) {
    if (cell == empty) return Bracketed{'(', ""};
  }
  const Text name = cell.substr(0, cell.find('('));
  for (Text call : {"c", "list", "set", "frozenset", "array", "np.array", "tensor", "List", "Seq", "Set", "Map",
                    "Array", "Vector", "DenseVector", "WrappedArray", "ArraySeq", "ArrayBuffer"}) {
    if (name != call) continue;
    const auto list = bracketed(cell.substr(name.size()));
    const bool hasArgument = list && (beginsWith(list->inside, "[") || beginsWith(list->inside, "{"));
    return hasArgument ? bracketed(list->inside.substr(0, findOutside(list->inside, 0, ','))) : list;
  }
  const auto tuple = bracketed(cell);
  return tuple && !tuple->inside.empty() && !hasOutside(tuple->inside, ',') ? std::nullopt : tuple;
}

inline ListItem withWeight(Text text, bool isQuoted) {
  for (size_t at = text.size(); at-- > 0;) {
    const bool isArrow = text[at] == '>' && at > 0 && (text[at - 1] == '-' || text[at - 1] == '=');
    if (isArrow || text[at] == ':' || text[at] == '=' || text[at] == '\x03')
      return {trimBlanks(text.substr(0, at - isArrow)), isQuoted, trimBlanks(text.substr(at + 1))};
  }
  return {text, isQuoted};
}

// Keeps its memory from one cell to the next. The items are valid until then.
class ListSplitter {
 public:
  std::vector<ListItem> items;

  // `cell` has no white space around it.
  ScanStatus split(Text cell, const ListSpelling& spelling) {
    items.clear();
    if (cell.empty()) return ScanStatus::Done;
    const auto list = unwrapList(cell);
    if (list && (!spelling.isBare || list->inside.empty() || isQuote(list->inside[0]) || isDigit(list->inside[0])))
      return splitBracketed(*list, spelling);
    const bool isCutOff =
        !spelling.isBare && (cell[0] == '[' || cell[0] == '{') && cell.find_first_of("]})") == Text::npos;
    return isCutOff ? ScanStatus::BadList : splitBare(cell, spelling);
  }

 private:
  static char separatorInside(const Bracketed& list, Text separators) {
    const Text inside = list.inside;
    if (list.opener != '[' || hasOutside(inside, ',') || inside.find("->") != Text::npos) return ',';
    for (const char mark : separators) {
      if (hasOutside(inside, mark)) return mark;
    }
    const bool isNumpy =
        quoteAtStart(inside) != Text::npos || inside.find_first_not_of("-+.0123456789eEnaif \t\n\r") == Text::npos;
    return isNumpy ? ' ' : ',';
  }

  // NumPy 2 prints a scalar as np.int64(3).
  static Text withoutNumpyType(Text piece) {
    if (!beginsWith(piece, "np.") || piece.back() != ')') return piece;
    const size_t open = std::find_if_not(piece.begin() + 3, piece.end(), isNameCharacter) - piece.begin();
    return open > 3 && piece[open] == '(' ? piece.substr(open + 1, piece.size() - open - 2) : piece;
  }

  ListItem itemOf(Text piece) {
    Text text = withoutNumpyType(piece);
    const size_t start = quoteAtStart(text);
    if (start != Text::npos && closingQuote(text, start) == text.size() - 1) {
      text = text.substr(start + 1, text.size() - start - 2);
      if (text.find('\\') == Text::npos) return {trimBlanks(text), true};
      const size_t first = unescaped_.size();
      appendUnescaped(text, unescaped_);
      return {trimBlanks(Text(unescaped_).substr(first)), true};
    }
    if (text.empty() || text.back() != 'L') return {text};
    const Text digits = text.substr(text[0] == '-', text.size() - 1 - (text[0] == '-'));
    if (!digits.empty() && std::all_of(digits.begin(), digits.end(), isDigit)) text.remove_suffix(1);
    return {text};
  }

  ListItem pairOf(Text key, std::optional<Text> weight) {
    ListItem item = itemOf(key);
    if (weight) item.weight = itemOf(*weight).text;
    return item;
  }

  std::optional<ListItem> innerItem(Text piece, char opener, bool isWeighted) {
    if (const auto inner = bracketed(piece)) {
      const Text inside = inner->inside;
      const size_t comma = findOutside(inside, 0, ',');
      if (inner->opener != '(' || comma < inside.size()) {
        if (!isWeighted || inner->opener == '{' || comma == inside.size()) return std::nullopt;
        return pairOf(trimBlanks(inside.substr(0, comma)), trimBlanks(inside.substr(comma + 1)));
      }
    }
    const ListItem item = itemOf(piece);
    const bool isEntry = opener == '{' && !item.isQuoted && quoteAtStart(piece) != Text::npos;
    if (!isWeighted) return isEntry ? std::nullopt : std::optional(item);
    if (item.isQuoted) return withWeight(item.text, true);
    const ListItem pair = withWeight(piece, false);
    return pairOf(pair.text, pair.weight);
  }

  ScanStatus splitBracketed(const Bracketed& list, const ListSpelling& spelling) {
    const Text inside = list.inside;
    const char separator = separatorInside(list, spelling.separators);
    // Items point into it, so it must not move. No byte of the cell is unescaped twice.
    unescaped_.clear();
    unescaped_.reserve(inside.size());
    for (size_t from = 0; from < inside.size();) {
      const size_t end = findOutside(inside, from, separator);
      const Text piece = trimBlanks(inside.substr(from, end - from));
      from = end + 1;
      if (piece.empty() && separator == ' ') continue;
      if (piece == "...") return ScanStatus::TruncatedList;
      const auto item = innerItem(piece, list.opener, spelling.isWeighted);
      if (!item) return ScanStatus::BadList;
      items.push_back(*item);
      if (items.size() > kMaxList) return ScanStatus::LongList;
    }
    return ScanStatus::Done;
  }

  ScanStatus splitBare(Text cell, const ListSpelling& spelling) {
    const Text marks = spelling.separators;
    const auto separator =
        std::find_if(marks.begin(), marks.end(), [&](char mark) { return findMark(cell, 0, mark) < cell.size(); });
    for (size_t from = 0; from <= cell.size();) {
      const size_t end = separator == marks.end() ? cell.size() : findMark(cell, from, *separator);
      const Text piece = trimBlanks(cell.substr(from, end - from));
      from = end + 1;
      if (piece.empty() && *separator == ' ') continue;
      items.push_back(spelling.isWeighted ? withWeight(piece, false) : ListItem{piece});
      if (items.size() > kMaxList + 1) return ScanStatus::LongList;
    }
    return ScanStatus::Done;
  }

  std::string unescaped_;
};

}  // namespace recloom
