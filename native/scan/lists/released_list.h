// Lists in text, for a model whose values have the first encoding. The reference, which says why, is
// src/native/scan/lists/released-list.ts.
#pragma once

#include "list_text.h"

namespace recloom {

inline bool isSurelyList(Text cell, const std::vector<ListItem>& items, char separator) {
  const bool areWhole = std::all_of(items.begin(), items.end(), [](const ListItem& item) {
    const Text text = item.text;
    return !text.empty() && (text[0] != '0' || text.size() == 1) && std::all_of(text.begin(), text.end(), isDigit);
  });
  if (items.size() < 2) return areWhole && separator != ',';
  return areWhole || unwrapList(cell) || cell.find_first_of("\x02|^") != Text::npos;
}

// Calls `add` with each item, for as long as that gives Done.
template <class Add>
ScanStatus splitReleasedList(Text cell, char separator, const ListSpelling& spelling, ListSplitter& splitter, Add add) {
  ScanStatus status = ScanStatus::Done;
  if (cell.find(separator) == Text::npos && splitter.split(cell, spelling) == ScanStatus::Done &&
      isSurelyList(cell, splitter.items, separator)) {
    for (size_t at = 0; at < splitter.items.size() && status == ScanStatus::Done; at++)
      status = add(splitter.items[at]);
    return status;
  }
  Text rest = unwrap(cell, '[', ']');
  const bool isBracketed = rest.size() < cell.size();
  while (!rest.empty() && status == ScanStatus::Done) {
    const size_t length = std::min(rest.find(separator), rest.size());
    const Text item = trim(rest.substr(0, length));
    rest.remove_prefix(std::min(length + 1, rest.size()));
    status = add(ListItem{isBracketed ? unwrap(unwrap(item, '"', '"'), '\'', '\'') : item});
  }
  return status;
}

}  // namespace recloom
