// The words for true and false. The reference is src/native/scan/values/booleans.ts.
#pragma once

#include "../cells.h"

namespace recloom {

[[gnu::always_inline]] inline bool parseBoolean(Text cell, CellRules rules, bool& isTrue) {
  const auto is = [&](Text word) { return equalsLowerCase(cell, word); };
  const bool isBooleanColumn = rules.has(CellRule::Boolean);
  isTrue = is("true") || (isBooleanColumn && (is("t") || is("yes") || is("y")));
  return isTrue || is("false") || (isBooleanColumn && (is("f") || is("no") || is("n")));
}

}  // namespace recloom
