// Numbers to dense values and bucket ids. A missing number arrives as NaN.
import { Memo } from "./memo.js";
import type { BucketFeature, Transform } from "./schema.js";

const MOST_DEVIATIONS = 10;

/** ln(max(x, -2) + 3). Missing counts as 0. */
export const logOfCount = (count: number): number => Math.fround(Math.log(Math.fround(Math.max(count || 0, -2) + 3)));
export const LOGS = new Memo(logOfCount, 15);

/** The transforms other than `log`. */
export function rescale(transform: Transform, value: number): number {
  if (Number.isNaN(value)) return 0;
  if (transform.kind !== "standardize") return value;
  return Math.max(-MOST_DEVIATIONS, Math.min(MOST_DEVIATIONS, (value - transform.mean) / transform.deviation));
}

function searchEdges(edges: Float32Array, value: number): number {
  let low = 0;
  for (let high = edges.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (edges[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}

function bucketOfCount(count: number): number {
  const log = logOfCount(count);
  return Math.floor(2 * Math.fround(log * log));
}

/** A number's bucket: floor(2 ln²) for counts, else how many edges are at or below it. */
export function bucketsOf({ edges, missing = edges === "log" ? "zero" : "own" }: BucketFeature): Memo {
  const sorted = edges === "log" ? undefined : Float32Array.from(edges);
  const find = (value: number): number => (sorted ? searchEdges(sorted, value) : bucketOfCount(value));
  return new Memo(
    (value) => (!Number.isNaN(value) ? find(value) : missing === "zero" ? find(0) : -1),
    sorted ? 10 : 12,
  );
}
