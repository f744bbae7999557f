// What a column is, judged by its name and a sample of its cells.

import { sum } from "../../base/arrays.js";
import { isMissing, parseNumber } from "../../native/scan/cells.js";
import { foldName } from "../column-names.js";
import type { ColumnType } from "../column-types.js";
import { isTimeColumn, plainCells } from "../values/recognize.js";
import { inferListType } from "./lists.js";
import type { Sample } from "./sample.js";

export type ColumnChoice = { type: ColumnType } | { type: "ignore"; reason: string };

const ENTITY =
  "user|item|ad|site|app|product|customer|movie|session|device|campaign|advertiser|creative|publisher|shop|store";
const ID_NAME = new RegExp(`(^|[^a-z])(id|uid|uuid|sku)s?(_?\\d+|_hash)?$|(${ENTITY})ids?$`);
/** Whole numbers under such names identify things, and are not amounts. */
const CODE_NAMES = [
  ID_NAME,
  /(^|[^a-z])(code|zip|zipcode|key|type|category|pos|slot|model|domain|brand|ip)s?$/,
  /^(c|cat)_?\d+$/,
  new RegExp(`^(${ENTITY}|ip|os|channel|brand|city|region|country|gender|occupation)$`),
  /^(hour|hour_of_day|[wm]day|weekday|day_?of_?week|month)$/,
];
const AMOUNT_NAME = /^(n|num|count|total)_|(^|_)(count|cnt|bytes|amount|price|views|clicks)$/;
const COUNTER_NAME = /^(row_?(num|number)|unnamed:_0|__index_level_0__)$/;
const ROW_NAME = /^(id|index|idx|row|row_?id)$/;
const TIME_NAME = /(^|[^a-z])(time|timestamp|ts|date|datetime|at|epoch)($|[^a-z])/;
const DATE_TIME = /^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[T ]\d\d?:\d\d/;
/** 1,234.5 or $5 or 12%: meant as numbers, so they must be refused as such and not pass as ids or classes. */
const FORMATTED_NUMBER = /^[-+−(]?[$€£]? ?-?(\d{1,3}([,.'\s’]\d{3})+|\d+)([.,]\d+)?\s?[%$€£)-]?$|^[-+]?inf(inity)?$/i;

export function isMeantAsNumber(cell: string): boolean {
  return parseNumber(cell, ".") !== undefined || FORMATTED_NUMBER.test(cell);
}

const share = (cells: readonly string[], test: (cell: string) => boolean): number =>
  cells.filter(test).length / cells.length;

/** The count may jump now and then, where the sample passes to another block or file. */
function countsRows(cells: readonly string[], rowNumbers: readonly number[]): boolean {
  const inStep = cells.filter(
    (cell, at) => Number(cell) - Number(cells[at - 1]) === rowNumbers[at] - rowNumbers[at - 1],
  );
  return inStep.length >= 0.9 * cells.length;
}

function isRowNumber(name: string, isCode: boolean, cells: readonly string[], rowNumbers: readonly number[]): boolean {
  if (COUNTER_NAME.test(name)) return true;
  if (cells.length < 10 || cells.some(isMissing)) return false;
  if (ROW_NAME.test(name)) return new Set(cells).size === cells.length || countsRows(cells, rowNumbers);
  return !isCode && countsRows(cells, rowNumbers);
}

const commonDivisor = (a: number, b: number): number => (b === 0 ? a : commonDivisor(b, a % b));

/**
 * Neighbouring counts and measurements are about equally common. Codes are not: a frequent one has rare neighbours.
 * So do zero and round amounts such as 60, 95 and 199, which are therefore left out of the test.
 */
function isDistributedLikeCodes(values: readonly number[]): boolean {
  const counts = new Map<number, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  const [first] = values;
  const step = [...counts.keys()].reduce((divisor, value) => commonDivisor(Math.abs(value - first), divisor), 0);
  const informative = [...counts].filter(([value]) => value > 1 && ![0, 5, 9].includes(value % 10));
  const around = (value: number): number => (counts.get(value - step) ?? 0) + (counts.get(value + step) ?? 0);
  const isolated = informative.filter(([value, times]) => times >= 3 && times > 3 * around(value) + 1);
  const [informativeRows, isolatedRows] = [informative, isolated].map((some) => sum(some.map(([, times]) => times)));
  return isolated.length >= 2 && informativeRows >= 0.3 * values.length && isolatedRows >= 0.4 * informativeRows;
}

function typeOfWholeNumbers(name: string, isCode: boolean, values: number[]): ColumnChoice {
  const median = values.map(Math.abs).sort((a, b) => a - b)[values.length >> 1];
  if (TIME_NAME.test(name) && median > 5e8) return { type: "time" };
  return {
    type:
      isCode || (!AMOUNT_NAME.test(name) && (median >= 2 ** 24 || isDistributedLikeCodes(values))) ? "id" : "number",
  };
}

export function inferColumnType(
  column: string,
  written: readonly string[],
  rowNumbers: readonly number[],
  shape?: Sample["shapes"][number],
): ColumnChoice {
  const cells = plainCells(written);
  const name = foldName(column.replace(/([a-z])([A-Z])/g, "$1_$2"));
  if (name === "") return { type: "ignore", reason: "it has no name" };
  const list = inferListType(written);
  if (shape === "nested" && !list) return { type: "ignore", reason: "it holds objects or nested lists" };
  if (shape !== undefined) return list ?? { type: "ids" };
  const isCode = CODE_NAMES.some((pattern) => pattern.test(name)) && !AMOUNT_NAME.test(name);
  if (isRowNumber(name, isCode, cells, rowNumbers)) return { type: "ignore", reason: "it numbers the rows" };
  const present = cells.filter((cell) => !isMissing(cell));
  if (isTimeColumn(present)) return { type: "time" };
  const numeric = present.filter(isMeantAsNumber);
  // A few words among numbers are mistakes, to be reported with their line.
  const words = present.length - numeric.length;
  if (list === undefined && numeric.length > words && words <= Math.max(1, present.length / 20)) {
    if (numeric.some((cell) => /^0\d+$/.test(cell))) return { type: "id" };
    if (numeric.every((cell) => /^[-+]?\d+(\.0*)?$/.test(cell)))
      return typeOfWholeNumbers(name, isCode, numeric.map(Number));
    return { type: isCode && ID_NAME.test(name) ? "id" : "number" };
  }
  if (share(present, (cell) => DATE_TIME.test(cell)) > 0.9) return { type: "ignore", reason: "it is a time" };
  return list ?? { type: "id" };
}

/** Leaves out the cells that are missing or are not numbers. */
export function numbersIn(cells: readonly string[]): number[] {
  return plainCells(cells)
    .map((cell) => parseNumber(cell, ".") ?? Number.NaN)
    .filter((value) => !Number.isNaN(value));
}
