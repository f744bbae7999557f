// What to tell the user about a bad label. Each message is a problem, a semicolon, and its remedy.
import { keyPath, listOf, quote } from "../../base/words.js";
import { isMissing, parseNumber } from "../../native/scan/cells.js";
import type { Field } from "../fields.js";
import type { Label, LabelValues } from "../label.js";

const key = ({ name }: Label, setting: string): string => keyPath(["labels", name, setting]);
const retrain = (label: Label, type: string): string => `correct it, or train with ${key(label, "type")} = "${type}"`;

function missing(what: string, cell: string): string {
  return `the ${what} is missing${cell === "" ? "" : ` (${quote(cell)} counts as missing)`}; fill it in`;
}

function thirdValue(label: Label, { positive, negative }: LabelValues & { kind: "binary" }, cell: string): string {
  const values =
    positive === undefined
      ? "0 and 1, -1 and 1, false and true, no and yes, or data.positive and one other"
      : `${quote(positive)} and ${negative === undefined ? "any other" : quote(negative)}`;
  const areNumbers = [cell, positive ?? "1"].every((text) => parseNumber(text.replace(",", "."), ".") !== undefined);
  const remedy = retrain(label, areNumbers ? "regression" : "multiclass");
  return `the label is ${quote(cell)}, but a binary label has two values (${values}); ${remedy}`;
}

function outOfRange(field: Field & { kind: "label" }, number: number, cell: string): string {
  const { label } = field;
  const { min, max } = label.values.kind === "number" ? label.values : {};
  const found = `the label is ${cell}`;
  if (label.outOf !== undefined)
    return `${found}, but a count out of ${quote(label.outOf)} cannot be negative; correct it`;
  if (min === 0 && max === 1) return `${found}, but a probability is from 0 to 1; ${retrain(label, "regression")}`;
  if (max !== undefined && number > max) return `${found}, but it can be at most ${max}; correct it`;
  if (field.isAmount && number < 0)
    return `${found}, but it is another label's total or weight too, which cannot be negative; correct it`;
  if (min !== 0) return `${found}, but it must be at least ${min}; correct it`;
  return `${found}, but the Poisson and Tweedie losses take no negative values; correct it, or train with ${key(label, "loss")} = "squared" or "huber"`;
}

/** `number` is the cell's value if it has one, and `hint` follows the news that it has none. */
export function labelProblem(
  field: Field & { kind: "label" },
  cell: string,
  number: number | undefined,
  hint: string,
): string {
  const { label } = field;
  const { values } = label;
  if (isMissing(cell)) return missing("label", cell);
  if (label.outOf !== undefined || values.kind === "number") {
    if (number !== undefined) return outOfRange(field, number, cell);
    return `the label is ${quote(cell)}, which is not a number${hint}; write plain digits, within float32's range (up to 3.4e38)`;
  }
  if (values.kind === "binary") return thirdValue(label, values, cell);
  return `the label is ${quote(cell)}, which is none of the model's classes (${listOf(values.classes)}); correct it, or train a new model on data that has this class`;
}

/** For the column that a label's `outOf` names. */
export function totalProblem({ name }: Label, cell: string, hint: string): string {
  if (isMissing(cell)) return missing(`total of ${quote(name)}`, cell);
  return `the total of ${quote(name)} is ${quote(cell)}, which is not a number from 0 up${hint}; correct it`;
}

/** How a message gives the other column's cell. */
const shown = (cell: string): string => (isMissing(cell) ? "missing" : cell);

export function aboveTotalProblem({ name, outOf = "" }: Label, cell: string, total: string): string {
  return `${quote(name)} is ${cell}, but it counts a part of ${quote(outOf)}, which is ${shown(total)}; correct one of the two`;
}

export function withoutEarlierProblem(label: Label, cell: string, earlier: string): string {
  const { name, after = "" } = label;
  return `${quote(name)} is ${cell}, but it can only follow ${quote(after)}, which is ${shown(earlier)}; correct one of the two, or train without ${key(label, "after")}`;
}
