// Finds columns that look like a second outcome of the event that the label is one of, as a purchase is of a click.
// They are not known when a score is asked for, and yet do not give the whole label away.
import { quote } from "../../base/words.js";
import { classKey, isMissing, parseNumber } from "../../native/scan/cells.js";
import type { ParsedColumn } from "../column-types.js";
import type { Label } from "../label.js";
import { plainCells } from "../values/recognize.js";
import { isOutcomeName } from "./names.js";
import { quantile } from "./whole-numbers.js";

/** One event implies another if it comes without it in at most this share of its rows. A strong feature has more. */
const MAX_EXCEPTIONS = 0.01;
/** That must also be this many times rarer than among all rows. */
const MIN_LIFT = 30;
const MIN_ROWS = 15;
/** How many exceptions there would have to be if the two events had nothing to do with each other. */
const MIN_EXPECTED = 12;
/** Under an outcome's name, it is enough that a column goes with the label by this many standard errors. */
const STANDARD_ERRORS = 3;

/** Whether an event happened in each row. Undefined where that is not known. */
type Events = readonly (boolean | undefined)[];

/** Of a binary label. */
function positivesOf(positive: string | undefined, cells: readonly string[]): Events {
  const isPositive = (cell: string): boolean =>
    positive === undefined ? Number(cell) > 0 : classKey(cell) === classKey(positive);
  const plain = positive === undefined ? plainCells(cells) : cells;
  return plain.map((cell) => (isMissing(cell) ? undefined : isPositive(cell)));
}

/** Whether nearly all the rows with `cause` have `effect` too, and far more often than chance would have it. */
function implies(cause: Events, effect: Events): boolean {
  const known = effect.filter((happened) => happened !== undefined);
  const usualRate = known.filter((happened) => !happened).length / known.length;
  const effects = effect.filter((happened, row) => cause[row] && happened !== undefined);
  const exceptions = effects.filter((happened) => !happened).length;
  const expected = usualRate * effects.length;
  const isClear = effects.length >= MIN_ROWS && expected >= MIN_EXPECTED;
  return isClear && exceptions <= Math.min(MAX_EXCEPTIONS * effects.length, expected / MIN_LIFT);
}

/** Which rows have the greater values: for a flag those with 1, and otherwise those above the median. */
function highValues(cells: readonly string[]): Events {
  const numbers = cells.map((cell) => parseNumber(cell, ".") ?? Number.NaN);
  const sorted = Float64Array.from(numbers.filter((value) => !Number.isNaN(value))).sort();
  const median = quantile(sorted, 0.5);
  const isHigh = (value: number): boolean => value > median || value === sorted[sorted.length - 1];
  return numbers.map((value) => (Number.isNaN(value) ? undefined : isHigh(value)));
}

/** Whether `other` happens more often with `one` than among all the rows in which both are known. */
function goTogether(one: Events, other: Events): boolean {
  const rows = [...one.keys()].filter((row) => one[row] !== undefined && other[row] !== undefined);
  const withOne = rows.filter((row) => one[row]);
  const rateIn = (some: readonly number[]): number => some.filter((row) => other[row]).length / some.length;
  const usual = rateIn(rows);
  return rateIn(withOne) - usual > STANDARD_ERRORS * Math.sqrt((usual * (1 - usual)) / withOne.length);
}

/** For a column that is set only with a binary label, or the label only with it. */
function findingOf(
  column: ParsedColumn,
  cells: readonly string[],
  label: string,
  positives: Events,
): string | undefined {
  const name = quote(column.name);
  const numbers = cells.map((cell) => parseNumber(cell, "."));
  const isFlag = numbers.every((value) => value === 0 || value === 1 || Number.isNaN(value));
  const isAmount = column.type === "number" && numbers.includes(0);
  const isSet = numbers.map((value) => Boolean(value));
  if ((isFlag || isAmount) && implies(isSet, positives))
    return `${name} is ${isFlag ? "1" : "other than 0"} almost only where the label ${label} is positive`;
  if (isFlag && implies(positives, isSet) && isSet.filter(Boolean).length <= 0.6 * isSet.length)
    return `the label ${label} is positive almost only where ${name} is 1`;
  const isPresent = cells.map((cell) => !isMissing(cell));
  return implies(isPresent, positives)
    ? `${name} has a value almost only where the label ${label} is positive`
    : undefined;
}

/**
 * Gives a function that says how a column goes with the label, if it does so as another outcome would. It takes the
 * column's `plainCells`. The values alone can show it only for a binary label. A watch time, or a like that can come
 * without a click, looks like any strong feature, so there the name has to tell.
 */
export function secondOutcomes(
  { name, values, rule }: Label,
  labelCells: readonly string[],
): (column: ParsedColumn, cells: readonly string[]) => string | undefined {
  if (values.kind === "class") return () => undefined;
  const isBinary = values.kind === "binary";
  const positives = isBinary ? positivesOf(rule ? undefined : values.positive, labelCells) : highValues(labelCells);
  return (column, cells) => {
    const finding = isBinary ? findingOf(column, cells, quote(name), positives) : undefined;
    if (finding !== undefined || column.type === "time" || !isOutcomeName(column.name)) return finding;
    return goTogether(highValues(cells), positives)
      ? `${quote(column.name)} is named like a user's response and rises with the label ${quote(name)}`
      : undefined;
  };
}
