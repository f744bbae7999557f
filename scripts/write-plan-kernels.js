// The text of native/dense/plan-kernels.h, from the table in src/native/dense/plan-kernels.ts.
import { PLAN_KERNELS } from "../dist/native/dense/plan-kernels.js";

function operand(extent) {
  const name = extent.replace("?", "");
  return `{Extent::${name[0].toUpperCase()}${name.slice(1)}, ${extent.endsWith("?")}}`;
}

export function planKernelsHeader() {
  const rows = Object.entries(PLAN_KERNELS).map(
    ([name, operands]) => `    {${Object.values(operands).map(operand).join(", ")}},  // ${name}`,
  );
  return `// Written by \`npm run generate\` from src/native/dense/plan-kernels.ts, which explains each kernel.
// clang-format off
#pragma once

#include "constants.h"

// The kernels' functions, in the order of their opcodes.
#define PLAN_KERNEL_FUNCTIONS \\
  ${Object.keys(PLAN_KERNELS).join(", \\\n  ")}

namespace recloom {

struct OperandRule {
  Extent extent = Extent::None;
  bool optional = true;
};

// For each opcode, its operands in order.
constexpr OperandRule kOperandRules[][kMaxOperands] = {
${rows.join("\n")}
};

}  // namespace recloom
`;
}
