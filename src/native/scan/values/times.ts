// A value's time, as whole microseconds since 1970 in UTC. It is the reference of native/scan/values/times.h.
import { setWhole } from "../cells.js";
import { CellRule, MAX_UNIX_SECONDS, MISSING_TIME_HIGH } from "../constants.js";

export const MICROS_PER_SECOND = 1e6;
/** The end of the year 9999. */
const MAX_MICROS = 253_402_300_800e6;
const MONTHS = "january february march april may june july august september october november december".split(" ");

const UNIX = /^-?\d+([.,]\d+)?(e\+?\d+)?$/i;
const COMPACT = /^((?:19|20)\d\d)(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)?)?$/;
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? /i;
const YEAR_FIRST = /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)/;
const YEAR_LAST = /^(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)/;
const DAY_AND_NAME = /^(\d\d?)[- ]([a-z]+)[- ](\d{4}|\d\d)(?!\d)/i;
const NAME_AND_DAY = /^([a-z]+)\.? (\d\d?),? (\d{4})(?!\d)/i;
const CLOCK_AND_ZONE =
  /^(?:(?:T|,? )(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?: ?([ap])m)?)? ?(?:Z|UTC|GMT)?(?:([-+])(\d\d):?(\d\d)?)?$/i;

/** Stands for a date such as 01/02/2024, where the rules do not say whether its day or its month comes first. */
export const AMBIGUOUS = Symbol("ambiguous");

interface CivilDate {
  year: number;
  month: number;
  day: number;
  /** The text after it. */
  rest: string;
  isAmbiguous?: boolean;
}

/** 0 unless the text is at least the first three letters of a month's English name. */
function monthNumber(name: string): number {
  return name.length < 3 ? 0 : 1 + MONTHS.findIndex((month) => month.startsWith(name.toLowerCase()));
}

/** Two digits are a year from 1969 to 2068, as in POSIX. */
function fullYear(digits: string): number {
  const year = Number(digits);
  return digits.length === 4 ? year : year + (year < 69 ? 2000 : 1900);
}

function readYearLast([text, first, mark, second, year]: string[], cell: string, rules: number): CivilDate | undefined {
  // 1.2.24 is more often a version than a date.
  if (mark === "." && year.length === 2 && first.length + second.length < 4) return undefined;
  const [a, b] = [Number(first), Number(second)];
  const isStated = (rules & (CellRule.dayFirst | CellRule.monthFirst)) !== 0;
  const isMonthFirst = mark !== "." && (isStated ? (rules & CellRule.monthFirst) !== 0 : b > 12);
  // With a short year, 24/03/01 may also start with its year.
  const isClear = mark === "." || isStated || b > 12 || (year.length === 4 && (a > 12 || a === b));
  const [month, day] = isMonthFirst ? [a, b] : [b, a];
  return { year: fullYear(year), month, day, rest: cell.slice(text.length), isAmbiguous: !isClear };
}

function readDate(text: string, rules: number): CivilDate | undefined {
  const yearFirst = YEAR_FIRST.exec(text);
  if (yearFirst) {
    const [, year, month, day] = yearFirst.map(Number);
    return { year, month, day, rest: text.slice(yearFirst[0].length) };
  }
  if (!(rules & CellRule.calendar)) return undefined;
  const cell = text.replace(WEEKDAY, "");
  const yearLast = YEAR_LAST.exec(cell);
  if (yearLast) return readYearLast(yearLast, cell, rules);
  const dayFirst = DAY_AND_NAME.exec(cell);
  const parts = dayFirst ?? NAME_AND_DAY.exec(cell);
  if (!parts) return undefined;
  const [day, name] = dayFirst ? [parts[1], parts[2]] : [parts[2], parts[1]];
  return { year: fullYear(parts[3]), month: monthNumber(name), day: Number(day), rest: cell.slice(parts[0].length) };
}

