// Values as text, and as the one type that their column has in a typed format.
import { setting } from "../../base/option-names.js";
import { quote } from "../../base/words.js";
import { cellText, type Value } from "../../data/data-file.js";
import { isMissing, parseNumber, splitList, trim } from "../../native/scan/cells.js";
import { type ColumnRole, holdsNumbers } from "../read/roles.js";
import type { RowBlock } from "../read/rows.js";

const WHOLE = /^(0|-?[1-9]\d{0,18})(?:\.0+)?$/;

/** `none` has only missing values, and `long` has whole numbers that a double would round. */
export type ValueKind = "none" | "bool" | "int" | "long" | "float" | "text" | "nested";

export interface OutputType {
  kind: ValueKind;
  isList: boolean;
}

export type TypedScalar = null | boolean | number | bigint | string;

export function isNested(value: Value): boolean {
  if (Array.isArray(value)) return value.some((item) => Array.isArray(item) || isNested(item));
  return typeof value === "object" && value !== null && !(value instanceof Date);
}

export function jsonText(value: Value): string {
  if (typeof value === "bigint") return String(value);
  if (typeof value !== "object" || value === null || value instanceof Date) return JSON.stringify(value ?? null);
  if (Array.isArray(value)) return `[${value.map(jsonText)}]`;
  return `{${Object.entries(value).map(([key, inner]) => `${JSON.stringify(key)}:${jsonText(inner)}`)}}`;
}

/** The value as text that, in a column of this role, reads back as the same value. */
export function scalarText(value: Value, { use, isHex }: ColumnRole): string {
  if (typeof value === "string") return value;
  if (typeof value === "boolean") return String(use === "number" ? Number(value) : value);
  const isWhole = typeof value === "bigint" || (Number.isInteger(value) && Math.abs(value as number) < 2 ** 64);
  if (!isWhole) return cellText(value);
  const whole = value as number | bigint;
  if (!isHex) return String(Number.isSafeInteger(whole) ? whole : BigInt(whole));
  const fits32 = whole >= -(2 ** 31) && whole < 2 ** 32;
  return (fits32 ? Number(whole) >>> 0 : BigInt.asUintN(64, BigInt(whole))).toString(16).padStart(8, "0");
}

/** The typed value of a cell of text. Undefined if it should be a number, and is not. */
function parseCell(cell: string, role: ColumnRole): TypedScalar | undefined {
  if (isMissing(cell)) return null;
  if (role.isHex) return cell;
  const digits = WHOLE.exec(cell)?.[1];
  if (digits !== undefined) return digits.length < 16 ? Number(digits) : BigInt(digits);
  if (holdsNumbers(role) && parseNumber(cell, ".") !== undefined) return Number(cell);
  return role.use === "number" ? undefined : cell;
}

function kindOf(value: Value): ValueKind {
  if (typeof value === "string" || value instanceof Date) return "text";
  if (value === null || value === undefined || Number.isNaN(value)) return "none";
  if (typeof value === "boolean") return "bool";
  if (typeof value === "number") return Number.isSafeInteger(value) ? "int" : "float";
  if (typeof value !== "bigint" || BigInt.asIntN(64, value) !== value) return "text";
  return Number.isSafeInteger(Number(value)) ? "int" : "long";
}

function widen(a: ValueKind, b: ValueKind, role: ColumnRole): ValueKind {
  if (a === b || b === "none") return a;
  if (a === "none") return b;
  const has = (kind: ValueKind): boolean => a === kind || b === kind;
  if (has("nested")) return "nested";
  if (has("text") || has("bool")) return "text";
  if (!has("float")) return "long";
  return has("int") || holdsNumbers(role) ? "float" : "text";
}

function itemsOf(value: Value, role: ColumnRole, isText: boolean): Value[] | undefined {
  if (Array.isArray(value)) return value;
  if (role.separator === undefined || typeof value !== "string" || (!isText && value === "")) return undefined;
  return splitList(value, role.separator).filter((item) => !isMissing(item));
}

/** Widens `types` to hold the rows. Returns the first value that did not fit, if any. */
export function fitTypes(
  types: OutputType[],
  roles: readonly ColumnRole[],
  rows: RowBlock,
): { row: number; role: ColumnRole } | undefined {
  let mismatch: { row: number; role: ColumnRole } | undefined;
  for (const [row, values] of rows.values.entries()) {
    for (let column = 0; column < roles.length; column++) {
      const [type, role, value] = [types[column], roles[column], values[column]];
      const items = itemsOf(value, role, rows.areText);
      const isParsed = rows.areText || role.use === "number";
      let kind = isNested(value) ? "nested" : type.kind;
      for (const item of kind === "nested" ? [] : (items ?? [value])) {
        const parsed = isParsed && typeof item === "string" ? parseCell(trim(item), role) : (item ?? null);
        if (parsed === undefined)
          throw rows.fault(
            row,
            role,
            `${quote(item as string)} is not a number, as the column's other values are; correct it, or add ${setting(`features.${role.name}.type`, "id")}`,
          );
        kind = widen(kind, kindOf(parsed), role);
      }
      if (kind === type.kind && (type.isList || !items)) continue;
      types[column] = { kind, isList: type.isList || items !== undefined };
      mismatch ??= { row, role };
    }
  }
  return mismatch;
}

function typedScalar(value: Value, kind: ValueKind, role: ColumnRole, isText: boolean): TypedScalar {
  if (value === null || value === undefined || Number.isNaN(value) || (isText && value === "")) return null;
  if (kind === "text") return scalarText(value, role);
  return typeof value === "string" ? (parseCell(trim(value), role) as TypedScalar) : (value as TypedScalar);
}

/** A value that `fitTypes` has seen, as its column's type. A nested one becomes JSON text. */
export function typedValue(
  value: Value,
  { kind, isList }: OutputType,
  role: ColumnRole,
  isText: boolean,
): TypedScalar | TypedScalar[] {
  if (value === null || value === undefined) return null;
  if (kind === "nested") return jsonText(value);
  if (!isList) return typedScalar(value, kind, role, isText);
  return (itemsOf(value, role, isText) ?? [value]).map((item) => typedScalar(item, kind, role, isText));
}
