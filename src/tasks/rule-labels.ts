// Finds a label by its name, which is a column's or a rule such as `rating>=4`, and checks a rule against the data.
import { InputError } from "../base/errors.js";
import { keyPath, listOf, quote } from "../base/words.js";
import { findColumn } from "../data/column-names.js";
import { requireColumn } from "../data/columns.js";
import type { DataFile } from "../data/data-file.js";
import type { Label } from "../data/label.js";
import { isOrdering, judgeCell, type LabelRule, parseLabelRule } from "../data/label-rule.js";
import { isMissing, parseNumber } from "../native/scan/cells.js";

/** The keys of `[labels.NAME]` that a rule leaves open. */
const RULE_KEYS = ["type", "weight", "after"];

/** A column that is named like a rule is that column. `source` says in a message where the name was given. */
export function findLabel(file: DataFile, name: string, source: string): Pick<Label, "name" | "rule"> {
  const rule = findColumn(file.columns, name) < 0 ? parseLabelRule(name) : undefined;
  if (rule === undefined) return { name: requireColumn(file, name, source) };
  const column = requireColumn(file, rule.column, `the column of the rule ${quote(name)}`);
  if (isOrdering(rule) && !Number.isFinite(parseNumber(rule.value, "."))) {
    throw new InputError(
      `the rule ${quote(name)} compares by size with ${quote(rule.value)}, which is not a number; write one, or compare text with == or !=`,
    );
  }
  return { name, rule: { ...rule, column } };
}

export function checkRuleSettings(name: string, settings: { type?: string }): void {
  const { type = "binary" } = settings;
  const wrong = type === "binary" ? Object.keys(settings).find((key) => !RULE_KEYS.includes(key)) : "type";
  if (wrong !== undefined)
    throw new InputError(`${keyPath(["labels", name, wrong])} does not apply to a rule, which is binary; remove it`);
}

/** A column is read one way only, so every rule on it must suit that way. */
export function checkSharedColumns(labels: readonly Label[]): void {
  for (const { name, rule } of labels) {
    if (rule === undefined) continue;
    const asLabel = labels.find((other) => other.name === rule.column);
    const ordering = labels.find((other) => other.rule?.column === rule.column && isOrdering(other.rule));
    const other = asLabel ?? ordering;
    const isReadAsNumber = asLabel === undefined || (asLabel.values.kind === "number" && asLabel.outOf === undefined);
    if (other === undefined || (isReadAsNumber && parseNumber(rule.value, ".") !== undefined)) continue;
    throw new InputError(
      `the labels ${quote(name)} and ${quote(other.name)} would read ${quote(rule.column)} in two ways; keep one of them`,
    );
  }
}

/** A rule that never or always holds is more likely a slip than a very rare event. */
export function constantRuleWarnings(name: string, rule: LabelRule, cells: readonly string[]): string[] {
  const values = [...new Set(cells.filter((cell) => !isMissing(cell)))];
  const outcomes = new Set(values.map((cell) => judgeCell(rule, cell)).filter(Boolean));
  if (outcomes.size !== 1) return [];
  return [
    `Warning: ${quote(name)} holds in ${outcomes.has("1") ? "every" : "no"} sampled row; ${quote(rule.column)} has values such as ${listOf(values)}.`,
  ];
}
