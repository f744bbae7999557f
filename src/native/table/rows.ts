// Table rows in memory. A row's record is its weights and then each optimizer slot, `width` floats long.
// A call names rows by their places, and passes over places that are not slots in memory.

import { applyRule, type Rule } from "../dense/update.js";
import { GOLDEN, hashId, mix32, randomWord } from "../hash.js";
import type { ArrayPages, Pages } from "../pages.js";
import { KEY_WORDS } from "./bags.js";
import { Place } from "./id-index.js";

export interface RowShape {
  width: number;
  slots: number;
  /** Whether weights are bfloat16, two to a word. */
  bf16: boolean;
}

export interface RowStore extends RowShape {
  pages: Pages;
  /** A page holds 2^pageShift records. */
  pageShift: number;
}

export function weightWords({ width, bf16 }: RowShape): number {
  return bf16 ? Math.ceil(width / 2) : width;
}

export function recordWords(shape: RowShape): number {
  return weightWords(shape) + shape.slots * shape.width;
}

interface Selection {
  store: RowStore;
  places: Int32Array;
}

interface SeededSelection extends Selection {
  keys: Int32Array;
  /** Each table's seed. */
  seeds: Int32Array;
}

const float = new Float32Array(1);
const floatBits = new Uint32Array(float.buffer);

export function widenBf16(half: number): number {
  floatBits[0] = half << 16;
  return float[0];
}

/** Rounds up in magnitude if the dropped bits and `noise`, which has 16 bits, carry. */
export function narrowToBf16(value: number, noise = 0x8000): number {
  float[0] = value;
  return (floatBits[0] + noise) >>> 16;
}

function forEachRecord({ store, places }: Selection, visit: (i: number, page: number, at: number) => void): void {
  const words = recordWords(store);
  for (const [i, place] of places.entries()) {
    if (place >= Place.firstSlot) visit(i, place >>> store.pageShift, (place % 2 ** store.pageShift) * words);
  }
}

function readWeight(store: RowStore, page: number, at: number, column: number): number {
  const { floats, halves } = store.pages as ArrayPages;
  return store.bf16 ? widenBf16(halves[page][2 * at + column]) : floats[page][at + column];
}

function keyHash({ keys, seeds }: SeededSelection, i: number, salt: number): number {
  return hashId(keys[KEY_WORDS * i], keys[KEY_WORDS * i + 1], seeds[keys[KEY_WORDS * i + 2]] + salt);
}

export interface InitRowsArgs extends SeededSelection {
  deviation: number;
  /** The first values of all slots. */
  slotStarts: Float32Array;
}

/** A weight starts as the sum of four 16-bit uniform values: near normal, and the same bits on every CPU. */
export function initRows(args: InitRowsArgs): void {
  const { store } = args;
  const { words, floats, halves } = store.pages as ArrayPages;
  const scale = Math.fround(Math.fround(args.deviation) * Math.fround(1 / 37_837));
  forEachRecord(args, (i, page, at) => {
    const [one, other] = [keyHash(args, i, 0), keyHash(args, i, GOLDEN)];
    words[page][at + weightWords(store) - 1] = 0;
    for (let j = 0; j < store.width; j++) {
      const [a, b] = [randomWord(one, j), randomWord(other, j)];
      const value = ((a & 0xffff) + (a >>> 16) + (b & 0xffff) + (b >>> 16) - 131_070) * scale;
      if (store.bf16) halves[page][2 * at + j] = narrowToBf16(value);
      else floats[page][at + j] = value;
    }
    floats[page].set(args.slotStarts.subarray(0, store.slots * store.width), at + weightWords(store));
  });
}

export interface GatherRowsArgs extends Selection {
  /** Receives a row of weights for each place; zeros where it has none. */
  values: Float32Array;
}

export function gatherRows(args: GatherRowsArgs): void {
  const { store, values } = args;
  values.fill(0, 0, args.places.length * store.width);
  forEachRecord(args, (i, page, at) => {
    for (let j = 0; j < store.width; j++) values[i * store.width + j] = readWeight(store, page, at, j);
  });
}

export interface UpdateRowsArgs extends SeededSelection {
  rule: Rule;
  /** A whole row for each place, of which the columns [from, to) are applied. */
  gradient: Float32Array;
  from: number;
  to: number;
  step: number;
}

/** bfloat16 weights are rounded stochastically, by (seed, id, step, column). */
export function updateRows(args: UpdateRowsArgs): void {
  const { store, rule, gradient } = args;
  const { floats, halves } = store.pages as ArrayPages;
  forEachRecord(args, (i, page, at) => {
    const noise = store.bf16 ? keyHash(args, i, mix32(args.step + 1)) : 0;
    for (let j = args.from, slot = at + weightWords(store) + j; j < args.to; j++, slot++) {
      const weight = readWeight(store, page, at, j);
      const next = applyRule(rule, weight, gradient[i * store.width + j], floats[page], slot, slot + store.width);
      if (store.bf16) halves[page][2 * at + j] = narrowToBf16(next, randomWord(noise, j) >>> 16);
      else floats[page][at + j] = next;
    }
  });
}

export interface CopyRecordsArgs extends Selection {
  /** The words [from, to) of record i are at `buffer[i * stride]`. */
  from: number;
  to: number;
  buffer: Int32Array;
  stride: number;
}

export function readRecords(args: CopyRecordsArgs): void {
  const { words } = args.store.pages as ArrayPages;
  forEachRecord(args, (i, page, at) => {
    args.buffer.set(words[page].subarray(at + args.from, at + args.to), i * args.stride);
  });
}

export function writeRecords(args: CopyRecordsArgs): void {
  const { words } = args.store.pages as ArrayPages;
  forEachRecord(args, (i, page, at) => {
    words[page].set(args.buffer.subarray(i * args.stride, i * args.stride + args.to - args.from), at + args.from);
  });
}
