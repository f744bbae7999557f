// Numbers to dense values and bucket ids. A missing number arrives as NaN.
import type { BucketFeature, Transform } from "./schema.js";

const MOST_DEVIATIONS = 10;

const logOf = (value: number): number => Math.fround(Math.log(Math.fround(Math.max(value, -2) + 3)));
// Most counts are small, and a logarithm costs more than reading its cell.
const SMALL_LOGS = Float32Array.from({ length: 4096 }, (_, value) => logOf(value));

/** ln(max(x, -2) + 3), with missing as 0. */
function logCount(value: number): number {
  const small = value & 4095;
  return small === value || Number.isNaN(value) ? SMALL_LOGS[small] : logOf(value);
}

export function transformNumber(transform: Transform, value: number): number {
  if (transform.kind === "log") return logCount(value);
  if (Number.isNaN(value)) return 0;
  if (transform.kind !== "standardize") return value;
  return Math.max(-MOST_DEVIATIONS, Math.min(MOST_DEVIATIONS, (value - transform.mean) / transform.deviation));
}

/** floor(2 ln²) for counts; else how many edges are at or below the value, and -1 for missing. */
export function bucketOf(edges: BucketFeature["edges"], value: number): number {
  if (edges === "log") {
    const log = logCount(value);
    return Math.floor(2 * Math.fround(log * log));
  }
  if (Number.isNaN(value)) return -1;
  let low = 0;
  for (let high = edges.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (Math.fround(edges[middle]) <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}
