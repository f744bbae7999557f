// Lists in any spelling, as the arrays that the writers take: of ids, of numbers, or of pairs of an id and its weight.

import type { Value } from "../../data/data-file.js";
import { problemText, valueProblem } from "../../data/formats/problems.js";
import type { FileSpelling } from "../../data/lists/spelling.js";
import type { Field } from "../../data/schema/fields.js";
import { isMissing, parseNumber } from "../../native/scan/cells.js";
import { ScanStatus } from "../../native/scan/constants.js";
import { type Item, itemsOf } from "../../native/scan/lists/items.js";
import type { ColumnRole } from "./roles.js";

export type Pair = [id: Value, weight: number];

export const isWeighted = ({ list }: ColumnRole): boolean => list?.type === "ids" && list.weighted === true;

function plainValue({ value, isQuoted }: Item): Value {
  const isAbsent = typeof value === "string" && (isQuoted ? value === "" : isMissing(value));
  return isAbsent || Number.isNaN(value) ? null : (value ?? null);
}

/** Null if it is missing, and NaN if it is no number. */
function numberOf(value: Value): number | null {
  if (value === null || Number.isNaN(value) || (typeof value === "string" && isMissing(value))) return null;
  if (typeof value !== "string") return Number(value);
  const text = value.replace(",", ".");
  return parseNumber(text, ".") === undefined ? Number.NaN : Number(text);
}

/** Null if the list is missing. A number is the `ScanStatus` that refuses it. */
export function listValue(
  value: Value,
  isText: boolean,
  role: ColumnRole,
  spelling: FileSpelling,
): Value[] | null | number {
  const isAbsent = typeof value === "string" && (isText ? isMissing(value) : value === "");
  if (isAbsent || value === null || value === undefined) return null;
  const items = itemsOf(value, { ...spelling, isWeighted: isWeighted(role) });
  if (typeof items === "number") return items;
  if (role.list?.type === "vector") {
    const elements = items.map((item) => numberOf(item.value ?? null));
    return elements.some(Number.isNaN) ? ScanStatus.badCell : elements;
  }
  if (!isWeighted(role)) return items.map(plainValue);
  const pairs = items.map((item) => [plainValue(item), numberOf(item.weight === undefined ? 1 : item.weight)]);
  return pairs.some(([, weight]) => Number.isNaN(weight))
    ? ScanStatus.badList
    : pairs.filter((pair) => !pair.includes(null));
}

/** The words that training has for a list with this fault. */
export function listFault({ name, list }: ColumnRole, value: Value, status: number): string {
  const place = { name, role: "a list", word: 0 };
  const field: Field =
    list?.type === "vector" ? { ...place, ...list, kind: "vector" } : { ...place, kind: "id", encoding: "auto", list };
  return problemText(valueProblem(field, value, status));
}
