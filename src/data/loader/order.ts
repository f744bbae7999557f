// The order of blocks and rows, computed from a seed.
import { deriveSeed, hashId, randomWord } from "../../native/hash.js";

/** A permutation of [0, size) that needs no table: a Feistel network, reapplied until it lands in range. */
export function permutation(size: number, seed: number): (index: number) => number {
  const half = 2 ** Math.max(1, Math.ceil(Math.log2(size) / 2));
  const keys = [0, 1, 2, 3, 4, 5].map((round) => deriveSeed(seed, round));
  return (index) => {
    let value = index;
    do {
      let [left, right] = [Math.floor(value / half), value % half];
      for (const key of keys) [left, right] = [right, left ^ (hashId(right, 0, key) % half)];
      value = left * half + right;
    } while (value >= size);
    return value;
  };
}

export function shuffle(values: Int32Array, seed: number): void {
  for (let i = values.length - 1; i > 0; i--) {
    const other = Math.floor((randomWord(seed, i) / 2 ** 32) * (i + 1));
    const held = values[i];
    values[i] = values[other];
    values[other] = held;
  }
}
