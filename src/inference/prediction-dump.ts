import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { grown } from "../base/arrays.js";
import type { Launch } from "../base/launcher.js";
import { sigmoid } from "../base/logits.js";
import { npyParts } from "../data/formats/npy/npy.js";
import type { Batch } from "../data/loader/batch.js";
import { writeOutput } from "../storage/output-file.js";

/** An evaluation's labels and probabilities, as `.npy`: a value a row for one label, else a column a label. */
export class PredictionDump {
  #labels = new Float32Array(0);
  #probabilities = new Float32Array(0);
  #length = 0;

  constructor(private readonly tasks: number) {}

  add({ labels }: Batch, logits: Float32Array): void {
    const at = this.#length;
    this.#length += logits.length;
    this.#labels = grown(this.#labels, this.#length);
    this.#probabilities = grown(this.#probabilities, this.#length);
    this.#labels.set(labels.subarray(0, logits.length), at);
    this.#probabilities.set(logits.map(sigmoid), at);
  }

  /** Also removes what further ranks of an earlier call left, which would pass for more rows. */
  async write(folder: string, { rank, size }: Launch): Promise<void> {
    const shape = this.tasks === 1 ? [this.#length] : [this.#length / this.tasks, this.tasks];
    for (const [name, values] of Object.entries({ label: this.#labels, pred: this.#probabilities })) {
      const parts = npyParts(values.subarray(0, this.#length), shape);
      await writeOutput(join(folder, `${name}_${rank}.npy`), parts, { replace: true, log: () => {} });
    }
    for (const name of rank === 0 ? await readdir(folder) : []) {
      if (Number(/^(?:label|pred)_(\d+)\.npy$/.exec(name)?.[1]) >= size) await rm(join(folder, name));
    }
  }
}
