import { expect, test } from "vitest";
import { referenceKernels } from "../../dist/native/kernels.js";
import { availableKernels, loadKernels } from "../../dist/native/load.js";

export const reference = referenceKernels;
export const natives = availableKernels()
  .filter((name) => name !== "typescript")
  .flatMap((name) => [1, 3].map((threads) => loadKernels({ name, threads })));
export const backEnds = [reference, ...natives];

/** Without an addon there is nothing to compare; load.test.js says when that is an error. */
export const nativeTest = test.skipIf(natives.length === 0);

export const nameOf = ({ name, threads }) => `${name} on ${threads} threads`;

/** Mulberry32, so that the inputs do not depend on the hash under test. */
export function seeded(seed) {
  let state = seed;
  const word = () => {
    state = (state + 0x6d2b79f5) | 0;
    let x = Math.imul(state ^ (state >>> 15), state | 1);
    x ^= x + Math.imul(x ^ (x >>> 7), x | 61);
    return x ^ (x >>> 14);
  };
  const below = (limit) => (word() >>> 0) % limit;
  const fill = (array, draw) => {
    for (let i = 0; i < array.length; i++) array[i] = draw();
    return array;
  };
  return {
    word,
    below,
    pick: (values) => values[below(values.length)],
    words: (length) => fill(new Int32Array(length), word),
    /** Between -1 and 1. */
    floats: (length) => fill(new Float32Array(length), () => word() / 2 ** 31),
    /** Sums of their products are exact, so that no order of summing has to be excused. */
    quarters: (length) => fill(new Float32Array(length), () => (below(17) - 8) / 4),
  };
}

export const range = (length) => Array.from({ length }, (_, i) => i);

/** The tolerance is absolute below 1 and relative above. NaN equals only NaN. */
export function expectClose(actual, expected, tolerance = 0, what = "values") {
  if (actual.length !== expected.length) expect.fail(`${what}: ${actual.length} values, not ${expected.length}`);
  for (let i = 0; i < expected.length; i++) {
    const close = Math.abs(actual[i] - expected[i]) <= tolerance * Math.max(1, Math.abs(expected[i]));
    if (!close && !Object.is(actual[i], expected[i])) expect.fail(`${what}[${i}] is ${actual[i]}, not ${expected[i]}`);
  }
}

/**
 * `run` makes its own inputs, calls a back end and returns named arrays. Those in `tolerances` may differ by
 * rounding. Returns the reference's.
 */
export function expectAgreement(what, run, tolerances = {}) {
  const expected = run(reference);
  for (const kernels of natives) {
    const actual = run(kernels);
    for (const [name, values] of Object.entries(expected)) {
      expectClose(actual[name], values, tolerances[name], `${what}, ${nameOf(kernels)}: ${name}`);
    }
  }
  return expected;
}

export function ruleOf(update, changes = {}) {
  return {
    update,
    rate: 0.05,
    scale: 1,
    decay: 0.01,
    beta1: 0.9,
    beta2: 0.99,
    epsilon: 1e-3,
    l1: 0.2,
    l2: 0.1,
    ...changes,
  };
}

export const SLOT_COUNTS = { sgd: 0, momentum: 1, nesterov: 1, adagrad: 1, adam: 2, ftrl: 2 };
