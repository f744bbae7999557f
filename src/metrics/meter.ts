import type { TaskMetrics } from "./figures.js";

/** Accumulates one label's figures, an example at a time. */
export interface Meter {
  /**
   * The example's scores start at `scores[at]`. Its label is present, and its weight above 0.
   * Where the data has groups, the last two arguments are the words of the group's id.
   */
  add(scores: Float32Array, at: number, label: number, weight: number, groupLow?: number, groupHigh?: number): void;
  /** The figures that the examples so far define. */
  result(): Partial<TaskMetrics>;
}
