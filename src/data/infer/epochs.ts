// Whether a column of numbers holds times: Unix times, or dates written as digits.
import { quantile } from "./whole-numbers.js";

const DAY = 86_400;
const YEAR = 365.25 * DAY;
/** In Unix seconds. A name such as `created_at` allows 1985 to 2096; the values alone must lie from 2001 to 2039. */
const RANGES = { named: [5e8, 4e9], unnamed: [1e9, 2.2e9] };
/** Seconds, milliseconds, microseconds and nanoseconds. */
const UNITS = [1, 1e3, 1e6, 1e9];
/** Without a name, values that lie closer together are more likely a counter, and those further apart random ids. */
const SPAN = { min: 600, max: 15 * YEAR };
export const DATE_AS_DIGITS = /^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){1,2})?$/;

/** Ids recur all over the data. Times seldom do, unless they are coarse, or the rows are in their order. */
function behavesLikeTimes(seconds: readonly number[]): boolean {
  const rises = seconds.filter((value, at) => value > seconds[at - 1]).length;
  const falls = seconds.filter((value, at) => value < seconds[at - 1]).length;
  const isOrdered = Math.min(rises, falls) <= 0.02 * Math.max(rises, falls);
  return isOrdered || seconds.every((value) => value % 60 === 0) || new Set(seconds).size >= 0.9 * seconds.length;
}

/** `isNamed` if the column's name speaks of a time. */
export function holdsTimes(all: readonly number[], isNamed: boolean): boolean {
  // These stand for "never".
  const values = all.filter((value) => value !== 0 && value !== -1);
  if (values.length === 0) return false;
  const sorted = Float64Array.from(values).sort();
  const [low, high] = [quantile(sorted, 0.01), quantile(sorted, 0.99)];
  if (values.every((value) => DATE_AS_DIGITS.test(String(value)))) return isNamed || low < high;
  const [min, max] = RANGES[isNamed ? "named" : "unnamed"];
  const unit = UNITS.find((one) => quantile(sorted, 0.5) >= min * one && quantile(sorted, 0.5) <= max * one);
  if (unit === undefined || isNamed) return unit !== undefined;
  const span = (high - low) / unit;
  const isInRange = low >= min * unit && high <= max * unit && span >= SPAN.min && span <= SPAN.max;
  // Ids that hold a time in their high bits, as Twitter's do, lie where nanoseconds would.
  const mayBeIds = unit === 1e9 && values.some((value) => Math.abs(value / 1e6 - Math.round(value / 1e6)) > 0.001);
  return isInRange && !mayBeIds && behavesLikeTimes(values.map((value) => value / unit));
}
