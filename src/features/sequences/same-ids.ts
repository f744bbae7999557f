// Whether the ids in a column's lists are those of an id column, judged by samples of both.
import { countValues } from "../../base/arrays.js";

/** The share of the expected matches that is enough. Lists from earlier days name items that are no longer shown. */
const MIN_MATCHES = 0.2;
const MIN_SHARED_IDS = 3;
/** Whole numbers that fill more of their range than this are a numbering, and would match any other by chance. */
const NUMBERING_DENSITY = 0.02;

/** The range of the middle 90% of some distinct ids. That of hashed text is far wider than any numbering's. */
function rangeOf(ids: readonly bigint[]): { low: number; high: number } {
  const numbers = Float64Array.from(ids, Number).sort();
  const tail = Math.floor(0.05 * numbers.length);
  return { low: numbers[tail], high: numbers[numbers.length - 1 - tail] + 1 };
}

/** Tags 1 to 50 are all among items 1 to 10,000, so two numberings count as one only if they cover much the same range. */
function areOtherNumberings(listed: readonly bigint[], ids: readonly bigint[]): boolean {
  const [a, b] = [rangeOf(listed), rangeOf(ids)];
  if (Math.max(listed.length / (a.high - a.low), ids.length / (b.high - b.low)) < NUMBERING_DENSITY) return false;
  const overlap = Math.min(a.high, b.high) - Math.max(a.low, b.low);
  return overlap < 0.5 * (Math.max(a.high, b.high) - Math.min(a.low, b.low));
}

/** `listed` has the ids of the sampled lists, and `ids` the sampled cells of the id column. Neither has missing values. */
export function listsHoldIds(listed: readonly bigint[], ids: readonly bigint[]): boolean {
  const counts = countValues(ids);
  const distinct = [...new Set(listed)];
  if (distinct.filter((id) => counts.has(id)).length < MIN_SHARED_IDS) return false;
  // By Good and Turing's estimate, this share of further ids from the same source would be in the sample.
  const expected = 1 - [...counts.values()].filter((count) => count === 1).length / ids.length;
  const matches = listed.filter((id) => counts.has(id)).length / listed.length;
  return matches >= MIN_MATCHES * expected && !areOtherNumberings(distinct, [...counts.keys()]);
}
