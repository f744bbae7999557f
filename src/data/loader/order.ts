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

const GOLDEN_SECTION = (Math.sqrt(5) - 1) / 2;

const commonDivisor = (a: number, b: number): number => (b === 0 ? a : commonDivisor(b, a % b));

/** The largest term of the continued fraction of a / b. The smaller it is, the more evenly steps of a fall modulo b. */
const largestTerm = (a: number, b: number): number =>
  a === 0 ? 0 : Math.max(Math.floor(b / a), largestTerm(b % a, a));

/** A permutation of [0, size) of which any stretch is spread evenly over the range: it goes round in steps near the golden section. */
export function evenPermutation(size: number, seed: number): (index: number) => number {
  const near = Math.round(GOLDEN_SECTION * size);
  const steps = Array.from({ length: 128 }, (_, at) => near + at - 64).filter(
    (step) => step > 0 && step < size && commonDivisor(size, step) === 1,
  );
  const step = steps.reduce((best, one) => (largestTerm(one, size) < largestTerm(best, size) ? one : best), 1);
  const first = randomWord(seed, 0) % size;
  return (index) => Number((BigInt(index) * BigInt(step) + BigInt(first)) % BigInt(size));
}

export function shuffle(values: Int32Array, seed: number): void {
  for (let i = values.length - 1; i > 0; i--) {
    const other = Math.floor((randomWord(seed, i) / 2 ** 32) * (i + 1));
    const held = values[i];
    values[i] = values[other];
    values[other] = held;
  }
}
