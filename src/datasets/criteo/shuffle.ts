// A uniform shuffle of more rows than memory holds: they are dealt at random into piles, and each pile is shuffled.

import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { makeFolders } from "../../base/folders.js";
import { shuffle } from "../../data/loader/order.js";
import { deriveSeed, hashId } from "../../native/hash.js";
import { appendWords, wordPieces } from "./word-files.js";

// These decide the order, so they depend on no setting.
const HELD_ROWS = 2 ** 20;
const PILE_BITS = 8;
const PIECE_ROWS = 2 ** 14;

export interface Shuffling {
  /** The words of a row. */
  width: number;
  seed: number;
  /** For the piles. It is made if they are needed, and removed. */
  folder: string;
  signal?: AbortSignal;
}

function pick(rows: Int32Array, order: Int32Array, width: number): Int32Array {
  const picked = new Int32Array(order.length * width);
  for (let row = 0, to = 0; row < order.length; row++) {
    for (let from = order[row] * width, end = from + width; from < end; ) picked[to++] = rows[from++];
  }
  return picked;
}

/** `before` rows were dealt earlier. */
function deal(rows: Int32Array, before: number, { width, seed, folder }: Shuffling): void {
  const piles = Array.from({ length: 2 ** PILE_BITS }, (): number[] => []);
  for (let row = 0; row < rows.length / width; row++)
    piles[hashId(before + row, (before + row) / 2 ** 32, seed) >>> (32 - PILE_BITS)].push(row);
  makeFolders(folder);
  for (const [number, pile] of piles.entries()) {
    if (pile.length > 0) appendWords(join(folder, String(number)), pick(rows, Int32Array.from(pile), width));
  }
}

/** `held` is all the memory that it takes. */
export async function* shuffled(
  pieces: AsyncIterable<Int32Array>,
  settings: Shuffling,
  held = new Int32Array(HELD_ROWS * settings.width),
): AsyncGenerator<Int32Array> {
  const { width, seed, folder, signal } = settings;
  let [used, dealt] = [0, 0];
  const dealHeld = (): void => {
    deal(held.subarray(0, used), dealt, settings);
    [used, dealt] = [0, dealt + used / width];
  };
  try {
    for await (const piece of pieces) {
      for (let rest = piece; rest.length > 0; ) {
        if (used === held.length) dealHeld();
        const part = rest.subarray(0, held.length - used);
        held.set(part, used);
        [used, rest] = [used + part.length, rest.subarray(part.length)];
      }
    }
    if (dealt === 0) {
      const order = new Int32Array(used / width).map((_, row) => row);
      shuffle(order, seed);
      for (let first = 0; first < order.length; first += PIECE_ROWS)
        yield pick(held, order.subarray(first, first + PIECE_ROWS), width);
      return;
    }
    dealHeld();
    for (let number = 0; number < 2 ** PILE_BITS; number++) {
      const path = join(folder, String(number));
      if (!existsSync(path)) continue;
      const pile = { ...settings, seed: deriveSeed(seed, number), folder: `${path}-piles` };
      yield* shuffled(wordPieces(path, PIECE_ROWS * width, signal), pile, held);
      rmSync(path);
    }
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
