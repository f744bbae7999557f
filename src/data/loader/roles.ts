import { asWords, grown } from "../../base/arrays.js";
import { hasLabelWeights } from "../label.js";
import type { DataSchema } from "../schema/data-schema.js";
import type { Use } from "../schema/fields.js";
import { type ExtraWords, extraWords } from "../schema/record-words.js";
import type { Batch } from "./batch.js";
import { LabelWeights } from "./label-weights.js";
import { secondsAt } from "./time-counts.js";

/** Copies the columns that are not model inputs (time, weights and group) from records to a batch. */
export class RoleColumns {
  readonly #words: ExtraWords;
  readonly #labelWeights: LabelWeights | undefined;

  constructor(private readonly schema: DataSchema) {
    this.#words = extraWords(schema);
    this.#labelWeights = hasLabelWeights(schema.labels) ? new LabelWeights(schema) : undefined;
  }

  copy(records: Int32Array, starts: Int32Array, batch: Batch, use: Use): void {
    const { timestamp, weight, group } = this.schema;
    const copy = <T extends Int32Array | Float32Array>(into: T, word: number, words: number): T => {
      const array = grown(into, words * starts.length);
      const target = asWords(array);
      for (let row = 0; row < starts.length; row++)
        for (let at = 0; at < words; at++) target[words * row + at] = records[starts[row] + word + at];
      return array;
    };
    if (timestamp !== undefined) {
      batch.times = grown(batch.times, starts.length);
      for (let row = 0; row < starts.length; row++)
        batch.times[row] = secondsAt(records, starts[row] + this.#words.time);
    }
    if (weight !== undefined) batch.weights = copy(batch.weights, this.#words.weight, 1);
    if (group !== undefined) batch.groups = copy(batch.groups, this.#words.group, 2);
    if (use !== "predict") this.#labelWeights?.fill(records, starts, batch, use);
  }
}
