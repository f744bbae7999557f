// Work files of raw 32-bit words.
import { appendFileSync, fstatSync, statSync, writeSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { asBytes } from "../../base/arrays.js";
import { readFully, withFile } from "../../data/formats/npy/npy.js";

export function wordsIn(path: string): number {
  return statSync(path).size / 4;
}

export function appendWords(path: string, words: Int32Array): void {
  appendFileSync(path, asBytes(words));
}

export function writeWords(file: number, words: Int32Array, first: number): void {
  const bytes = asBytes(words);
  for (let done = 0; done < bytes.length; ) done += writeSync(file, bytes, done, bytes.length - done, 4 * first + done);
}

/** Fills `buffer` from the word `first`, as far as the file goes. */
export function readWords(path: string, first: number, buffer: Int32Array): Int32Array {
  return withFile(path, (file) => {
    const words = buffer.subarray(0, fstatSync(file).size / 4 - first);
    readFully(file, words, 4 * first, path);
    return words;
  });
}

/** The pieces share one buffer, so each is valid only until the next is read. */
export async function* wordPieces(path: string, length: number, signal?: AbortSignal): AsyncGenerator<Int32Array> {
  const total = wordsIn(path);
  const buffer = new Int32Array(Math.min(length, total));
  for (let first = 0; first < total; first += length) {
    await setImmediate();
    signal?.throwIfAborted();
    yield readWords(path, first, buffer);
  }
}
