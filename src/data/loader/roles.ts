import { asWords, grown } from "../../base/arrays.js";
import { type DataSchema, extraWords } from "../fields.js";
import type { Batch } from "./batch.js";

/** Copies the columns that are not model inputs (time, weight and group) from records to a batch. */
export class RoleColumns {
  readonly #words: ReturnType<typeof extraWords>;

  constructor(private readonly schema: DataSchema) {
    this.#words = extraWords(schema);
  }

  copy(records: Int32Array, starts: Int32Array, batch: Batch): void {
    const { timestamp, weight, group } = this.schema;
    const copy = <T extends Int32Array | Float32Array>(into: T, word: number, words: number): T => {
      const array = grown(into, words * starts.length);
      const target = asWords(array);
      for (let row = 0; row < starts.length; row++)
        for (let at = 0; at < words; at++) target[words * row + at] = records[starts[row] + word + at];
      return array;
    };
    if (timestamp !== undefined) batch.times = copy(batch.times, this.#words.time, 1);
    if (weight !== undefined) batch.weights = copy(batch.weights, this.#words.weight, 1);
    if (group !== undefined) batch.groups = copy(batch.groups, this.#words.group, 2);
  }
}
