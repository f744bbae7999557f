// A value's id, which docs/export-format.md describes for other programs. It is the reference of
// native/scan/values/ids.h.
import {
  type Decimal,
  hashText,
  isCode,
  isMissing,
  isNumberText,
  parseWhole,
  setFloatClassKey,
  setWhole,
  unsignedId,
} from "../cells.js";
import { CellRule } from "../constants.js";
import { parseBoolean } from "./booleans.js";
import { AMBIGUOUS, isNoTime, parseDate, parseTime, timeOfNumber } from "./times.js";

export function fits64Bits(value: number | bigint): boolean {
  return value >= -(2 ** 63) && value < 2 ** 64 && (typeof value === "bigint" || Number.isInteger(value));
}

/** A time's id is its Unix milliseconds, the number that JavaScript and pandas' JSON have for it. */
const setTimeId = (micros: number, id: Int32Array): void => setWhole(Math.floor(micros / 1000), id);

/** A fraction is known by its float32 value, which every format can hold. False if it is too large for that. */
function setNumberId(number: number, id: Int32Array): boolean {
  if (number === -(2 ** 63) || !fits64Bits(number)) return setFloatClassKey(number, id);
  setWhole(number, id);
  return true;
}

function readNumberId(cell: string, decimal: Decimal, id: Int32Array): boolean {
  const mark = cell.includes(decimal) ? decimal : ".";
  // A plus sign starts a telephone number.
  if (!isNumberText(cell, mark) || isCode(cell) || cell[0] === "+") return false;
  return setNumberId(Number(cell.replace(",", ".")), id);
}

/**
 * Sets the id of text that is not missing, under the `CellRule`s in `rules`. False for a date that could be read two
 * ways.
 */
export function readId(cell: string, rules: number, decimal: Decimal, id: Int32Array): boolean {
  if (rules & CellRule.calendar) {
    const time = parseTime(cell, rules);
    if (time === AMBIGUOUS) return false;
    if (time === undefined) hashText(isNoTime(cell) ? "" : cell, id);
    else setTimeId(time, id);
    return true;
  }
  const isAsWritten = (rules & CellRule.asWritten) !== 0;
  const whole = parseWhole(cell, decimal) ?? (isAsWritten ? undefined : parseBoolean(cell, rules));
  if (whole !== undefined) setWhole(whole, id);
  else if (isAsWritten) hashText(cell, id);
  else if (!readNumberId(cell, decimal, id)) {
    const time = parseDate(cell, rules);
    if (typeof time === "number") setTimeId(time, id);
    else hashText(cell, id);
  }
  return true;
}

/** Sets the id of a number that its format holds as one. */
export function setIdOfNumber(number: number | bigint, rules: number, id: Int32Array): void {
  const time = rules & CellRule.calendar ? timeOfNumber(Number(number), rules) : undefined;
  if (time !== undefined) setTimeId(time, id);
  else if (fits64Bits(number)) setWhole(number, id);
  else if (rules & CellRule.asWritten || !setFloatClassKey(Number(number), id)) hashText(String(number), id);
}

/** The unsigned id of text, in a column with no rules of its own unless they are given. */
export function parseId(cell: string, rules = 0): bigint {
  const id = new Int32Array(2);
  readId(isMissing(cell) ? "" : cell, rules, ".", id);
  return unsignedId(id);
}
