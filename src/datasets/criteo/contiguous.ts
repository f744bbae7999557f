// Numbers one column's ids from 2, in order of first appearance over all days. Where their dictionary would not fit
// in memory, the ids are split by hash, and the column is read again for each part.
import { closeSync, openSync } from "node:fs";
import { sum } from "../../base/arrays.js";
import { mix32 } from "../../native/hash.js";
import { readWords, wordPieces, wordsIn, writeWords } from "./word-files.js";

const PIECE_WORDS = 2 ** 18;
const RARE = 1;
const FIRST_ID = 2;
// Until its part is numbered, a row says only whether its id is rare, seen for the first time, or seen before.
const NEW = -1;
const REPEATED = -2;

/** A hash table from ids to values. A value of 0 marks an empty slot. */
class Dictionary {
  /** Pairs of id and value. */
  readonly slots: Int32Array;
  readonly #shift: number;
  #freeSlots = 0;

  constructor(bytes: number, maxIds: number) {
    const bits = Math.min(29, Math.floor(Math.log2(bytes / 8)), Math.ceil(Math.log2(2 * maxIds + 2)));
    this.slots = new Int32Array(2 ** (bits + 1));
    this.#shift = 32 - bits;
  }

  clear(): void {
    this.slots.fill(0);
    this.#freeSlots = Math.floor((0.75 * this.slots.length) / 2);
  }

  /** Where the id's value is, which the caller must set if it is 0. Negative if the dictionary is full. */
  find(id: number): number {
    const { slots } = this;
    let at = (Math.imul(mix32(id), 0x9e3779b1) >>> this.#shift) << 1;
    while (slots[at + 1] !== 0) {
      if (slots[at] === id) return at + 1;
      at = (at + 2) & (slots.length - 1);
    }
    slots[at] = id;
    return --this.#freeSlots < 0 ? -1 : at + 1;
  }
}

/** The ids whose hash has these low bits. */
interface Part {
  mask: number;
  bits: number;
}

const isIn = (id: number, { mask, bits }: Part): boolean => mask === 0 || (mix32(id) & mask) === bits;

export interface NumberingTask {
  /** Each day's ids. */
  sources: readonly string[];
  /** Receives the new ids of all days, end to end. */
  target: string;
  /** Ids seen fewer times become 1. */
  threshold: number;
  memoryBytes: number;
  signal?: AbortSignal;
}

class Numberer {
  readonly #dictionary: Dictionary;
  readonly #marks = new Int32Array(PIECE_WORDS);

  constructor(private readonly task: NumberingTask) {
    this.#dictionary = new Dictionary(task.memoryBytes, sum(task.sources.map(wordsIn)));
  }

  async *#pieces(): AsyncGenerator<Int32Array> {
    for (const source of this.task.sources) yield* wordPieces(source, PIECE_WORDS, this.task.signal);
  }

  /** Lets `edit` change the target's words, a piece at a time. */
  async #rewrite(isEmpty: boolean, edit: (ids: Int32Array, marks: Int32Array) => void): Promise<void> {
    const file = openSync(this.task.target, isEmpty ? "w" : "r+");
    try {
      let first = 0;
      for await (const ids of this.#pieces()) {
        const buffer = this.#marks.subarray(0, ids.length);
        const marks = isEmpty ? buffer.fill(REPEATED) : readWords(this.task.target, first, buffer);
        edit(ids, marks);
        writeWords(file, marks, first);
        first += ids.length;
      }
    } finally {
      closeSync(file);
    }
  }

  /** Counts up to the threshold. False if the part is too large. */
  async count(part: Part): Promise<boolean> {
    const [dictionary, { threshold }] = [this.#dictionary, this.task];
    dictionary.clear();
    for await (const ids of this.#pieces()) {
      for (let row = 0; row < ids.length; row++) {
        if (!isIn(ids[row], part)) continue;
        const at = dictionary.find(ids[row]);
        if (at < 0) return false;
        if (dictionary.slots[at] < threshold) dictionary.slots[at]++;
      }
    }
    return true;
  }

  mark(part: Part, isFirstPart: boolean): Promise<void> {
    const [dictionary, { threshold }] = [this.#dictionary, this.task];
    return this.#rewrite(isFirstPart, (ids, marks) => {
      for (let row = 0; row < ids.length; row++) {
        if (!isIn(ids[row], part)) continue;
        const at = dictionary.find(ids[row]);
        if (dictionary.slots[at] === REPEATED) continue;
        marks[row] = dictionary.slots[at] < threshold ? RARE : NEW;
        if (marks[row] === NEW) dictionary.slots[at] = REPEATED;
      }
    });
  }

  /** Returns the first number that no part uses. */
  async number(part: Part): Promise<number> {
    const dictionary = this.#dictionary;
    let next = FIRST_ID;
    dictionary.clear();
    await this.#rewrite(false, (ids, marks) => {
      for (let row = 0; row < ids.length; row++) {
        const mark = marks[row];
        if (mark < 0 && isIn(ids[row], part)) {
          const at = dictionary.find(ids[row]);
          if (mark === NEW) dictionary.slots[at] = next;
          marks[row] = dictionary.slots[at];
        }
        // An earlier part gave each of its new ids the number that is due here.
        if (mark === NEW || mark === next) next++;
      }
    });
    return next;
  }
}

/** Returns how many embeddings a table needs for the new ids. */
export async function numberColumn(task: NumberingTask): Promise<number> {
  const numberer = new Numberer(task);
  const [waiting, parts]: Part[][] = [[{ mask: 0, bits: 0 }], []];
  for (let part = waiting.pop(); part; part = waiting.pop()) {
    // Parts of one size hold about as many ids, so those as large as one that did not fit are not tried.
    const isTooLarge = part.mask < (parts[0]?.mask ?? 0);
    if (isTooLarge || !(await numberer.count(part))) {
      const mask = 2 * part.mask + 1;
      waiting.push({ mask, bits: part.bits }, { mask, bits: part.bits + part.mask + 1 });
    } else await numberer.mark(part, parts.push(part) === 1);
  }
  let size = FIRST_ID;
  for (const part of parts) size = await numberer.number(part);
  return size;
}
