// Whether whole numbers are amounts or codes, judged by how they are distributed.
import { sum } from "../../base/arrays.js";
import { withoutOutliers } from "./outliers.js";

/** From here on, float32 no longer tells whole numbers apart. Amounts are seldom so large, and hashes always. */
const HUGE = 2 ** 24;
/** Fewer distinct values have no shape to speak of. */
const MIN_DISTINCT = 50;
const MAX_FEW = 24;
/** The share of isolated values that marks codes. Less will do if the values also lie in several clumps. */
const MIN_ISOLATED = { usual: 0.4, inClumps: 0.15 };
/** The distinct values are cut into at most this many parts, of at least this many values, to see their density. */
const PARTS = { max: 20, minValues: 8 };
/** An even spread shows in this many distinct values, if no fifth of them is this many times wider than another. */
const EVEN = { minDistinct: 500, maxRatio: 1.5 };
const MIN_RECURRING = 8;

export interface WholeNumbers {
  /** What the values look like by themselves. Undefined if they could be either. */
  look?: "amounts" | "codes";
  /** Whether the lowest values follow one another, as counts do, and also ids that are numbered by frequency. */
  startsDense: boolean;
  /** Ascending. */
  distinct: Float64Array;
}

/** Of ascending values. */
export function quantile(sorted: Float64Array, share: number): number {
  return sorted[Math.floor(share * (sorted.length - 1))];
}

const commonDivisor = (a: number, b: number): number => (b === 0 ? a : commonDivisor(b, a % b));

/** The distance of neighbouring values, such as 1000 for whole seconds that are written in milliseconds. */
function stepOf(distinct: Float64Array): number {
  return distinct.reduce((divisor, value) => commonDivisor(value - distinct[0], divisor), 0);
}

/** Zero and round amounts, such as 60, 95 and 199, are frequent for reasons of their own. */
const isRound = (value: number): boolean => value <= 1 || [0, 5, 9].includes(value % 10);

/**
 * Neighbouring counts are about equally common. Codes are not: a frequent one has rare neighbours. Gives the share of
 * such rows among those whose value is not round, or 0 if there are too few to tell.
 */
function isolatedShare(distinct: Float64Array, counts: ReadonlyMap<number, number>, rows: number): number {
  const [min, max] = [distinct[0], distinct[distinct.length - 1]];
  const step = stepOf(distinct);
  // A count that fills its range piles up at its limit, as the weeks of a year do at 52.
  const limit = distinct.length > (max - min) / step / 2 ? max : undefined;
  const informative = [...counts].filter(([value]) => !isRound(value) && value !== limit);
  const around = (value: number): number => (counts.get(value - step) ?? 0) + (counts.get(value + step) ?? 0);
  const isolated = informative.filter(([value, times]) => times >= 3 && times > 3 * around(value) + 1);
  const [informativeRows, isolatedRows] = [informative, isolated].map((some) => sum(some.map(([, times]) => times)));
  return isolated.length >= 2 && informativeRows >= 0.3 * rows ? isolatedRows / informativeRows : 0;
}

function isEvenlySpread(distinct: Float64Array): boolean {
  const widths = [0, 1, 2, 3, 4].map((fifth) => quantile(distinct, (fifth + 1) / 5) - quantile(distinct, fifth / 5));
  return distinct.length >= EVEN.minDistinct && Math.max(...widths) <= EVEN.maxRatio * Math.min(...widths);
}

/**
 * Whether values recur far more often than by chance, even if each is rare. By chance, two rows are half as likely to be
 * equal as to be neighbours.
 */
function recurs(distinct: Float64Array, counts: ReadonlyMap<number, number>): boolean {
  const step = stepOf(distinct);
  const informative = [...counts].filter(([value]) => !isRound(value));
  const equalPairs = sum(informative.map(([, times]) => (times * (times - 1)) / 2));
  const neighbourPairs = sum(informative.map(([value, times]) => times * (counts.get(value + step) ?? 0)));
  return informative.filter(([, times]) => times > 1).length >= MIN_RECURRING && equalPairs >= 3 * neighbourPairs;
}

/** Whether a few consecutive values are common and rare by turns, as the numbers of an app's tabs are. */
function zigzags(distinct: Float64Array, counts: ReadonlyMap<number, number>): boolean {
  const timesOf = (value: number): number => counts.get(value) ?? 0;
  const isDip = (value: number): boolean => Math.min(timesOf(value - 1), timesOf(value + 1)) >= 8 * timesOf(value) + 10;
  return distinct.length <= MAX_FEW && distinct.filter(isDip).length >= 2;
}

/** Whether the values lie densest in one place. Codes that were given out in batches lie in several clumps. */
function hasOnePeak(distinct: Float64Array): boolean {
  const parts = Math.min(PARTS.max, Math.floor(distinct.length / PARTS.minValues));
  const widths = Array.from(
    { length: parts },
    (_, part) => quantile(distinct, (part + 1) / parts) - quantile(distinct, part / parts),
  );
  // The fewer values a part has, the more its width varies by chance.
  const tolerance = 1.5 * Math.exp(3.5 / Math.sqrt(distinct.length / parts));
  const isGap = (width: number, part: number): boolean =>
    width > tolerance * Math.max(Math.min(...widths.slice(0, part)), Math.min(...widths.slice(part + 1)));
  return !widths.some(isGap);
}

/**
 * A measurement spreads over a wide range, has one peak, and thins out towards its greatest values, whereas ids fill
 * their range up to its end. Each distinct value counts once, since a video's duration recurs with every view of it.
 */
function isMeasurement(distinct: Float64Array, counts: ReadonlyMap<number, number>, rows: number): boolean {
  if (distinct.length < MIN_DISTINCT) return false;
  const between = (from: number, to: number): number => quantile(distinct, to) - quantile(distinct, from);
  const isWide = quantile(distinct, 0.1) <= 0.7 * quantile(distinct, 0.9);
  // The values from 88% to 98% are a tenth of all, and those of the middle four tenths.
  const thinsOut = between(0.88, 0.98) >= (2.2 * between(0.3, 0.7)) / 4;
  const hasSpike = [...counts].some(([value, times]) => value > 100 && value % 10 !== 0 && times > 0.15 * rows);
  return isWide && thinsOut && !hasSpike && hasOnePeak(distinct);
}

export function surveyWholeNumbers(all: readonly number[]): WholeNumbers {
  const values = withoutOutliers(all);
  const counts = new Map<number, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  const distinct = Float64Array.from(counts.keys()).sort();
  const startsDense = quantile(distinct, 0.05) - distinct[0] <= 0.1 * distinct.length;
  if (isMeasurement(distinct, counts, values.length)) return { look: "amounts", startsDense, distinct };
  const isHuge = quantile(Float64Array.from(values, Math.abs).sort(), 0.5) >= HUGE;
  const isInClumps = distinct.length >= MIN_DISTINCT && !hasOnePeak(distinct);
  const isIsolated = isolatedShare(distinct, counts, values.length) >= MIN_ISOLATED[isInClumps ? "inClumps" : "usual"];
  // Measurements are not spread evenly. Ids that were drawn at random, or counted up over time, are.
  const areRareIds = isEvenlySpread(distinct) && recurs(distinct, counts);
  const areCodes = isHuge || isIsolated || areRareIds || zigzags(distinct, counts);
  return { look: areCodes ? "codes" : undefined, startsDense, distinct };
}
