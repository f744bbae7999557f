// The draws that synthetic data is made from.
import { deriveSeed, hashId, randomWord } from "../../native/hash.js";

/** A fixed effect between -1 and 1. It does not depend on the seed, so all files share one planted model. */
export function effect(kind: number, id: number): number {
  return hashId(id, kind, 0) / 2 ** 31 - 1;
}

/** One row's random numbers. */
export interface Draws {
  /** From 0 to below 1. */
  uniform(): number;
  /** A whole number from 1 to below `size`, of which the small ones are far commoner. */
  powerLaw(size: number): number;
}

export function* drawsByRow(rows: number, seed: number): Generator<Draws> {
  const stream = deriveSeed(seed, "synth");
  for (let row = 0; row < rows; row++) {
    const rowSeed = hashId(row, row / 2 ** 32, stream);
    let draws = 0;
    const uniform = (): number => randomWord(rowSeed, draws++) / 2 ** 32;
    yield { uniform, powerLaw: (size) => Math.floor(size ** uniform()) };
  }
}
