// Values as text, and as the one type that their column has in a typed format.
import { quote } from "../../base/words.js";
import { cellText, type Value } from "../../data/data-file.js";
import { isMissing, parseNumber, splitList, trim } from "../../native/scan/cells.js";
import type { Role } from "./roles.js";
import type { Rows } from "./rows.js";

const WHOLE = /^(0|-?[1-9]\d{0,18})(?:\.0+)?$/;

/** `none` has only missing values, and `long` has whole numbers that a double would round. */
export type Kind = "none" | "bool" | "int" | "long" | "float" | "text" | "nested";

export interface ColumnType {
  kind: Kind;
  isList: boolean;
}

export type Scalar = null | boolean | number | bigint | string;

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

/** The text that `role` reads as it reads the value. */
export function scalarText(value: Value, { use, isHex }: Role): string {
  if (typeof value === "string") return value;
  if (typeof value === "boolean") return String(use === "number" ? Number(value) : value);
  const isWhole = typeof value === "bigint" || (Number.isInteger(value) && Math.abs(value as number) < 2 ** 64);
  if (!isWhole) return cellText(value);
  const whole = value as number | bigint;
  if (!isHex) return String(Number.isSafeInteger(whole) ? whole : BigInt(whole));
  const fits32 = whole >= -(2 ** 31) && whole < 2 ** 32;
  return (fits32 ? Number(whole) >>> 0 : BigInt.asUintN(64, BigInt(whole))).toString(16).padStart(8, "0");
}

/** What a cell of text stands for. Undefined if it should be a number, and is not. */
function parseCell(cell: string, { use, isHex }: Role): Scalar | undefined {
  if (isMissing(cell)) return null;
  if (isHex) return cell;
  const digits = WHOLE.exec(cell)?.[1];
  if (digits !== undefined) return digits.length < 16 ? Number(digits) : BigInt(digits);
  if (use !== "number") return cell;
  return parseNumber(cell, ".") === undefined ? undefined : Number(cell);
}

function kindOf(value: Value): Kind {
  if (typeof value === "string" || value instanceof Date) return "text";
  if (value === null || value === undefined || Number.isNaN(value)) return "none";
  if (typeof value === "boolean") return "bool";
  if (typeof value === "number") return Number.isSafeInteger(value) ? "int" : "float";
  if (typeof value !== "bigint" || BigInt.asIntN(64, value) !== value) return "text";
  return Number.isSafeInteger(Number(value)) ? "int" : "long";
}

function widen(a: Kind, b: Kind, { use }: Role): Kind {
  if (a === b || b === "none") return a;
  if (a === "none") return b;
  const has = (kind: Kind): boolean => a === kind || b === kind;
  if (has("nested")) return "nested";
  if (has("text") || has("bool")) return "text";
  if (!has("float")) return "long";
  return has("int") || use === "number" ? "float" : "text";
}

function itemsOf(value: Value, role: Role, isText: boolean): Value[] | undefined {
  if (Array.isArray(value)) return value;
  if (role.separator === undefined || typeof value !== "string" || (!isText && value === "")) return undefined;
  return splitList(value, role.separator).filter((item) => !isMissing(item));
}

/** Widens `types` to hold the rows. Returns the first value that did not fit, if any. */
export function fitTypes(
  types: ColumnType[],
  roles: readonly Role[],
  rows: Rows,
): { row: number; role: Role } | undefined {
  let misfit: { row: number; role: Role } | undefined;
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
            `${quote(item as string)} is not a number, as the column's other values are; correct it, or add --set features.${role.name}.type=id`,
          );
        kind = widen(kind, kindOf(parsed), role);
      }
      if (kind === type.kind && (type.isList || !items)) continue;
      types[column] = { kind, isList: type.isList || items !== undefined };
      misfit ??= { row, role };
    }
  }
  return misfit;
}

function typedScalar(value: Value, kind: Kind, role: Role, isText: boolean): Scalar {
  if (value === null || value === undefined || Number.isNaN(value) || (isText && value === "")) return null;
  if (kind === "text") return scalarText(value, role);
  return typeof value === "string" ? (parseCell(trim(value), role) as Scalar) : (value as Scalar);
}

/** A value that `fitTypes` has seen, as its column's type. A nested one becomes JSON text. */
export function typedValue(value: Value, { kind, isList }: ColumnType, role: Role, isText: boolean): Scalar | Scalar[] {
  if (value === null || value === undefined) return null;
  if (kind === "nested") return jsonText(value);
  if (!isList) return typedScalar(value, kind, role, isText);
  return (itemsOf(value, role, isText) ?? [value]).map((item) => typedScalar(item, kind, role, isText));
}
