// A value's id. The reference is src/native/scan/values/ids.ts.
#pragma once

#include "booleans.h"
#include "times.h"

namespace recloom {

// A time's id is its Unix milliseconds, the number that JavaScript and pandas' JSON have for it.
inline uint64_t timeId(double micros) { return static_cast<int64_t>(std::floor(micros / 1000)); }

inline bool readNumberId(Text cell, char decimal, uint64_t& id) {
  if (cell.find(decimal) == Text::npos) decimal = '.';
  float value;
  // A plus sign starts a telephone number.
  if (!parseNumber(cell, decimal, value) || std::isnan(value) || isCode(cell) || cell[0] == '+') return false;
  if (isFloatClass(value)) {
    id = floatClassKey(value);
    return true;
  }
  const double exact = toDouble(cell);
  if (exact != std::floor(exact) || exact <= -0x1p63 || exact >= 0x1p64) return false;
  id = exact < 0 ? static_cast<uint64_t>(static_cast<int64_t>(exact)) : static_cast<uint64_t>(exact);
  return true;
}

// Text that starts as a number or a date does, and is not a plain whole number.
[[gnu::noinline]] inline uint64_t numericTextId(Text cell, CellRules rules, char decimal) {
  uint64_t id;
  if (readNumberId(cell, decimal, id)) return id;
  double micros;
  return TimeParser(cell, rules).readDate(micros) == TimeStatus::Valid ? timeId(micros) : xxh64(cell);
}

[[gnu::noinline]] inline bool readTimeId(Text cell, CellRules rules, uint64_t& id) {
  double micros;
  const TimeStatus status = parseTime(cell, rules, micros);
  id = status == TimeStatus::Valid ? timeId(micros) : xxh64(isNoTime(cell) ? Text("") : cell);
  return status != TimeStatus::Ambiguous;
}

// The id of text that is not missing, and so not empty. False for a date that could be read two ways.
[[gnu::always_inline]] inline bool readId(Text cell, CellRules rules, char decimal, uint64_t& id) {
  if (__builtin_expect(rules.has(CellRule::Calendar), false)) {
    uint64_t time;  // Not `id` itself, which every other cell would then build in memory.
    const bool isClear = readTimeId(cell, rules, time);
    id = time;
    return isClear;
  }
  if (parseWhole(cell, decimal, id)) return true;
  bool isTrue;
  if (rules.has(CellRule::AsWritten)) {
    id = xxh64(cell);
  } else if (isDigit(cell[0]) || cell[0] == '-' || cell[0] == '.' || cell[0] == ',') {
    id = numericTextId(cell, rules, decimal);
  } else {
    id = parseBoolean(cell, rules, isTrue) ? isTrue : xxh64(cell);
  }
  return true;
}

}  // namespace recloom
