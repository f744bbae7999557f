// Numbers to dense values and bucket ids. A missing number arrives as NaN.
import type { BucketFeature, Transform } from "./schema.js";

const MOST_DEVIATIONS = 10;

/** ln(max(x, -2) + 3). */
const logOf = (value: number): number => Math.fround(Math.log(Math.fround(Math.max(value, -2) + 3)));
const bucketOfLog = (log: number): number => Math.floor(2 * Math.fround(log * log));

// Most counts are small, and a logarithm costs more than reading its cell. Missing counts as 0.
const SMALL = 2 ** 16;
/** Filled as values come. No logarithm of these is 0. */
const SMALL_LOGS = new Float32Array(SMALL);

function logOfCount(value: number): number {
  const small = value & (SMALL - 1);
  if (Math.abs(value - small) > 0) return logOf(value);
  SMALL_LOGS[small] ||= logOf(small);
  return SMALL_LOGS[small];
}

export function transformNumber(transform: Transform, value: number): number {
  if (transform.kind === "log") return logOfCount(value);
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

const LISTED = 1024;

/** A number's bucket: floor(2 ln²) for counts, else how many edges are at or below it. */
export class Buckets {
  readonly #edges: Float32Array | undefined;
  readonly #small: Int32Array;
  readonly #missing: number;

  constructor({ edges, missing = edges === "log" ? "zero" : "own" }: Pick<BucketFeature, "edges" | "missing">) {
    this.#edges = edges === "log" ? undefined : Float32Array.from(edges);
    this.#small = Int32Array.from({ length: LISTED }, (_, value) => this.#find(value));
    this.#missing = missing === "zero" ? this.#small[0] : -1;
  }

  of(value: number): number {
    const small = value & (LISTED - 1);
    if (small === value) return this.#small[small];
    return Number.isNaN(value) ? this.#missing : this.#find(value);
  }

  #find(value: number): number {
    return this.#edges ? searchEdges(this.#edges, value) : bucketOfLog(logOfCount(value));
  }
}
