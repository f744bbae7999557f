import { z } from "zod";
import { deriveSeed, randomWord } from "../../../native/hash.js";
import { defineOp } from "../../op.js";

/** A random whole number below 2^24 for each example and training step, from which an op draws its random values. */
export const randomKey = defineOp({
  name: "randomKey",
  arity: 0,
  attributes: z.strictObject({ stream: z.int().min(0) }),
  shape: () => [1],
});

/** Fills `keys` for consecutive examples. `firstRow` is the first one's place in the global batch, on any rank. */
export function drawKeys(keys: Float32Array, stream: number, seed: number, step: number, firstRow: number): void {
  const state = deriveSeed(seed, "dropout", step, stream);
  for (let row = 0; row < keys.length; row++) keys[row] = randomWord(state, firstRow + row) >>> 8;
}
