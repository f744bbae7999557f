// Finds columns that look like a second outcome of the event that the label is one of, as a purchase is of a click.
// They are not known when a score is asked for, and yet do not give the whole label away.
import { quote } from "../../base/words.js";
import { classKey, isMissing, parseNumber } from "../../native/scan/cells.js";
import type { ParsedColumn } from "../column-types.js";
import type { Label } from "../label.js";
import { plainCells } from "../values/recognize.js";

/** One event implies another if it comes without it in at most this share of its rows. A strong feature has more. */
const MAX_EXCEPTIONS = 0.01;
/** That must also be this many times rarer than among all rows. */
const MIN_LIFT = 30;
const MIN_ROWS = 15;
/** How many exceptions there would have to be if the two events had nothing to do with each other. */
const MIN_EXPECTED = 12;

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
 * column's `plainCells`. Only a binary label is an event that others can follow.
 */
export function secondOutcomes(
  { name, values, rule }: Label,
  labelCells: readonly string[],
): (column: ParsedColumn, cells: readonly string[]) => string | undefined {
  if (values.kind !== "binary") return () => undefined;
  const positives = positivesOf(rule ? undefined : values.positive, labelCells);
  return (column, cells) => findingOf(column, cells, quote(name), positives);
}
