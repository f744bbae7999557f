import { sum } from "../base/arrays.js";
import type { TaskMetrics } from "./figures.js";

/** Accumulates what is known of one label, an example at a time: its figures, or its curves. */
export interface Meter<Result = Partial<TaskMetrics>> {
  /**
   * The example's scores start at `scores[at]`. Its label is present, and its weight above 0.
   * Where the data has groups, the last two arguments are the words of the group's id.
   */
  add(scores: Float32Array, at: number, label: number, weight: number, groupLow?: number, groupHigh?: number): void;
  /** As far as the examples so far define it. */
  result(): Result;
}

/** The part of a batch that scores are measured against. */
export interface LabeledRows {
  rows: number;
  /** `[rows, labels]`. A missing label is NaN. */
  labels: Float32Array;
  /** `[rows, labels]`, or empty where every label counts once. */
  labelWeights: Float32Array;
  /** `[rows, 2]`: the words of each row's group. */
  groups: Int32Array;
}

/** A meter for each of a model's tasks, fed a batch at a time. */
export class Meters<Task extends { width: number }, Result> {
  readonly #meters: Meter<Result>[];

  constructor(
    private readonly tasks: readonly Task[],
    meterOf: (task: Task) => Meter<Result>,
    private readonly isGrouped = false,
  ) {
    this.#meters = tasks.map(meterOf);
  }

  /** `scores` is `[rows, the sum of the tasks' widths]`. With `only`, the other rows are left out. */
  add(scores: Float32Array, { rows, labels, labelWeights, groups }: LabeledRows, only?: readonly number[]): void {
    const rowWidth = sum(this.tasks.map(({ width }) => width));
    let firstColumn = 0;
    for (const [task, meter] of this.#meters.entries()) {
      for (let index = 0; index < (only?.length ?? rows); index++) {
        const row = only ? only[index] : index;
        const cell = row * this.tasks.length + task;
        const weight = labelWeights.length > 0 ? labelWeights[cell] : 1;
        if (Number.isNaN(labels[cell]) || weight === 0) continue;
        const at = row * rowWidth + firstColumn;
        if (this.isGrouped) meter.add(scores, at, labels[cell], weight, groups[2 * row], groups[2 * row + 1]);
        else meter.add(scores, at, labels[cell], weight);
      }
      firstColumn += this.tasks[task].width;
    }
  }

  /** In the order of the tasks. */
  results(): Result[] {
    return this.#meters.map((meter) => meter.result());
  }
}
