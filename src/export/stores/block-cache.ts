import { sum } from "../../base/arrays.js";
import { KEY_WORDS } from "../../native/table/bags.js";
import { blockHash, blockOfHash, findRow, type TableLayout, tableBytes } from "./blocks.js";
import { codecOf, type RowCodec, viewsOf, type Words } from "./row-codec.js";
import type { RowRequest } from "./row-store.js";

/** A block that a read needs, and the keys that wait for it. */
export interface Miss {
  table: number;
  block: number;
  waiting: { request: RowRequest; key: number }[];
}

/** A slot of the directory: the block's number among all tables' plus one, and where it lies in the ring. */
const Slot = { tag: 0, position: 1, length: 2 } as const;
const WORDS_A_SLOT = 64;

/** Blocks in a ring of fixed size, in which the newest overwrite the oldest. It makes no garbage. */
export class BlockCache {
  readonly codecs: RowCodec[];
  /** Whether the tables, as large as their layouts say, are never overwritten. */
  readonly holdsAll: boolean;
  readonly #firstBlocks: number[];
  readonly #ring: Words;
  readonly #directory: Float64Array;
  readonly #slots: number;
  /** Words ever written, and how many of them were before this lap. */
  #written = 0;
  #lap = 0;

  constructor(
    readonly layouts: readonly TableLayout[],
    megabytes: number,
    rows: "fixed" | "changing" = "fixed",
  ) {
    this.codecs = layouts.map(codecOf);
    const blocks = layouts.map(({ bits }) => 2 ** bits);
    this.#firstBlocks = blocks.map((_, table) => sum(blocks.slice(0, table)));
    const needed = sum(layouts.map(tableBytes)) / 4;
    const budget = Math.floor(megabytes * 2 ** 18);
    this.holdsAll = needed <= budget;
    this.#ring = viewsOf(new Int32Array(Math.min(budget, rows === "changing" ? 2 * needed + 2 ** 18 : needed)));
    this.#slots = this.holdsAll ? sum(blocks) : Math.min(sum(blocks), Math.ceil((budget + 1) / WORDS_A_SLOT));
    this.#directory = new Float64Array(Slot.length * this.#slots);
  }

  /** Fills the rows whose blocks are here, and lists the other blocks. */
  fill(requests: readonly RowRequest[]): Miss[] {
    const misses = new Map<number, Miss>();
    const directory = this.#directory;
    const capacity = this.#ring.words.length;
    for (const request of requests) {
      const { keys, tables } = request;
      for (let key = 0, at = 0; at < keys.length; key++, at += KEY_WORDS) {
        const table = tables[keys[at + 2]];
        const block = blockOfHash(blockHash(keys[at], keys[at + 1]), this.layouts[table].bits);
        const number = this.#firstBlocks[table] + block;
        const slot = this.#slotOf(number);
        const position = directory[slot + Slot.position];
        if (directory[slot + Slot.tag] === number + 1 && position >= this.#written - capacity) {
          const start = position - this.#lap;
          this.#copyRow(this.#ring, start < 0 ? start + capacity : start, table, request, key);
        } else if (!misses.get(number)?.waiting.push({ request, key })) {
          misses.set(number, { table, block, waiting: [{ request, key }] });
        }
      }
    }
    return [...misses.values()];
  }

  /** Fills the rows that wait for a block. */
  answer({ table, waiting }: Miss, block: Int32Array): void {
    const views = viewsOf(block);
    for (const { request, key } of waiting) this.#copyRow(views, 0, table, request, key);
  }

  put(table: number, block: number, words: Int32Array): void {
    const capacity = this.#ring.words.length;
    if (words.length > capacity) return;
    if (this.#written + words.length > this.#lap + capacity) {
      this.#lap += capacity;
      this.#written = this.#lap;
    }
    const number = this.#firstBlocks[table] + block;
    const slot = this.#slotOf(number);
    this.#ring.words.set(words, this.#written - this.#lap);
    this.#directory[slot + Slot.tag] = number + 1;
    this.#directory[slot + Slot.position] = this.#written;
    this.#written += words.length;
  }

  forget(table: number, block: number): void {
    this.#directory[this.#slotOf(this.#firstBlocks[table] + block) + Slot.tag] = 0;
  }

  #slotOf(number: number): number {
    return Slot.length * (number < this.#slots ? number : number % this.#slots);
  }

  #copyRow(from: Words, start: number, table: number, { keys, values }: RowRequest, key: number): void {
    const codec = this.codecs[table];
    const { width } = this.layouts[table];
    const row = findRow(from, start, keys[KEY_WORDS * key], keys[KEY_WORDS * key + 1], codec);
    if (row >= 0) codec.decode(from, row, values, key * width);
    else for (let j = 0; j < width; j++) values[key * width + j] = 0;
  }
}
