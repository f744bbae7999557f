// A single value as a record writer takes it, and the id that it has in a column. It is the reference of
// native/scan/column.h.
import { type Decimal, hashText, isMissingId, readHex, setWhole, trim } from "../cells.js";
import { ColumnKind, ColumnSpec } from "../constants.js";
import { fits64Bits, readId, setIdOfNumber } from "./ids.js";
import type { Value } from "./value.js";

export type Scalar = string | number | bigint;

/** Everything but a number becomes the text that a cell would hold. A list of one value is that value. */
export function scalarOf(value: Value): Scalar | undefined {
  if (typeof value === "string") return trim(value);
  if (value === null || value === undefined || Number.isNaN(value)) return "";
  if (typeof value !== "object") return typeof value === "number" || typeof value === "bigint" ? value : String(value);
  if (value instanceof Date) return value.toJSON() ?? undefined;
  return Array.isArray(value) && value.length <= 1 && !Array.isArray(value[0]) ? scalarOf(value[0]) : undefined;
}

function readHexId(scalar: Scalar, id: Int32Array): boolean {
  if (typeof scalar === "string") return readHex(scalar, id);
  if (!fits64Bits(scalar)) return false;
  setWhole(scalar, id);
  // Eight hex digits that were saved as an int32 may have become negative.
  if (scalar < 0 && scalar >= -(2 ** 31)) id[1] = 0;
  return true;
}

/** `spec` is the place of the column's `ColumnSpec` in `columns`. False if the column refuses the value. */
export function readColumnId(
  columns: Int32Array,
  spec: number,
  scalar: Scalar,
  valueWords: number,
  decimal: Decimal,
  id: Int32Array,
): boolean {
  if (columns[spec + ColumnSpec.kind] === ColumnKind.hex) return readHexId(scalar, id);
  const rules = columns[spec + ColumnSpec.rules];
  if (typeof scalar !== "string") setIdOfNumber(scalar, rules, id);
  else if (isMissingId(scalar, valueWords)) hashText("", id);
  else return readId(scalar, rules, decimal, id);
  return true;
}
