// What a column is, judged by its name and a sample of its cells.
import { sum } from "../base/arrays.js";
import { isMissing, parseNumber } from "../kernels/cells.js";
import type { Transform } from "./schema.js";

export type Guess = { type: "id" | "ids" | "number" } | { type: "ignore"; reason: string };

const CODE_NAME = /(^|[^a-z])(id|uid|code|zip|zipcode|sku|key|type|category)s?$|(user|item|ad|site|app)id$|^c\d+$/;
const ROW_NAME = /^(id|index|idx|row|row_?(id|num|number)|unnamed: 0)$/;
const TIME_NAME = /(^|[^a-z])(time|timestamp|ts|date|datetime|at|epoch)($|[^a-z])/;
const DATE_TIME = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d/;
/** 1,234.5 or $5 or 12%: meant as numbers, so they must be refused as such and not pass as ids. */
const DRESSED_NUMBER = /^[-+−(]?[$€£]? ?-?(\d{1,3}([,.'\s’]\d{3})+|\d+)([.,]\d+)?\s?[%$€£)-]?$|^[-+]?inf(inity)?$/i;

const share = (cells: readonly string[], test: (cell: string) => boolean): number =>
  cells.filter(test).length / cells.length;

export function numbersIn(cells: readonly string[]): number[] {
  return cells.map((cell) => parseNumber(cell, ".") ?? Number.NaN).filter((value) => !Number.isNaN(value));
}

export function guessSeparator(cells: readonly string[]): string | undefined {
  const present = cells.filter((cell) => !isMissing(cell));
  const lists: [string, RegExp][] = [
    ["|", /\|/],
    [";", /^[^\s;]+(;[^\s;]+)+$/],
    [",", /^[^\s,]+(,[^\s,]+)+$/],
    [" ", /^\d+( \d+)+$/],
  ];
  return lists.find(([, pattern]) => share(present, (cell) => pattern.test(cell)) >= 0.1)?.[0];
}

function guessWhole(name: string, values: number[], rowNumbers: readonly number[]): Guess {
  const isComplete = values.length === rowNumbers.length && values.length >= 10;
  const isCode = CODE_NAME.test(name);
  const countsRows = isComplete && values.every((value, at) => value - rowNumbers[at] === values[0] - rowNumbers[0]);
  const isUnique = isComplete && new Set(values).size === values.length;
  if (ROW_NAME.test(name) ? isUnique : countsRows && !isCode) return { type: "ignore", reason: "it numbers the rows" };
  const median = values.map(Math.abs).sort((a, b) => a - b)[values.length >> 1];
  if (TIME_NAME.test(name) && median > 5e8) return { type: "ignore", reason: "it is a time" };
  return { type: isCode || median >= 2 ** 24 ? "id" : "number" };
}

export function guessColumn(column: string, cells: readonly string[], rowNumbers: readonly number[]): Guess {
  const name = column.replace(/([a-z])([A-Z])/g, "$1_$2").toLowerCase();
  if (name === "") return { type: "ignore", reason: "it has no name" };
  const present = cells.filter((cell) => !isMissing(cell));
  const numeric = present.filter((cell) => parseNumber(cell, ".") !== undefined || DRESSED_NUMBER.test(cell));
  // A few words among numbers are mistakes, to be reported with their line.
  const strays = present.length - numeric.length;
  if (numeric.length > strays && strays <= Math.max(1, present.length / 20)) {
    if (numeric.some((cell) => /^0\d+$/.test(cell))) return { type: "id" };
    const whole = numeric.filter((cell) => /^[-+]?\d+(\.0*)?$/.test(cell));
    if (whole.length === numeric.length) return guessWhole(name, whole.map(Number), rowNumbers);
    if (!CODE_NAME.test(name) || guessSeparator(present) === undefined) return { type: "number" };
  }
  if (share(present, (cell) => DATE_TIME.test(cell)) > 0.9) return { type: "ignore", reason: "it is a time" };
  return { type: guessSeparator(present) === undefined ? "id" : "ids" };
}

export function fitStandardize(values: readonly number[]): Extract<Transform, { kind: "standardize" }> {
  const mean = sum(values) / Math.max(1, values.length);
  const deviation = Math.sqrt(sum(values.map((value) => (value - mean) ** 2)) / Math.max(1, values.length));
  return {
    kind: "standardize",
    mean,
    deviation: deviation > 1e-6 * Math.abs(mean) ? deviation : Math.max(1, Math.abs(mean)),
  };
}

/** Counts and amounts have a long right tail, which a logarithm tames. */
export function guessTransform(values: readonly number[]): "log" | "standardize" {
  const { mean, deviation } = fitStandardize(values);
  const skewness = sum(values.map((value) => ((value - mean) / deviation) ** 3)) / values.length;
  return skewness > 1 && Math.min(...values) >= -3 && Math.max(...values) >= 10 ? "log" : "standardize";
}

export function fitQuantiles(values: readonly number[], buckets: number): number[] {
  const sorted = values.toSorted((a, b) => a - b);
  const edges = Array.from(
    { length: buckets - 1 },
    (_, edge) => sorted[Math.floor(((edge + 1) * sorted.length) / buckets)],
  );
  // A column that is mostly its least value would otherwise be one bucket.
  const second = sorted.find((value) => value > sorted[0]);
  return second === undefined ? [] : [...new Set(edges.map((edge) => Math.max(edge, second)))];
}
