// What to tell the user about a bad cell, whatever its format.
import { count, keyPath, quote } from "../../base/words.js";
import { isMissing } from "../../native/scan/cells.js";
import { MAX_LIST, ScanStatus } from "../../native/scan/text.js";
import { type BadRow, cellText, type Input, type Value } from "../data-file.js";
import type { Field } from "../fields.js";

export const LONG_LIST = `the list has more than the limit of ${count(MAX_LIST, "id")}; shorten it`;

function setting({ name }: Field, key: string, value: string): string {
  return `set ${keyPath(["features", name, key])} = "${value}" for training`;
}

/** The problem and its remedies. `hint` follows the news that it is not a number. */
export function cellProblem(field: Field, cell: string, hint = ""): string {
  switch (field.kind) {
    case "label":
      return isMissing(cell)
        ? "the label is missing; fill it in"
        : `the label is ${quote(cell)}, but it must be one of two values (0 or 1, -1 or 1, true or false, yes or no, or data.positive and one other); correct it, name the positive value in data.positive`;
    case "time":
      return `${quote(cell)} is not a time from 1970 on; write Unix seconds, milliseconds or ISO 8601 (2024-05-31T23:59:00Z)`;
    case "id":
      return `${quote(cell)} is not an id of up to 16 hex digits; correct it, ${setting(field, "encoding", "auto")}`;
    case "weight":
      return `the weight ${quote(cell)} is not a number from 0 up${hint}; correct it`;
    default:
      return `${quote(cell)} is not a number${hint}; write plain digits within float32's range, ${setting(field, "type", "id")}`;
  }
}

/** The same for a typed value, which a `RecordWriter` has refused. */
export function valueProblem(field: Field, value: Value, status: number): string {
  if (status === ScanStatus.longList) return LONG_LIST;
  const items = Array.isArray(value) ? value : [value];
  if (items.some((item) => typeof item === "object" && item !== null && !(item instanceof Date)))
    return "the value is an object or a nested list; give text, a number or a flat list";
  if (items.length < 2 || (field.kind === "id" && field.separator !== undefined))
    return cellProblem(field, cellText(value));
  const remedy = field.kind === "id" ? `, ${setting(field, "type", "ids")}` : "";
  return `there is a list of ${count(items.length, "value")} where one is expected; give one${remedy}`;
}

export function badValue(
  { file, fields }: Input,
  values: Value[],
  column: number,
  status: number,
  place: () => string,
): BadRow {
  const field = fields.find((one) => one.column === column) as Field;
  const describe = (): string =>
    `${place()}, column ${quote(file.columns[column])}: ${valueProblem(field, values[column], status)}`;
  return { describe, values };
}
