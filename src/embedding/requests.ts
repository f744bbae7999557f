// The ids that ranks ask of each other. A request is an id's two words, its occurrences, and perhaps its latest time.
import { grown } from "../base/arrays.js";
import type { Kernels } from "../native/kernels.js";
import { KEY_WORDS } from "../native/table/bags.js";
import { DistinctIds } from "./distinct-ids.js";

export function requestWords({ latest }: DistinctIds): number {
  return latest ? 4 : 3;
}

export function writeRequest(asked: DistinctIds, key: number, requests: Int32Array, at: number): void {
  requests[at] = asked.keys[KEY_WORDS * key];
  requests[at + 1] = asked.keys[KEY_WORDS * key + 1];
  requests[at + 2] = asked.occurrences[key];
  if (asked.latest) requests[at + 3] = asked.latest[key];
}

/** The requests of all ranks, rank by rank and then table by table, merged into distinct ids. */
export class Requests {
  readonly distinct: DistinctIds;
  /** To be filled in: the number of requests for each rank and table. */
  readonly counts: Int32Array;
  /** Each rank's first request, and then the number of requests. */
  readonly starts: Int32Array;
  readonly #offsets: Int32Array;
  #words = new Int32Array(0);
  #ids = new Int32Array(0);
  #latest = new Int32Array(0);

  constructor(
    kernels: Kernels,
    private readonly tables: number,
    ranks: number,
  ) {
    // They are de-duplicated as a batch of one row, with a feature for each rank and table.
    const lookups = Array.from({ length: tables * ranks }, (_, at) => {
      const table = Math.floor(at / ranks);
      return [table, (at % ranks) * tables + table, 0, 0];
    });
    this.distinct = new DistinctIds(kernels, tables, Int32Array.from(lookups.flat()));
    this.counts = new Int32Array(ranks * tables);
    this.starts = new Int32Array(ranks + 1);
    this.#offsets = new Int32Array(ranks * tables + 1);
  }

  get length(): number {
    return this.starts[this.starts.length - 1];
  }

  /** For each request, the number of its key in `distinct`. */
  get keyNumbers(): Int32Array {
    return this.distinct.bags.inverse.subarray(0, this.length);
  }

  /** Once `counts` is known: the array to receive the requests in. */
  expect(words: number): Int32Array {
    for (const [at, count] of this.counts.entries()) this.#offsets[at + 1] = this.#offsets[at] + count;
    for (const rank of this.starts.keys()) this.starts[rank] = this.#offsets[rank * this.tables];
    this.#words = grown(this.#words, words * this.length);
    return this.#words;
  }

  merge(words: number): void {
    const { length, distinct } = this;
    const received = this.#words;
    this.#ids = grown(this.#ids, 2 * length);
    const ids = this.#ids.subarray(0, 2 * length);
    for (let i = 0; i < length; i++) {
      ids[2 * i] = received[words * i];
      ids[2 * i + 1] = received[words * i + 1];
    }
    const { occurrences, places } = distinct.collect({ rows: 1, ids, offsets: this.#offsets }, undefined);
    const { keyNumbers } = this;
    occurrences.fill(0, 0, places.length);
    for (let i = 0; i < length; i++) occurrences[keyNumbers[i]] += received[words * i + 2];
    if (words < 4) return;
    this.#latest = grown(this.#latest, places.length).fill(0, 0, places.length);
    const latest = this.#latest;
    for (let i = 0; i < length; i++)
      latest[keyNumbers[i]] = Math.max(latest[keyNumbers[i]] >>> 0, received[words * i + 3] >>> 0);
    distinct.latest = latest;
  }
}

/** For each rank, the elements between its start and the next, at `width` to an item. */
export function countsOf(starts: Int32Array, width: number): Int32Array {
  return starts.subarray(1).map((end, rank) => width * (end - starts[rank]));
}
