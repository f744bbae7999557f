import { grown } from "../base/arrays.js";
import { type Bags, KEY_WORDS } from "../native/table/bags.js";
import type { TableKernels } from "../native/table/kernels.js";

export interface IdBatch {
  rows: number;
  ids: Int32Array;
  offsets: Int32Array;
}

/** A batch's ids without repeats, for the tables of one group. Its arrays are reused from batch to batch. */
export class DistinctIds {
  readonly starts: Int32Array;
  /** As long as there are keys. */
  keys = new Int32Array(0);
  places = new Int32Array(0);
  occurrences = new Int32Array(0);
  bags: Bags;
  #keys = new Int32Array(0);
  #places = new Int32Array(0);
  #latest = new Int32Array(0);
  /** Each key's greatest time, if the rows had times. */
  latest: Int32Array | undefined;

  constructor(
    private readonly kernels: TableKernels,
    tables: number,
    lookups: Int32Array,
  ) {
    this.starts = new Int32Array(tables + 1);
    this.bags = { rows: 0, offsets: new Int32Array(1), lookups, inverse: new Int32Array(0) };
  }

  /** The ids of the group's features, repeats included. */
  get idCount(): number {
    const { rows, offsets, lookups } = this.bags;
    let total = 0;
    for (let at = 1; at < lookups.length; at += 4)
      total += offsets[(lookups[at] + 1) * rows] - offsets[lookups[at] * rows];
    return total;
  }

  collect({ rows, ids, offsets }: IdBatch, times: Int32Array | undefined): this {
    this.bags = { rows, offsets, lookups: this.bags.lookups, inverse: grown(this.bags.inverse, ids.length >> 1) };
    const most = this.idCount;
    this.#keys = grown(this.#keys, KEY_WORDS * most);
    this.occurrences = grown(this.occurrences, most);
    this.#latest = grown(this.#latest, times ? most : 0);
    this.latest = times && this.#latest;
    const { starts, occurrences, latest } = this;
    // The spread comes last: V8 takes a microsecond for each field after one that comes first.
    this.kernels.dedupe({ ids, times, keys: this.#keys, starts, occurrences, latest, ...this.bags });
    const count = starts[starts.length - 1];
    this.#places = grown(this.#places, count);
    this.keys = this.#keys.subarray(0, KEY_WORDS * count);
    this.places = this.#places.subarray(0, count);
    return this;
  }
}