/** Undefined if there is no such day or time of day. */
function civilSeconds([year, month, day, hour, minute, second]: number[]): number | undefined {
  const date = new Date(0);
  date.setUTCFullYear(year, month - 1, day);
  if (date.getUTCMonth() !== month - 1 || year < 1 || hour > 24 || minute > 59 || second > 60) return undefined;
  return date.getTime() / 1000 + 3600 * hour + 60 * minute + second;
}

/**
 * A date, perhaps with a time of day and a zone. Without a zone it is in UTC. Unless the rules have `calendar`, it must
 * start with its year.
 */
export function parseDate(cell: string, rules: number): number | typeof AMBIGUOUS | undefined {
  const date = readDate(cell, rules);
  const parts = date && CLOCK_AND_ZONE.exec(date.rest);
  if (!parts) return undefined;
  const [, clockHour, minute, second, , , , zoneHours, zoneMinutes] = parts.map((part) => Number(part ?? 0));
  const { 4: fraction = "", 5: half, 6: zoneSign } = parts;
  if (half && clockHour > 12) return undefined;
  const hour = half ? (clockHour % 12) + (half.toLowerCase() === "p" ? 12 : 0) : clockHour;
  const seconds = civilSeconds([date.year, date.month, date.day, hour, minute, second]);
  if (seconds === undefined) return undefined;
  if (date.isAmbiguous) return AMBIGUOUS;
  const zone = (zoneSign === "-" ? -60 : 60) * (60 * zoneHours + zoneMinutes);
  return (seconds - zone) * MICROS_PER_SECOND + Number(fraction.slice(0, 6).padEnd(6, "0"));
}

/** The time of digits such as 20240531, 202405312359 or 20240531235900. */
export function compactTime(number: number): number | undefined {
  const parts = COMPACT.exec(String(number));
  const seconds = parts ? civilSeconds(parts.slice(1).map((part) => Number(part ?? 0))) : undefined;
  return seconds === undefined ? undefined : seconds * MICROS_PER_SECOND;
}

/** A spreadsheet counts days from 1900, and these are 1927 to 2064. As Unix times they would all be the first of 1970. */
export function isDayNumber(number: number, rules: number): boolean {
  return (rules & (CellRule.calendar | CellRule.milliseconds)) === CellRule.calendar && number >= 1e4 && number < 6e4;
}

/** From Unix seconds, milliseconds, microseconds or nanoseconds, which the number's size tells apart. */
export function timeOfNumber(number: number, rules: number): number | undefined {
  const compact = rules & CellRule.calendar ? compactTime(number) : undefined;
  if (compact !== undefined) return compact;
  if (isDayNumber(number, rules)) return undefined;
  const size = Math.abs(number);
  let micros = number / 1000;
  if (size < MAX_UNIX_SECONDS && !(rules & CellRule.milliseconds)) micros = number * MICROS_PER_SECOND;
  else if (size < MAX_UNIX_SECONDS * 1e3 || rules & CellRule.milliseconds) micros = number * 1000;
  else if (size < MAX_UNIX_SECONDS * 1e6) micros = number;
  return Math.abs(micros) < MAX_MICROS ? Math.floor(micros + 0.5) : undefined;
}

/** `rules` are `CellRule`s. */
export function parseTime(cell: string, rules: number): number | typeof AMBIGUOUS | undefined {
  return UNIX.test(cell) ? timeOfNumber(Number(cell.replace(",", ".")), rules) : parseDate(cell, rules);
}

/** How pandas and MySQL write that there is no time. */
export function isNoTime(cell: string): boolean {
  return cell === "NaT" || cell.startsWith("0000-00-00");
}

/** Writes a time's two words: a signed 64-bit integer, whose least value stands for NaN, a missing time. */
export function setTime(words: Int32Array, at: number, micros: number): void {
  if (Number.isNaN(micros)) words.set([0, MISSING_TIME_HIGH], at);
  else setWhole(micros, words.subarray(at, at + 2));
}

/** NaN if it is missing. */
export function timeAt(words: Int32Array, at: number): number {
  return words[at + 1] === MISSING_TIME_HIGH ? Number.NaN : words[at + 1] * 2 ** 32 + (words[at] >>> 0);
}
