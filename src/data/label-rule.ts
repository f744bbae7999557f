// A binary label that is a comparison of a column with a value, such as `rating>=4` or `event==purchase`.
import { z } from "zod";
import { classKey, isMissing, parseNumber } from "../native/scan/cells.js";
import { numberOf } from "./values/recognize.js";

export const COMPARISONS = {
  ">=": (a: number, b: number): boolean => a >= b,
  "<=": (a: number, b: number): boolean => a <= b,
  "==": (a: number, b: number): boolean => a === b,
  "!=": (a: number, b: number): boolean => a !== b,
  ">": (a: number, b: number): boolean => a > b,
  "<": (a: number, b: number): boolean => a < b,
};

export const labelRuleSchema = z.object({
  column: z.string(),
  comparison: z.enum([">=", "<=", "==", "!=", ">", "<"]),
  value: z.string(),
});

export type LabelRule = z.infer<typeof labelRuleSchema>;

const OTHER_SIGNS: Record<string, LabelRule["comparison"]> = {
  "=": "==",
  "===": "==",
  "!==": "!=",
  "<>": "!=",
  "=>": ">=",
  "=<": "<=",
};

/** Undefined if the text is no comparison. Its sign may be one of `OTHER_SIGNS`, and the value may be in quotes. */
export function parseLabelRule(text: string): LabelRule | undefined {
  const [, column, sign, value] = /^([^<>!=]+)([!=]==|[<>!=]=|=[<>]|<>|[<>=])(.+)$/s.exec(text) ?? [];
  if (column === undefined) return undefined;
  return {
    column: column.trim(),
    comparison: OTHER_SIGNS[sign] ?? (sign as LabelRule["comparison"]),
    value: value.trim().replace(/^(["'])(.*)\1$/s, "$2"),
  };
}

/** Whether it compares by size, which takes numbers. */
export function isOrdering({ comparison }: LabelRule): boolean {
  return comparison !== "==" && comparison !== "!=";
}

/** The label of one sampled cell: "1" or "0". It is empty where the cell is missing or cannot be compared. */
export function judgeCell(rule: LabelRule, cell: string): string {
  if (isMissing(cell)) return "";
  const compare = COMPARISONS[rule.comparison];
  if (!isOrdering(rule)) return String(Number(compare(Number(classKey(cell) === classKey(rule.value)), 1)));
  const [number, limit] = [numberOf(cell), parseNumber(rule.value, ".")];
  return number === undefined || limit === undefined ? "" : String(Number(compare(number, limit)));
}

/** A rule as it applies to records: the float at `source` is compared with `operand`, and the label goes to `word`. */
export interface RecordRule extends Pick<LabelRule, "comparison"> {
  word: number;
  source: number;
  operand: number;
}
