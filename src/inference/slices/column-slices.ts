import type { LabeledRows } from "../../metrics/meter.js";
import type { MeasuredTask, Slice } from "../../metrics/metrics.js";
import { SlicedMetrics } from "../../metrics/slices.js";
import type { Slicing } from "./slicing.js";

/** Accumulates the figures of the slices of one column. */
export class ColumnSlices {
  readonly #metrics: SlicedMetrics<Slice["value"]>;

  constructor(
    private readonly slicing: Slicing,
    tasks: readonly MeasuredTask[],
    isGrouped: boolean,
  ) {
    this.#metrics = new SlicedMetrics(tasks, isGrouped);
  }

  /** `cells` has the column's text in each row. */
  add(scores: Float32Array, batch: LabeledRows, cells: readonly string[]): void {
    this.#metrics.add(scores, batch, cells.map(this.slicing.sliceOf));
  }

  result(): [column: string, slices: Slice[]] {
    const slices = this.#metrics.keys.map((value) => ({ value, ...this.#metrics.result(value) }));
    return [this.slicing.column, slices.sort(this.slicing.compare)];
  }
}
