import { grown } from "../base/arrays.js";
import type { Use } from "../data/fields.js";
import type { Batch, BatchEncoder } from "../data/loader/batch.js";
import { RoleColumns } from "../data/loader/roles.js";
import type { Kernels } from "../native/kernels.js";
import { numberOutputs } from "./numbers.js";
import { denseCount, isBucketed, type Schema } from "./schema.js";

/** Turns row records into a batch. Every use of a model goes through it. */
export class Encoder implements BatchEncoder {
  readonly #lists: Int32Array;
  readonly #denseCount: number;
  readonly #outputs: ReturnType<typeof numberOutputs>;
  readonly #bucketCount: number;
  readonly #roles: RoleColumns;
  #numbers = new Float32Array(0);

  constructor(
    private readonly schema: Schema,
    private readonly kernels: Kernels,
  ) {
    this.#lists = Int32Array.from(schema.ids, (feature) => (feature.separator === undefined ? 0 : 1));
    this.#denseCount = denseCount(schema);
    this.#outputs = numberOutputs(schema.numbers);
    this.#bucketCount = schema.numbers.filter(isBucketed).length;
    this.#roles = new RoleColumns(schema);
  }

  encode(records: Int32Array, starts: Int32Array, batch: Batch, use: Use): void {
    const rows = starts.length;
    const numberCount = this.schema.numbers.length;
    const labelCount = this.schema.labels.length;
    const bucketIds = this.#bucketCount * rows;
    this.#numbers = grown(this.#numbers, rows * numberCount);
    batch.rows = rows;
    batch.labels = grown(batch.labels, rows * labelCount);
    batch.dense = grown(batch.dense, rows * this.#denseCount);
    batch.offsets = grown(batch.offsets, (this.#lists.length + this.schema.repeats.length) * rows + bucketIds + 1);
    const collate = (room: number): number => {
      batch.ids = grown(batch.ids, 2 * (room + bucketIds));
      const { labels, offsets } = batch;
      const ids = batch.ids.subarray(0, batch.ids.length - 2 * bucketIds);
      const args = {
        records,
        starts,
        labelCount,
        numberCount,
        lists: this.#lists,
        labels,
        numbers: this.#numbers,
        offsets,
        ids,
      };
      const total = this.kernels.collate(args);
      return 2 * total > ids.length ? collate(total) : total;
    };
    collate(this.#lists.length * rows);

    const { dense, ids } = batch;
    const offsets = batch.offsets.subarray(this.#lists.length * rows);
    this.kernels.encodeNumbers({ rows, numbers: this.#numbers, numberCount, dense, offsets, ids, ...this.#outputs });
    let idFeature = this.#lists.length + this.#bucketCount;
    for (const { of } of this.schema.repeats) {
      this.#repeat(
        this.schema.ids.findIndex(({ name }) => name === of),
        idFeature++,
        batch,
      );
    }
    this.#roles.copy(records, starts, batch, use);
  }

  #repeat(source: number, feature: number, batch: Batch): void {
    const { rows, offsets } = batch;
    const [from, to, start] = [offsets[source * rows], offsets[(source + 1) * rows], offsets[feature * rows]];
    batch.ids = grown(batch.ids, 2 * (start + to - from));
    batch.ids.copyWithin(2 * start, 2 * from, 2 * to);
    for (let row = 1; row <= rows; row++) offsets[feature * rows + row] = offsets[source * rows + row] - from + start;
  }
}
