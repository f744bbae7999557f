import { asFloats } from "../../base/arrays.js";
import { COMPARISONS, type RecordRule } from "../label-rule.js";
import type { Records } from "../records.js";

/** Writes the labels of the records from `firstRow` on. A missing value gives a missing label. */
export function applyLabelRules(rules: readonly RecordRule[], records: Records, firstRow: number): void {
  const floats = asFloats(records.words);
  for (const { word, source, comparison, operand } of rules) {
    const compare = COMPARISONS[comparison];
    for (let row = firstRow; row < records.rows; row++) {
      const start = records.starts[row];
      const value = floats[start + source];
      floats[start + word] = Number.isNaN(value) ? value : Number(compare(value, operand));
    }
  }
}
