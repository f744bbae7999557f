import { sum } from "../../base/arrays.js";
import { KEY_WORDS } from "../../native/table/bags.js";
import { Place } from "../../native/table/constants.js";
import { codecOf, type EmbeddingCodec, viewsOf, type WordViews } from "../blocks/codec.js";
import { blockHash, blockOfHash, findEmbedding, type TableLayout, tableBytes } from "../blocks/layout.js";
import type { EmbeddingRequest } from "./store.js";

/** A block that a read needs, and the keys that wait for it. */
export interface MissedBlock {
  table: number;
  block: number;
  waiting: { request: EmbeddingRequest; key: number }[];
}

/** A slot of the directory: the block's number among all tables' plus one, and where it lies in the ring. */
const Slot = { tag: 0, position: 1, length: 2 } as const;
const WORDS_A_SLOT = 64;

/** Blocks in a ring of fixed size, in which the newest overwrite the oldest. A hit allocates nothing. */
export class BlockCache {
  readonly codecs: EmbeddingCodec[];
  /** Whether the ring holds every block of every table. */
  readonly holdsAll: boolean;
  readonly #firstBlocks: number[];
  readonly #ring: WordViews;
  readonly #directory: Float64Array;
  readonly #slots: number;
  /** The words ever written, and how many of those were written before the ring last wrapped around. */
  #written = 0;
  #wrappedAt = 0;

  constructor(
    readonly layouts: readonly TableLayout[],
    megabytes: number,
    content: "fixed" | "changing" = "fixed",
  ) {
    this.codecs = layouts.map(codecOf);
    const blocks = layouts.map(({ bits }) => 2 ** bits);
    this.#firstBlocks = blocks.map((_, table) => sum(blocks.slice(0, table)));
    const needed = sum(layouts.map(tableBytes)) / 4;
    const budget = Math.floor(megabytes * 2 ** 18);
    this.holdsAll = needed <= budget;
    this.#ring = viewsOf(new Int32Array(Math.min(budget, content === "changing" ? 2 * needed + 2 ** 18 : needed)));
    this.#slots = this.holdsAll ? sum(blocks) : Math.min(sum(blocks), Math.ceil((budget + 1) / WORDS_A_SLOT));
    this.#directory = new Float64Array(Slot.length * this.#slots);
  }

  /** Fills the embeddings whose blocks are here, and lists the other blocks. */
  fill(requests: readonly EmbeddingRequest[]): MissedBlock[] {
    const misses = new Map<number, MissedBlock>();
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
          const start = position - this.#wrappedAt;
          this.#copyEmbedding(this.#ring, start < 0 ? start + capacity : start, table, request, key);
        } else if (!misses.get(number)?.waiting.push({ request, key })) {
          misses.set(number, { table, block, waiting: [{ request, key }] });
        }
      }
    }
    return [...misses.values()];
  }

  /** Fills the embeddings that wait for a block. */
  answer({ table, waiting }: MissedBlock, block: Int32Array): void {
    const views = viewsOf(block);
    for (const { request, key } of waiting) this.#copyEmbedding(views, 0, table, request, key);
  }

  put(table: number, block: number, words: Int32Array): void {
    const capacity = this.#ring.words.length;
    if (words.length > capacity) return;
    if (this.#written + words.length > this.#wrappedAt + capacity) {
      this.#wrappedAt += capacity;
      this.#written = this.#wrappedAt;
    }
    const number = this.#firstBlocks[table] + block;
    const slot = this.#slotOf(number);
    this.#ring.words.set(words, this.#written - this.#wrappedAt);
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

  #copyEmbedding(from: WordViews, start: number, table: number, request: EmbeddingRequest, key: number): void {
    const { keys, values, places } = request;
    const codec = this.codecs[table];
    const { width } = this.layouts[table];
    const at = findEmbedding(from, start, keys[KEY_WORDS * key], keys[KEY_WORDS * key + 1], codec);
    places[key] = at >= 0 ? Place.firstSlot : Place.absent;
    if (at >= 0) codec.decode(from, at, values, key * width);
    else for (let j = 0; j < width; j++) values[key * width + j] = 0;
  }
}
