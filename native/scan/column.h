// What a column of a layout is, and the id that a value has in it. The reference is src/native/scan/values/scalar.ts.
#pragma once

#include "../runtime/binding.h"
#include "cells.h"
#include "values/ids.h"

namespace recloom {

// An id or a time takes this many words of a record.
constexpr size_t kIdWords = 2;

inline ColumnKind kindOf(const ColumnSpec& column) { return static_cast<ColumnKind>(column.kind); }
inline ListShape shapeOf(const ColumnSpec& column) { return static_cast<ListShape>(column.list); }
inline CellRules rulesOf(const ColumnSpec& column) { return {column.rules}; }
inline bool holdsIds(const ColumnSpec& column) {
  return kindOf(column) == ColumnKind::Id || kindOf(column) == ColumnKind::Hex;
}
inline bool isList(const ColumnSpec& column) { return holdsIds(column) && shapeOf(column) != ListShape::None; }
inline bool isWeighted(const ColumnSpec& column) { return isList(column) && shapeOf(column) == ListShape::Weighted; }
inline bool holdsItems(const ColumnSpec& column) { return isList(column) || kindOf(column) == ColumnKind::Vector; }

// How many of a record's fixed words it takes.
inline size_t wordsOf(const ColumnSpec& column) {
  if (kindOf(column) == ColumnKind::Vector) return static_cast<uint32_t>(column.size);
  return kindOf(column) >= ColumnKind::Id ? kIdWords : 1;
}

// An Int32Array argument as the structs that it holds.
template <class Struct>
Span<const Struct> structsOf(const Args& args, const char* name) {
  const auto words = args.ints(name);
  return {reinterpret_cast<const Struct*>(words.data), words.size * sizeof(int32_t) / sizeof(Struct)};
}

inline bool isWhole(double value) { return std::fabs(value) < 0x1p63 && value == std::floor(value); }

inline bool fractionId(const ColumnSpec& column, double value, uint64_t& id) {
  const CellRules rules = rulesOf(column);
  const bool isKnownByValue = !rules.has(CellRule::AsWritten) && !rules.has(CellRule::Calendar);
  if (kindOf(column) != ColumnKind::Id || !isKnownByValue || !isFloatClass(value)) return false;
  id = floatClassKey(value);
  return true;
}

[[gnu::noinline]] inline uint64_t wholeTimeId(CellRules rules, int64_t value) {
  double micros;
  return timeOfNumber(value, rules, micros) ? timeId(micros) : value;
}

[[gnu::always_inline]] inline uint64_t wholeId(const ColumnSpec& column, int64_t value) {
  if (rulesOf(column).has(CellRule::Calendar)) return wholeTimeId(rulesOf(column), value);
  // Eight hex digits that were saved as an int32 may have become negative.
  const bool isWrapped = kindOf(column) == ColumnKind::Hex && value < 0 && value >= INT32_MIN;
  return isWrapped ? static_cast<uint32_t>(value) : value;
}

inline bool textId(const ColumnSpec& column, Text cell, int32_t valueWords, char decimal, uint64_t& id) {
  if (kindOf(column) == ColumnKind::Hex) return parseHex(cell, id);
  if (!isMissing(cell, valueWords)) return readId(cell, rulesOf(column), decimal, id);
  id = xxh64(Text(""));
  return true;
}

}  // namespace recloom
