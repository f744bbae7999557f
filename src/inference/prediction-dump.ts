import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { grown } from "../base/arrays.js";
import type { Launch } from "../base/launcher.js";
import { npyParts } from "../data/formats/npy/npy.js";
import type { Batch } from "../data/loader/batch.js";
import { writeOutput } from "../storage/output-file.js";
import type { Scorer } from "./scorer.js";

/** An evaluation's labels and predictions, as two `.npy` files. A matrix of one column is written as a vector. */
export class PredictionDump {
  readonly #arrays: Record<"label" | "pred", { values: Float32Array; width: number }>;
  #rows = 0;

  constructor({ tasks, width }: Scorer) {
    const empty = new Float32Array(0);
    this.#arrays = { label: { values: empty, width: tasks.length }, pred: { values: empty, width } };
  }

  add({ labels, rows }: Batch, predictions: Float32Array): void {
    const { label, pred } = this.#arrays;
    for (const [array, added] of [
      [label, labels],
      [pred, predictions],
    ] as const) {
      array.values = grown(array.values, (this.#rows + rows) * array.width);
      array.values.set(added.subarray(0, rows * array.width), this.#rows * array.width);
    }
    this.#rows += rows;
  }

  /** Also removes the files of higher ranks that an earlier call left, which would look like more rows of this one. */
  async write(folder: string, { rank, size }: Launch): Promise<void> {
    for (const [name, { values, width }] of Object.entries(this.#arrays)) {
      const parts = npyParts(values.subarray(0, this.#rows * width), width === 1 ? [this.#rows] : [this.#rows, width]);
      await writeOutput(join(folder, `${name}_${rank}.npy`), parts, { replace: true, log: () => {} });
    }
    for (const name of rank === 0 ? await readdir(folder) : []) {
      if (Number(/^(?:label|pred)_(\d+)\.npy$/.exec(name)?.[1]) >= size) await rm(join(folder, name));
    }
  }
}
