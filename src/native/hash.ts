// Counter-based randomness and id hashing. Saved models depend on these exact functions.

export const GOLDEN = 0x9e3779b9;

/** A bijection of 32-bit words in which every input bit reaches every output bit. */
export function mix32(word: number): number {
  let x = Math.imul(word ^ (word >>> 16), 0x7feb352d);
  x = Math.imul(x ^ (x >>> 15), 0x846ca68b);
  return (x ^ (x >>> 16)) >>> 0;
}

export function hashId(low: number, high: number, seed: number): number {
  return mix32(low ^ mix32((high + seed) | 0));
}

/** The random word numbered `counter` in the stream `seed`. */
export function randomWord(seed: number, counter: number): number {
  return mix32((seed + Math.imul(counter, GOLDEN)) | 0);
}

/** A stream of its own for each path of numbers and names under a seed. */
export function deriveSeed(seed: number, ...path: (number | string)[]): number {
  let state = hashId(seed, seed / 2 ** 32, GOLDEN);
  for (const part of path) {
    const words = typeof part === "string" ? [...Buffer.from(part), -1] : [part];
    for (const word of words) state = hashId(word, state, GOLDEN);
  }
  return state;
}
