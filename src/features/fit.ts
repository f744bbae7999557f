// Scales and buckets, fitted to a sample of a column's numbers.
import { sum } from "../base/arrays.js";
import { parseNumber } from "../native/scan/cells.js";
import type { Transform } from "./schema.js";

export function numbersIn(cells: readonly string[]): number[] {
  return cells.map((cell) => parseNumber(cell, ".") ?? Number.NaN).filter((value) => !Number.isNaN(value));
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

/**
 * Edges of buckets with about equal rows. A value with more than a bucket's share, such as an amount that is mostly 0,
 * gets one to itself, and the other values share the rest.
 */
export function fitQuantiles(values: readonly number[], buckets: number): number[] {
  const counts = new Map<number, number>();
  for (const value of Float32Array.from(values).sort()) counts.set(value + 0, (counts.get(value + 0) ?? 0) + 1);
  let [rest, free] = [values.length, buckets];
  for (const count of [...counts.values()].sort((a, b) => b - a)) {
    if (free === 1 || count < rest / free) break;
    rest -= count;
    free--;
  }
  const share = rest / free;
  const edges: number[] = [];
  let [filled, light] = [0, 0];
  for (const [value, count] of counts) {
    const isHeavy = count >= share;
    // The light rows so far, and not this bucket's alone, decide, so that overshoots do not add up.
    if (
      filled > 0 &&
      (isHeavy || filled >= share || Math.floor(light / share) > Math.floor((light - filled) / share))
    ) {
      edges.push(value);
      filled = 0;
    }
    filled += count;
    if (!isHeavy) light += count;
  }
  // Heavy values cut the runs between them, which can leave a few edges too many.
  const kept = Math.min(edges.length, buckets - 1);
  return Array.from({ length: kept }, (_, at) => edges[Math.floor(((at + 0.5) * edges.length) / kept)]);
}
