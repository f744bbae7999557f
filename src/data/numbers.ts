// Numbers to dense values and bucket ids. A missing number arrives as NaN.
import type { BucketFeature, Transform } from "./schema.js";

const MOST_DEVIATIONS = 10;

/** ln(max(x, -2) + 3). */
const logOf = (value: number): number => Math.fround(Math.log(Math.fround(Math.max(value, -2) + 3)));
const bucketOfLog = (log: number): number => Math.floor(2 * Math.fround(log * log));

// Most counts are small, and a logarithm costs more than reading its cell. Missing counts as 0.
const SMALL = 4096;
const SMALL_LOGS = Float32Array.from({ length: SMALL }, (_, value) => logOf(value));
const SMALL_BUCKETS = Uint8Array.from(SMALL_LOGS, bucketOfLog);
const isSmall = (value: number): boolean => !(Math.abs(value - (value & (SMALL - 1))) > 0);

export function transformNumber(transform: Transform, value: number): number {
  if (transform.kind === "log") return isSmall(value) ? SMALL_LOGS[value & (SMALL - 1)] : logOf(value);
  if (Number.isNaN(value)) return 0;
  if (transform.kind !== "standardize") return value;
  return Math.max(-MOST_DEVIATIONS, Math.min(MOST_DEVIATIONS, (value - transform.mean) / transform.deviation));
}

/** floor(2 ln²) for counts; else how many edges are at or below the value, and -1 for missing. */
export function bucketOf(edges: BucketFeature["edges"], value: number): number {
  if (edges === "log") return isSmall(value) ? SMALL_BUCKETS[value & (SMALL - 1)] : bucketOfLog(logOf(value));
  if (Number.isNaN(value)) return -1;
  let low = 0;
  for (let high = edges.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (Math.fround(edges[middle]) <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}
