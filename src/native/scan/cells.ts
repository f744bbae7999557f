// The plain spellings of a cell: missing, whole, decimal and hexadecimal. values/ builds every kind of value on them.
import { isUtf8 } from "node:buffer";
import { asWords } from "../../base/arrays.js";
import { xxh64Words } from "../xxh64.js";
import { FRACTION_KEY_HIGH, MAX_FLOAT_CLASS } from "./constants.js";
import { idWords } from "./record.js";

export type Decimal = "." | ",";

/** What tools write for a missing value, beside nothing at all. cells.h has them in the same order. */
export const MISSING_WORDS = ["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "None", "\\N", "?"];
const MISSING = new Set(["", ...MISSING_WORDS]);
const WHOLE = { ".": /^(0|-?[1-9]\d{0,19})(?:\.0+)?$/, ",": /^(0|-?[1-9]\d{0,19})(?:,0+)?$/ };
const NUMBER = { ".": /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i, ",": /^[-+]?(\d+(,\d*)?|,\d+)(e[-+]?\d+)?$/i };
const HEX = /^[\da-f]{0,16}$/i;
const CODE = /^[\de]*$|^[-+]?0\d/i;

export function endsLine(byte: number): boolean {
  return byte === 0x0a || byte === 0x0d;
}

export function lineEnd(text: Uint8Array, from: number): number {
  let at = from;
  while (at < text.length && !endsLine(text[at])) at++;
  return at;
}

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

export function isMissing(cell: string): boolean {
  return cell.length <= 4 && MISSING.has(cell);
}

/** `valueWords` is that of the column's `ColumnSpec`. */
export function isMissingId(cell: string, valueWords: number): boolean {
  return isMissing(cell) && (cell === "" || ((valueWords >> MISSING_WORDS.indexOf(cell)) & 1) === 0);
}

export function isNumberText(cell: string, decimal: Decimal): boolean {
  return NUMBER[decimal].test(cell);
}

/** Codes such as 007 and 1e5 can be read as numbers, but no tool writes a number so. */
export function isCode(cell: string): boolean {
  return CODE.test(cell);
}

/** A whole number that fits 64 bits, signed or not, written without leading zeros. */
export function parseWhole(cell: string, decimal: Decimal): number | bigint | undefined {
  const digits = WHOLE[decimal].exec(cell)?.[1];
  if (digits === undefined) return undefined;
  if (digits.length < 16) return Number(digits);
  const value = BigInt(digits);
  return value >= -(2n ** 63n) && value < 2n ** 64n ? value : undefined;
}

/** Sets the low and the high word of `id`. The functions that take one spare a BigInt for each cell. */
export function setWhole(whole: number | bigint, id: Int32Array): void {
  if (typeof whole === "bigint" || !Number.isSafeInteger(whole)) [id[0], id[1]] = idWords(BigInt(whole));
  else {
    id[0] = whole;
    id[1] = Math.floor(whole / 2 ** 32);
  }
}

/** Scratch memory in which short ASCII text is hashed, which is faster than making a Buffer of it. */
const ASCII = Buffer.alloc(256);

export function hashText(text: string, id: Int32Array): void {
  let at = 0;
  for (; at < text.length && at < ASCII.length && text.charCodeAt(at) < 0x80; at++) ASCII[at] = text.charCodeAt(at);
  const bytes = at === text.length ? ASCII : Buffer.from(text);
  xxh64Words(bytes, at === text.length ? at : bytes.length, id);
}

/** Whether it is up to 16 hex digits, or missing. */
export function isHexId(cell: string): boolean {
  return HEX.test(cell) || isMissing(cell);
}

/** False unless `isHexId`. A missing cell is 0. */
export function readHex(cell: string, id: Int32Array): boolean {
  const isHex = HEX.test(cell);
  let [low, high] = [0, 0];
  for (let at = 0; isHex && at < cell.length; at++) {
    const code = cell.charCodeAt(at);
    high = (high << 4) | (low >>> 28);
    // A letter's low four bits are its value less 9.
    low = (low << 4) | ((code & 15) + 9 * (code >> 6));
  }
  id[0] = low;
  id[1] = high;
  return isHex || isMissing(cell);
}

export const unsignedId = (id: Int32Array): bigint => (BigInt(id[1] >>> 0) << 32n) | BigInt(id[0] >>> 0);

export function parseHex(cell: string): bigint | undefined {
  const id = new Int32Array(2);
  return readHex(cell, id) ? unsignedId(id) : undefined;
}

/** Missing is NaN. Text, and values beyond float32, are undefined. */
export function parseNumber(cell: string, decimal: Decimal): number | undefined {
  if (!isNumberText(cell, decimal)) return isMissing(cell) ? Number.NaN : undefined;
  const value = Math.fround(Number(cell.replace(",", ".")));
  return Number.isFinite(value) ? value : undefined;
}

/** The key of a class that is this number. False if it is too large to be known by its float32 value. */
export function setFloatClassKey(number: number, key: Int32Array): boolean {
  const value = Math.fround(number);
  if (!(Math.abs(value) < MAX_FLOAT_CLASS)) return false;
  if (Number.isInteger(value)) setWhole(value, key);
  else key.set([asWords(Float32Array.of(value))[0], FRACTION_KEY_HIGH]);
  return true;
}

/** Numbers of equal value have one key, however they are spelled: 3, 3.0 and 3e+00. Other text has its hash. */
export function readClassKey(cell: string, decimal: Decimal, key: Int32Array): void {
  const mark = cell.includes(decimal) ? decimal : ".";
  const whole = parseWhole(cell, mark);
  if (whole !== undefined) setWhole(whole, key);
  else if (isCode(cell) || !setFloatClassKey(parseNumber(cell, mark) ?? Number.NaN, key))
    hashText(isMissing(cell) ? "" : cell, key);
}

/** Two cells are the same class, or the same value of a binary label, if their keys are equal. It is signed. */
export function classKey(cell: string): bigint {
  const key = new Int32Array(2);
  readClassKey(cell, ".", key);
  return BigInt.asIntN(64, unsignedId(key));
}
