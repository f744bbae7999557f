// Recognises, in a sample, the forms that a binary task's label can take.
import { mostCommon, sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { quote, suggest } from "../base/words.js";
import { foldName } from "../data/column-names.js";
import { classKey, parseNumber } from "../native/scan/cells.js";
import type { LabelColumn } from "./label-column.js";

/** So many other values among a label's two are taken for bad rows, however small the sample. */
const FEW_STRAYS = 3;
const MAX_STRAY_SHARE = 0.01;
/** Text among zeros and ones is far likelier a fault than a class. */
const MAX_TEXT_SHARE = 0.1;
const MIN_LARGEST_PROBABILITY = 0.1;
const IMPRESSIONS =
  /^((n|num|total)_?)?(impressions?|imprs?|imps?|shows|displays|exposures|trials|attempts)(_?(count|cnt))?$/;

/** The words for true and false count as 1 and 0, since readers take them so. */
function binaryValue(cell: string): number | string {
  if (/^(true|yes|t|y)$/i.test(cell)) return 1;
  return /^(false|no|f|n)$/i.test(cell) ? 0 : (parseNumber(cell, ".") ?? cell);
}

const isUsual = (value: number | string): boolean => value === 0 || value === 1 || value === -1;

/** Whether the column has two values, apart from a few strays, or just one of the usual two. */
export function hasTwoValues({ cells, data }: LabelColumn): boolean {
  let values = cells.map(binaryValue);
  // One file may write the negative class as -1, and another as 0.
  if (data.files.length > 1) values = values.map((value) => (value === -1 ? 0 : value));
  const numbers = values.filter((value) => typeof value === "number");
  if (numbers.every(isUsual) && numbers.length >= (1 - MAX_TEXT_SHARE) * values.length) values = numbers;
  const first = mostCommon(values);
  const others = values.filter((value) => value !== first);
  const second = mostCommon(others);
  if (first === undefined || second === undefined) return first === undefined || isUsual(first);
  const strays = others.filter((value) => value !== second).length;
  if (strays <= FEW_STRAYS && isUsual(first) && isUsual(second)) return true;
  // An amount that is nearly always 0 has few other values too, but no one of them stands out.
  return strays <= MAX_STRAY_SHARE * values.length && strays <= (others.length - strays) / 2;
}

/** Whether its numbers lie from 0 to 1, and not only at the ends. */
export function hasFractions({ cells, numbers }: LabelColumn): boolean {
  const inRange = numbers.filter((value) => value >= 0 && value <= 1);
  return (
    inRange.length === numbers.length &&
    numbers.length >= (1 - MAX_TEXT_SHARE) * cells.length &&
    inRange.some((value) => !Number.isInteger(value))
  );
}

/** Numbers that are all tiny are more likely amounts in a large unit, and regression learns those faster. */
export function looksLikeProbability(column: LabelColumn): boolean {
  return hasFractions(column) && column.numbers.some((value) => value >= MIN_LARGEST_PROBABILITY);
}

/** A column that is named like a number of impressions, and that the label's count hardly ever exceeds. */
export function findImpressions(column: LabelColumn): string | undefined {
  const { name, file, numbers } = column;
  if (numbers.length === 0 || !numbers.every((value) => Number.isInteger(value) && value >= 0)) return undefined;
  const clicks = column.sampledNumbers(name);
  return file.columns.find((other) => {
    if (other === name || !IMPRESSIONS.test(foldName(other))) return false;
    const within = column.sampledNumbers(other).filter((impressions, row) => clicks[row] <= impressions);
    return within.length >= (1 - MAX_STRAY_SHARE) * numbers.length;
  });
}

/** The mean of a label from 0 to 1, or its clicks over its impressions. It is never quite 0 or 1. */
export function sampledRate(column: LabelColumn, outOf: string | undefined): number {
  const impressions = outOf === undefined ? undefined : column.sampledNumbers(outOf);
  const rows = column
    .sampledNumbers(column.name)
    .map((clicks, row) => [clicks, impressions?.[row] ?? 1])
    .filter(([clicks, shown]) => clicks >= 0 && clicks <= shown);
  return (sum(rows.map(([clicks]) => clicks)) + 0.5) / (sum(rows.map(([, shown]) => shown)) + 1);
}

/** The label's two values as the data spells them, where the config names the positive one. */
export function positiveAndNegative(
  { name, file, cells }: LabelColumn,
  configured: string | number | boolean | undefined,
): { positive?: string; negative?: string } {
  if (configured === undefined) return {};
  const text = String(configured);
  const positive = cells.includes(text)
    ? text
    : (cells.find((cell) => cell.toLowerCase() === text.toLowerCase()) ?? text);
  const others = cells.filter((cell) => classKey(cell) !== classKey(positive));
  if (others.length === cells.length && new Set(others).size > 1) {
    throw new InputError(
      `the positive value is set to ${quote(text)}, but ${file.name} has no such ${quote(name)}; ${suggest(text, [...new Set(others)])}`,
    );
  }
  return { positive, negative: mostCommon(others) };
}
