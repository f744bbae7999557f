// The ids that ranks ask of each other.
import { grown } from "../../base/arrays.js";
import { KEY_WORDS, packLookups } from "../../native/table/bags.js";
import { Key } from "../../native/table/constants.js";
import type { TableKernels } from "../../native/table/kernels.js";
import { DistinctIds } from "../distinct-ids.js";

/** The words of a request. It ends before `latest` if the batch has no times. */
const Request = { low: 0, high: 1, occurrences: 2, latest: 3, length: 4 } as const;

export function requestWords({ latest }: DistinctIds): number {
  return latest ? Request.length : Request.latest;
}

export function writeRequest(asked: DistinctIds, key: number, requests: Int32Array, at: number): void {
  requests[at + Request.low] = asked.keys[KEY_WORDS * key + Key.low];
  requests[at + Request.high] = asked.keys[KEY_WORDS * key + Key.high];
  requests[at + Request.occurrences] = asked.occurrences[key];
  if (asked.latest) requests[at + Request.latest] = asked.latest[key];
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
    kernels: TableKernels,
    private readonly tables: number,
    ranks: number,
  ) {
    // They are de-duplicated as a batch of one row, with a feature for each rank and table.
    const lookups = Array.from({ length: tables * ranks }, (_, at) => {
      const table = Math.floor(at / ranks);
      return { table, feature: (at % ranks) * tables + table };
    });
    this.distinct = new DistinctIds(kernels, tables, packLookups(lookups));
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
      ids[2 * i] = received[words * i + Request.low];
      ids[2 * i + 1] = received[words * i + Request.high];
    }
    const { occurrences, places } = distinct.collect({ rows: 1, ids, offsets: this.#offsets }, undefined);
    const { keyNumbers } = this;
    occurrences.fill(0, 0, places.length);
    for (let i = 0; i < length; i++) occurrences[keyNumbers[i]] += received[words * i + Request.occurrences];
    if (words < Request.length) return;
    this.#latest = grown(this.#latest, places.length).fill(0, 0, places.length);
    const latest = this.#latest;
    for (let i = 0; i < length; i++)
      latest[keyNumbers[i]] = Math.max(latest[keyNumbers[i]] >>> 0, received[words * i + Request.latest] >>> 0);
    distinct.latest = latest;
  }
}

/** From each rank's first item in `starts` to its number of elements, at `width` elements for each item. */
export function countsOf(starts: Int32Array, width: number): Int32Array {
  return starts.subarray(1).map((end, rank) => width * (end - starts[rank]));
}
