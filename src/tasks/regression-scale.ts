// Measures the mean and the standard deviation by which a regression's label is scaled.
import { mostCommon, sum } from "../base/arrays.js";
import type { LabelColumn } from "./label-column.js";

/** A sample in which a smaller share of the rows differ from the commonest value says too little about their size. */
const MIN_VARYING_SHARE = 0.005;
const MAX_COUNTED_VALUES = 2 ** 16;
/** An outlier lies this many times further from the median than this share of the values do. */
const OUTLIER_FACTOR = 5;
const USUAL_SHARE = 0.95;

/** A value, and the number of rows that have it. */
interface Counted {
  value: number;
  count: number;
}

const rowsOf = (values: Counted[]): number => sum(values.map(({ count }) => count));

/** The sample's values; or every row's, for a label such as an amount that is 0 in nearly all rows. */
export async function valuesOf(column: LabelColumn): Promise<Counted[]> {
  const { name, numbers, data } = column;
  const commonest = mostCommon(numbers);
  const varies = numbers.filter((value) => value !== commonest).length >= MIN_VARYING_SHARE * numbers.length;
  const counted = varies ? undefined : await data.countClasses(name, MAX_COUNTED_VALUES);
  if (counted === undefined) return numbers.map((value) => ({ value, count: 1 }));
  return counted.flatMap(({ name: cell, count }) => {
    const value = column.numberAsWritten(cell);
    return value === undefined ? [] : [{ value, count }];
  });
}

function quantile(values: Counted[], share: number): number {
  let below = Math.floor(share * (rowsOf(values) - 1));
  for (const { value, count } of values.toSorted((one, other) => one.value - other.value)) {
    below -= count;
    if (below < 0) return value;
  }
  return 0;
}

export function clipOutliers(values: Counted[]): Counted[] {
  const median = quantile(values, 0.5);
  // Values at the median are left out, or every sale would be an outlier in an amount that is nearly always 0.
  const distances = values
    .filter(({ value }) => value !== median)
    .map(({ value, count }) => ({ value: Math.abs(value - median), count }));
  const limit = OUTLIER_FACTOR * quantile(distances, USUAL_SHARE);
  return values.map(({ value, count }) => ({
    value: Math.min(Math.max(value, median - limit), median + limit),
    count,
  }));
}

/** Where the mean must be above 0, values that are all 0 count as having had a single 1. */
export function scaleOf(values: Counted[], needsPositiveMean: boolean): { mean: number; deviation: number } {
  const rows = Math.max(1, rowsOf(values));
  const mean = (sum(values.map(({ value, count }) => count * value)) || Number(needsPositiveMean)) / rows;
  const deviation = Math.sqrt(sum(values.map(({ value, count }) => count * (value - mean) ** 2)) / rows);
  return { mean, deviation: deviation || Math.abs(mean) || 1 };
}

export function furthestFrom(center: number, values: Counted[]): number {
  return values.reduce((far, { value }) => (Math.abs(value - center) > Math.abs(far - center) ? value : far), center);
}
