import { grown } from "../../../base/arrays.js";
import { RunError } from "../../../base/errors.js";
import type { Kernels } from "../../../native/kernels.js";
import { fileLayout, type TableSpec, tableWords } from "./multi-hot-tables.js";
import { readFully, withFile } from "./npy.js";

/** Turns ids into their bags. A table that is not in memory is read from the scratch file, row by row. */
export class Expander {
  #firsts = new Int32Array(0);
  #places = new Int32Array(0);
  #seen = new Int32Array(0);
  #requests = new Int32Array(0);
  #fetched = new Int32Array(0);

  constructor(
    readonly spec: TableSpec,
    private readonly tables: readonly (Int32Array | undefined)[],
    private readonly kernels: Kernels,
    private readonly scratch?: { path: string; offsets: number[] },
  ) {}

  /** Keeps the smallest tables in memory, as many as fit. */
  static open(path: string, spec: TableSpec, memoryBytes: number, kernels: Kernels): Expander {
    const [words, { offsets }] = [tableWords(spec), fileLayout(spec)];
    const tables: Int32Array[] = [];
    let left = memoryBytes;
    for (const feature of [...words.keys()].sort((a, b) => words[a] - words[b])) {
      left -= 4 * words[feature];
      if (left < 0 || words[feature] >= 2 ** 30) break;
      tables[feature] = new Int32Array(words[feature]);
      withFile(path, (file) => readFully(file, tables[feature], offsets[feature], path));
    }
    return new Expander(spec, tables, kernels, { path, offsets });
  }

  /** Fills `bags` for one feature of `ids`, which lie row by row. */
  expand(ids: Int32Array, feature: number, bags: Int32Array): void {
    const [features, limit, width] = [this.spec.rows.length, this.spec.rows[feature], this.spec.sizes[feature] - 1];
    const rows = ids.length / features;
    this.#firsts = grown(this.#firsts, rows);
    const firsts = (width === 0 ? bags : this.#firsts).subarray(0, rows);
    for (let row = 0; row < rows; row++) {
      const id = ids[row * features + feature];
      // Python's remainder, which is never negative.
      firsts[row] = id >= 0 ? id % limit : limit - 1 - (~id % limit);
    }
    if (width === 0) return;
    const [table, { scratch }] = [this.tables[feature], this];
    const source =
      table || !scratch
        ? { table: table as Int32Array, places: firsts }
        : withFile(scratch.path, (file) => this.#fetch(file, firsts, feature));
    this.kernels.expandIds({ firsts, width, bags, ...source });
  }

  /** Reads each distinct row once: a few ids make up most of any column. */
  #fetch(file: number, firsts: Int32Array, feature: number): { table: Int32Array; places: Int32Array } {
    const { path, offsets } = this.scratch as NonNullable<Expander["scratch"]>;
    const words = this.spec.sizes[feature] - 1;
    const [base, shift] = [offsets[feature] / (4 * words), Math.clz32(2 * firsts.length + 1)];
    const mask = -1 >>> shift;
    this.#seen = grown(this.#seen, mask + 1).fill(-1);
    this.#places = grown(this.#places, firsts.length);
    this.#requests = grown(this.#requests, 2 * firsts.length);
    const [seen, places, requests] = [this.#seen, this.#places, this.#requests];
    let distinct = 0;
    for (let row = 0; row < firsts.length; row++) {
      const record = base + firsts[row];
      let slot = Math.imul(record, 0x9e3779b1) >>> shift;
      while (seen[slot] >= 0 && requests[2 * seen[slot] + 1] !== record) slot = (slot + 1) & mask;
      if (seen[slot] < 0) {
        requests[2 * distinct] = file;
        requests[2 * distinct + 1] = record;
        seen[slot] = distinct++;
      }
      places[row] = seen[slot];
    }
    this.#fetched = grown(this.#fetched, distinct * words);
    try {
      this.kernels.readScattered({ requests: requests.subarray(0, 2 * distinct), words, buffer: this.#fetched });
    } catch (error) {
      throw new RunError(`cannot read ${path}: ${(error as Error).message}; remove it, and run multihot again`);
    }
    return { table: this.#fetched, places };
  }
}
