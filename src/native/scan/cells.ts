// The value of one cell of text. Ids are unsigned 64-bit integers here.
import { isUtf8 } from "node:buffer";
import { xxh64Words } from "../xxh64.js";

export type Decimal = "." | ",";

const MISSING = new Set(["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "None", "\\N", "?"]);
const WHOLE = { ".": /^(0|-?[1-9]\d{0,19})(?:\.0+)?$/, ",": /^(0|-?[1-9]\d{0,19})(?:,0+)?$/ };
const NUMBER = { ".": /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i, ",": /^[-+]?(\d+(,\d*)?|,\d+)(e[-+]?\d+)?$/i };

/** Bytes that are not UTF-8 read as Latin-1, which keeps different ones apart. */
export function textOf(bytes: Buffer): string {
  return bytes.toString(isUtf8(bytes) ? "utf8" : "latin1");
}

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
  return cell.length <= 4 && MISSING.has(cell);
}

/** A whole number that fits 64 bits, signed or not, written without leading zeros. */
function parseWhole(cell: string, decimal: Decimal): number | bigint | undefined {
  const digits = WHOLE[decimal].exec(cell)?.[1];
  if (digits === undefined) return undefined;
  if (digits.length < 16) return Number(digits);
  const value = BigInt(digits);
  return value >= -(2n ** 63n) && value < 2n ** 64n ? value : undefined;
}

/** The low and high word of the id that `findId` or `findHex` found last. They spare a BigInt for each cell. */
export const ID_WORDS = new Int32Array(2);
const ID = new BigUint64Array(ID_WORDS.buffer);
const SHORT_TEXT = Buffer.alloc(256);

export function setId(whole: number | bigint): void {
  if (typeof whole === "bigint" || !Number.isSafeInteger(whole)) ID[0] = BigInt(whole);
  else {
    ID_WORDS[0] = whole;
    ID_WORDS[1] = Math.floor(whole / 2 ** 32);
  }
}

function hashText(text: string): void {
  let at = 0;
  for (; at < text.length && at < SHORT_TEXT.length && text.charCodeAt(at) < 0x80; at++)
    SHORT_TEXT[at] = text.charCodeAt(at);
  const bytes = at === text.length ? SHORT_TEXT : Buffer.from(text);
  xxh64Words(bytes, at === text.length ? at : bytes.length, ID_WORDS);
}

export function findId(cell: string, decimal: Decimal): void {
  const whole = parseWhole(cell, decimal);
  if (whole === undefined) hashText(isMissing(cell) ? "" : cell);
  else setId(whole);
}

export function findHex(cell: string): boolean {
  let low = 0;
  let high = 0;
  let isHex = cell.length <= 16;
  for (let at = 0; isHex && at < cell.length; at++) {
    const code = cell.charCodeAt(at);
    isHex = (code >= 0x30 && code <= 0x39) || ((code | 0x20) >= 0x61 && (code | 0x20) <= 0x66);
    high = (high << 4) | (low >>> 28);
    low = (low << 4) | ((code & 15) + 9 * (code >> 6));
  }
  ID_WORDS[0] = isHex ? low : 0;
  ID_WORDS[1] = isHex ? high : 0;
  return isHex || isMissing(cell);
}

export function parseId(cell: string, decimal: Decimal): bigint {
  findId(cell, decimal);
  return ID[0];
}

export function parseHex(cell: string): bigint | undefined {
  return findHex(cell) ? ID[0] : undefined;
}

/** Missing is NaN. Text, and values beyond float32, are undefined. */
export function parseNumber(cell: string, decimal: Decimal): number | undefined {
  if (!NUMBER[decimal].test(cell)) return isMissing(cell) ? Number.NaN : undefined;
  const value = Math.fround(Number(cell.replace(",", ".")));
  return Number.isFinite(value) ? value : undefined;
}
