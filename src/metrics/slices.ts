import type { LabeledRows } from "./meter.js";
import { type Figures, type MeasuredTask, Metrics } from "./metrics.js";

/** Accumulates a model's figures apart for each slice of the rows. */
export class SlicedMetrics<Key> {
  readonly #slices = new Map<Key, Metrics>();

  constructor(
    private readonly tasks: readonly MeasuredTask[],
    private readonly isGrouped: boolean,
  ) {}

  /** `keys` has the slice of each of the batch's rows. */
  add(scores: Float32Array, batch: LabeledRows, keys: ArrayLike<Key>): void {
    const rowsByKey = new Map<Key, number[]>();
    for (let row = 0; row < batch.rows; row++)
      if (!rowsByKey.get(keys[row])?.push(row)) rowsByKey.set(keys[row], [row]);
    for (const [key, rows] of rowsByKey) this.#metricsOf(key).add(scores, batch, rows);
  }

  /** The slices that have had rows, in the order in which they first came. */
  get keys(): Key[] {
    return [...this.#slices.keys()];
  }

  result(key: Key): Figures {
    return this.#metricsOf(key).result();
  }

  #metricsOf(key: Key): Metrics {
    const metrics = this.#slices.get(key) ?? new Metrics(this.tasks, this.isGrouped);
    this.#slices.set(key, metrics);
    return metrics;
  }
}
