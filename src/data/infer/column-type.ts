// What each column is, judged by a sample of its cells, by the columns that are like it, and last by its name.
import { isMissing, parseNumber } from "../../native/scan/cells.js";
import type { ColumnType } from "../column-types.js";
import { isTimeColumn, plainCells } from "../values/recognize.js";
import { type NumericColumn, typesOfAlike } from "./alike.js";
import { holdsTimes } from "./epochs.js";
import { inferListType } from "./lists.js";
import { hintOf, type NameHint, plainName, seriesOf } from "./names.js";
import type { Sample } from "./sample.js";
import { surveyWholeNumbers } from "./whole-numbers.js";

export type ColumnChoice = { type: ColumnType } | { type: "ignore"; reason: string };

/** A column's type, or for numbers that may be either ids or amounts, what is known of them so far. */
type Verdict = ColumnChoice | { numeric: NumericColumn };

const ROW_NAME = /^(id|index|idx|row|row_?id)$/;
const DATE_TIME = /^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[T ]\d\d?:\d\d/;
const FRACTION = /^[-+]?\d*\.\d*[1-9]/;
const WHOLE = /^[-+]?\d+(\.0*)?$/;
/** 1,234.5 or $5 or 12%: meant as numbers, so they must be refused as such and not pass as ids or classes. */
const FORMATTED_NUMBER = /^[-+−(]?[$€£]? ?-?(\d{1,3}([,.'\s’]\d{3})+|\d+)([.,]\d+)?\s?[%$€£)-]?$|^[-+]?inf(inity)?$/i;

export function isMeantAsNumber(cell: string): boolean {
  return parseNumber(cell, ".") !== undefined || FORMATTED_NUMBER.test(cell);
}

/** The count may jump now and then, where the sample passes to another block or file. */
function countsRows(cells: readonly string[], rowNumbers: readonly number[]): boolean {
  const inStep = cells.filter(
    (cell, at) => Number(cell) - Number(cells[at - 1]) === rowNumbers[at] - rowNumbers[at - 1],
  );
  return inStep.length >= 0.9 * cells.length;
}

function isRowNumber(column: string, cells: readonly string[], rowNumbers: readonly number[]): boolean {
  const hint = hintOf(column);
  if (hint === "counter") return true;
  if (cells.length < 10 || cells.some(isMissing)) return false;
  if (ROW_NAME.test(plainName(column))) return new Set(cells).size === cells.length || countsRows(cells, rowNumbers);
  const isTime = hint === "time" && holdsTimes(cells.map(Number), true);
  return hint !== "id" && hint !== "code" && !isTime && countsRows(cells, rowNumbers);
}

function judgeWholeNumbers(hint: NameHint | undefined, values: readonly number[]): NumericColumn {
  const whole = surveyWholeNumbers(values);
  if (hint === "id") return { type: "id", isCertain: true, whole };
  // Ids that are numbered from the commonest down thin out as amounts do, so there the name has to tell.
  const isMeasurement = whole.look === "amounts" && !(hint === "code" && whole.startsDense);
  if (isMeasurement) return { type: "number", isCertain: false, whole };
  if (hint !== undefined) return { type: hint === "code" ? "id" : "number", isCertain: true, whole };
  return { type: whole.look && "id", isCertain: false, whole };
}

/** `numbers` are the cells that are meant as numbers. */
function judgeNumbers(column: string, numbers: readonly string[]): Verdict {
  const hint = hintOf(column);
  if (numbers.some((cell) => /^0\d+$/.test(cell))) return { type: "id" };
  const values = numbers.map(Number);
  if (hint !== "id" && hint !== "amount" && holdsTimes(values, hint === "time")) return { type: "time" };
  const numeric: NumericColumn = numbers.every((cell) => WHOLE.test(cell))
    ? judgeWholeNumbers(hint, values)
    : { type: hint === "id" ? "id" : "number", isCertain: true };
  return { numeric: { ...numeric, series: seriesOf(column) } };
}

function judgeColumn(column: string, at: number, { columns, rowNumbers, shapes }: Sample): Verdict {
  if (plainName(column) === "") return { type: "ignore", reason: "it has no name" };
  const cells = plainCells(columns[at]);
  const list = inferListType(columns[at]);
  if (shapes[at] === "nested" && !list) return { type: "ignore", reason: "it holds objects or nested lists" };
  if (shapes[at] !== undefined) return list ?? { type: "ids" };
  if (isRowNumber(column, cells, rowNumbers)) return { type: "ignore", reason: "it numbers the rows" };
  const present = cells.filter((cell) => !isMissing(cell));
  if (isTimeColumn(present)) return { type: "time" };
  const numbers = present.filter(isMeantAsNumber);
  // A few words among numbers are mistakes, to be reported with their line.
  const words = present.length - numbers.length;
  const areNumbers = numbers.length > words && words <= Math.max(1, present.length / 20);
  // Beside 39, the cell 39,43 is a list. Beside 39.5, it is a number with the wrong decimal mark.
  const mixesMarks = numbers.some((cell) => FRACTION.test(cell)) && numbers.some((cell) => cell.includes(","));
  if (areNumbers && (list === undefined || mixesMarks)) return judgeNumbers(column, numbers);
  if (present.filter((cell) => DATE_TIME.test(cell)).length > 0.9 * present.length)
    return { type: "ignore", reason: "it holds times in a spelling that cannot be read" };
  return list ?? { type: "id" };
}

/** Choosing settings designs many models from one sample. */
const inferred = new WeakMap<Sample, ColumnChoice[]>();

/** `names` are those of the sample's columns. */
export function inferColumnTypes(names: readonly string[], sample: Sample): ColumnChoice[] {
  const known = inferred.get(sample);
  if (known) return known;
  const verdicts = names.map((name, at) => judgeColumn(name, at, sample));
  const numeric = verdicts.flatMap((verdict) => ("numeric" in verdict ? [verdict.numeric] : []));
  const types = new Map(typesOfAlike(numeric).map((type, at) => [numeric[at], type]));
  const choices = verdicts.map((verdict) =>
    "numeric" in verdict ? { type: types.get(verdict.numeric) as ColumnType } : verdict,
  );
  inferred.set(sample, choices);
  return choices;
}

/** Choosing settings fits the same sampled cells many times. */
const parsed = new WeakMap<readonly string[], number[]>();

/** Leaves out the cells that are missing or are not numbers. */
export function numbersIn(cells: readonly string[]): readonly number[] {
  const numbers =
    parsed.get(cells) ??
    plainCells(cells)
      .map((cell) => parseNumber(cell, ".") ?? Number.NaN)
      .filter((value) => !Number.isNaN(value));
  parsed.set(cells, numbers);
  return numbers;
}
