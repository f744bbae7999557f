// test/gpu shows that the references give the CPU's results.
import { expect, test } from "vitest";
import { LINE_STEP } from "../../../dist/native/device/constants.js";
import { packLookups } from "../../../dist/native/table/bags.js";
import { Combiner } from "../../../dist/native/table/constants.js";
import { expectAgreement, range, seeded } from "../support.js";

const draw = (length, value) => Int32Array.from(range(length), value);

test.each([0, 5, 200])("claiming and sorting the lines of %i keys", (keys) => {
  const { claim } = expectAgreement("lines", (kernels) => {
    const random = seeded(keys);
    // Some are on disk, absent or waiting, and the last slots lie past the end of `lineOf`.
    const places = draw(keys, (key) => key - 2).reverse();
    const lineOf = draw(150, (slot) => (slot < 2 || slot % 3 === 0 ? 0 : 1 + ((7 * slot) % 151)));
    const states = draw(151, () => random.below(4 * LINE_STEP));
    const [found, claim, pairs, starts] = [keys, 3, 2 * keys, 6].map((length) => new Int32Array(length).fill(9));
    kernels.claimLines({ places, lineOf, states, step: -LINE_STEP, found, claim });
    kernels.sortLines({ lines: found, pageShift: 5, pairs, starts });
    return { states, found, claim, pairs, starts };
  });
  if (keys === 200) expect([...claim]).toEqual([99, 97, expect.toSatisfy((count) => count > 20)]);
});

test.each([
  [0, ["weighted", "mean"], 3, 0],
  [70, ["sum", "sum"], 3, 0],
  [70, ["sum", "mean"], 1, 0],
  [70, ["sum", "mean"], 3, 1],
  [70, ["mean", "weighted", "sum"], 1, 1],
])("sorting the terms of %i rows, pooled by %j, with up to %i ids", (rows, combiners, most, isScaled) => {
  const { result } = expectAgreement("terms", (kernels) => {
    const random = seeded(most);
    const offsets = new Int32Array(4 * rows + 1);
    for (let bag = 0; bag < 4 * rows; bag++) offsets[bag + 1] = offsets[bag] + random.below(most + 1);
    const ids = offsets.at(-1);
    const lookups = packLookups(
      combiners.map((name, at) => ({ table: 0, feature: 3 - at, combiner: Combiner[name], column: 5 * at })),
    );
    const bags = { rows, offsets, lookups, inverse: draw(ids, () => random.below(30)), weights: random.floats(ids) };
    const sorted = { starts: random.words(32), addresses: new Int32Array(ids), scales: new Float32Array(ids) };
    return { result: [kernels.sortTerms({ ...bags, stride: 17, ...sorted })], ...sorted };
  });
  expect(result).toEqual([isScaled]);
});
