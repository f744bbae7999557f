// Gives one type to columns of numbers that are alike. One of them alone often has too few values to judge by.
import { sum } from "../../base/arrays.js";
import { quantile, type WholeNumbers } from "./whole-numbers.js";

/** The share of a series' votes that decides for its undecided members. */
const CLEAR_MAJORITY = 0.75;
/** In a longer series, one column of codes may be the odd one out, so it takes two. */
const MAX_LED_BY_ONE = 4;
/** Only so many columns of a series vote, since each column is compared with all of them. */
const MAX_VOTERS = 256;
/** Smaller values are in many columns by chance. */
const MIN_SHARED_VALUE = 10_000;

type NumericType = "id" | "number";

/** What is known of a column of numbers by itself. */
export interface NumericColumn {
  /** Undefined if neither its values nor its name tell. */
  type?: NumericType;
  /** Whether other columns cannot change its type, as with fractions or a name such as `user_id`. */
  isCertain: boolean;
  /** What its name shares with those of other numbered columns. */
  series?: string;
  /** If all its values are whole. */
  whole?: WholeNumbers;
}

/** Small counts look just like ids that are numbered from the commonest down. */
const mayBeRankedIds = ({ type, isCertain, whole }: NumericColumn): boolean =>
  type === "number" && !isCertain && whole?.startsDense === true;

/** The type that has at least this share of the votes. A column that may be either of the two has half a vote. */
function majorityOf(columns: readonly NumericColumn[], share: number): NumericType | undefined {
  const [ids, numbers] = ["id", "number"].map((type) =>
    sum(columns.filter((column) => column.type === type).map((column) => (mayBeRankedIds(column) ? 0.5 : 1))),
  );
  if (ids === numbers || Math.max(ids, numbers) < share * (ids + numbers)) return undefined;
  return ids > numbers ? "id" : "number";
}

const areNear = (one: number, other: number): boolean => one <= 2 * other && other <= 2 * one;

/** Whether two columns have about as many distinct values, of about the same size. */
function haveSameRange({ whole: one }: NumericColumn, { whole: other }: NumericColumn): boolean {
  if (!one || !other) return false;
  const sizeOf = ({ distinct }: WholeNumbers): number => Math.abs(quantile(distinct, 0.75)) + 1;
  return areNear(one.distinct.length, other.distinct.length) && areNear(sizeOf(one), sizeOf(other));
}

/** The type of a series as a whole, if its members agree well enough. */
function typeOfSeries(series: readonly NumericColumn[]): NumericType | undefined {
  const votes = series.filter(({ type }) => type !== undefined).length;
  return votes > 1 || series.length <= MAX_LED_BY_ONE ? majorityOf(series, CLEAR_MAJORITY) : undefined;
}

const largeValuesOf = ({ whole }: NumericColumn): number[] =>
  [...(whole?.distinct ?? [])].filter((value) => value >= MIN_SHARED_VALUE);

/** Each column's type. Columns are alike if they are of one numbered series, or if one holds the ids of another. */
export function typesOfAlike(columns: readonly NumericColumn[]): NumericType[] {
  const bySeries = new Map<string | undefined, NumericColumn[]>();
  for (const column of columns.filter(({ series }) => series !== undefined)) {
    if (!bySeries.get(column.series)?.push(column)) bySeries.set(column.series, [column]);
  }
  const knownIds = new Set(columns.filter(({ type }) => type === "id").flatMap(largeValuesOf));
  const holdsKnownIds = (column: NumericColumn): boolean =>
    largeValuesOf(column).filter((value) => knownIds.has(value)).length >
    Math.max(2, (column.whole?.distinct.length ?? 0) / 2);
  return columns.map((column) => {
    if (column.isCertain) return column.type as NumericType;
    const series = bySeries.get(column.series)?.slice(0, MAX_VOTERS) ?? [];
    if (mayBeRankedIds(column) && typeOfSeries(series) === "id") return "id";
    const closest = series.filter((other) => haveSameRange(column, other));
    return (
      (column.type ? (majorityOf(closest, 0.5) ?? column.type) : typeOfSeries(closest)) ??
      typeOfSeries(series) ??
      (holdsKnownIds(column) ? "id" : "number")
    );
  });
}
