// A uniform shuffle of more rows than memory holds: each row goes to a random bucket file, and each bucket is shuffled.

import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { makeFolders } from "../../base/folders.js";
import { shuffle } from "../../data/loader/order.js";
import { deriveSeed, hashId } from "../../native/hash.js";
import { appendWords, wordPieces } from "./word-files.js";

// The resulting order depends on these, so they must not follow a setting such as the memory limit.
const BUFFER_ROWS = 2 ** 20;
const BUCKET_BITS = 8;
const PIECE_ROWS = 2 ** 14;

export interface ShuffleSettings {
  /** The words of a row. */
  width: number;
  seed: number;
  /** For the bucket files. It is made if they are needed, and removed. */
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

/** Appends each row to its bucket's file. `before` counts the rows scattered earlier. */
function scatter(rows: Int32Array, before: number, { width, seed, folder }: ShuffleSettings): void {
  const buckets = Array.from({ length: 2 ** BUCKET_BITS }, (): number[] => []);
  for (let row = 0; row < rows.length / width; row++)
    buckets[hashId(before + row, (before + row) / 2 ** 32, seed) >>> (32 - BUCKET_BITS)].push(row);
  makeFolders(folder);
  for (const [number, bucket] of buckets.entries()) {
    if (bucket.length > 0) appendWords(join(folder, String(number)), pick(rows, Int32Array.from(bucket), width));
  }
}

/** All the memory that it needs is `buffer`, which the recursive calls share. */
export async function* shuffled(
  pieces: AsyncIterable<Int32Array>,
  settings: ShuffleSettings,
  buffer = new Int32Array(BUFFER_ROWS * settings.width),
): AsyncGenerator<Int32Array> {
  const { width, seed, folder, signal } = settings;
  let [used, spilled] = [0, 0];
  const spill = (): void => {
    scatter(buffer.subarray(0, used), spilled, settings);
    [used, spilled] = [0, spilled + used / width];
  };
  try {
    for await (const piece of pieces) {
      for (let rest = piece; rest.length > 0; ) {
        if (used === buffer.length) spill();
        const part = rest.subarray(0, buffer.length - used);
        buffer.set(part, used);
        [used, rest] = [used + part.length, rest.subarray(part.length)];
      }
    }
    if (spilled === 0) {
      const order = new Int32Array(used / width).map((_, row) => row);
      shuffle(order, seed);
      for (let first = 0; first < order.length; first += PIECE_ROWS)
        yield pick(buffer, order.subarray(first, first + PIECE_ROWS), width);
      return;
    }
    spill();
    for (let number = 0; number < 2 ** BUCKET_BITS; number++) {
      const path = join(folder, String(number));
      if (!existsSync(path)) continue;
      const bucket = { ...settings, seed: deriveSeed(seed, number), folder: `${path}-buckets` };
      yield* shuffled(wordPieces(path, PIECE_ROWS * width, signal), bucket, buffer);
      rmSync(path);
    }
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
