// Scales and buckets, fitted to a sample of a column's numbers.
import { sum } from "../base/arrays.js";
import { parseNumber } from "../kernels/cells.js";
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

export function fitQuantiles(values: readonly number[], buckets: number): number[] {
  const sorted = values.toSorted((a, b) => a - b);
  const edges = Array.from(
    { length: buckets - 1 },
    (_, edge) => sorted[Math.floor(((edge + 1) * sorted.length) / buckets)],
  );
  // A column that is mostly its least value would otherwise be one bucket.
  const second = sorted.find((value) => value > sorted[0]);
  return second === undefined ? [] : [...new Set(edges.map((edge) => Math.max(edge, second)))];
}
