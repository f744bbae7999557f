// The value of one cell of text. Ids are unsigned 64-bit integers here.
import { xxh64 } from "./xxh64.js";

export type Decimal = "." | ",";

const MISSING = new Set(["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "None", "\\N", "?"]);
const WHOLE = { ".": /^(0|-?[1-9]\d{0,19})(?:\.0+)?$/, ",": /^(0|-?[1-9]\d{0,19})(?:,0+)?$/ };
const NUMBER = { ".": /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i, ",": /^[-+]?(\d+(,\d*)?|,\d+)(e[-+]?\d+)?$/i };

export function trim(cell: string): string {
  let start = 0;
  let end = cell.length;
  while (start < end && cell[start] === " ") start++;
  while (end > start && cell[end - 1] === " ") end--;
  return cell.slice(start, end);
}

function unwrap(cell: string, open: string, close: string): string {
  return cell.length >= 2 && cell.startsWith(open) && cell.endsWith(close) ? cell.slice(1, -1) : cell;
}

/** A list may stand in brackets, as Python and JSON write it. Only then are quotes around its items dropped. */
export function splitList(cell: string, separator: string): string[] {
  const inside = unwrap(cell, "[", "]");
  const items = inside.split(separator).map(trim);
  return inside === cell ? items : items.map((item) => unwrap(unwrap(item, '"', '"'), "'", "'"));
}

export function isMissing(cell: string): boolean {
  return MISSING.has(cell);
}

/** A whole number that fits 64 bits, signed or not, written without leading zeros. */
function parseWhole(cell: string, decimal: Decimal): bigint | undefined {
  const digits = WHOLE[decimal].exec(cell)?.[1];
  if (digits === undefined) return undefined;
  const value = BigInt(digits);
  return value >= -(2n ** 63n) && value < 2n ** 64n ? BigInt.asUintN(64, value) : undefined;
}

export function parseId(cell: string, decimal: Decimal): bigint {
  return parseWhole(cell, decimal) ?? xxh64(Buffer.from(isMissing(cell) ? "" : cell));
}

export function parseHex(cell: string): bigint | undefined {
  if (/^[\da-f]{1,16}$/i.test(cell)) return BigInt(`0x${cell}`);
  return isMissing(cell) ? 0n : undefined;
}

/** Missing is NaN. Text, and values beyond float32, are undefined. */
export function parseNumber(cell: string, decimal: Decimal): number | undefined {
  if (!NUMBER[decimal].test(cell)) return isMissing(cell) ? Number.NaN : undefined;
  const value = Math.fround(Number(cell.replace(",", ".")));
  return Number.isFinite(value) ? value : undefined;
}
