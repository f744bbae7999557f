import { expect, test } from "vitest";
import { twisterState } from "../../../dist/native/criteo/preparing.js";
import { backEnds, expectAgreement, natives, nativeTest, seeded } from "../support.js";

function draw(kernels, limit, pareto, length, state = twisterState(0)) {
  const ids = new Int32Array(length);
  kernels.drawIds({ state, limit, pareto, ids });
  return ids;
}

test("the first draws are NumPy's", () => {
  for (const kernels of backEnds) {
    expect([...draw(kernels, 10, false, 10)]).toEqual([5, 0, 3, 3, 7, 9, 3, 5, 2, 4]);
    expect([...draw(kernels, 10, true, 10)]).toEqual([3, 0, 9, 2, 8, 2, 8, 7, 6, 5]);
  }
});

nativeTest("draws agree, and leave the stream at the same place", () => {
  for (const pareto of [false, true]) {
    expectAgreement("drawIds", (kernels) => {
      const state = twisterState(0);
      const limits = [1, 2, 3, 1024, 1025, 40_000_000, 2 ** 31 - 1];
      return { ...limits.map((limit, at) => draw(kernels, limit, pareto, 311 * (at + 1), state)), state };
    });
  }
});

nativeTest("bags agree", () => {
  for (const width of [0, 1, 7, 99]) {
    expectAgreement("expandIds", (kernels) => {
      const random = seeded(width);
      const [firsts, table, bags] = [random.words(3000), random.words(50 * width), new Int32Array(3000 * (width + 1))];
      kernels.expandIds({ firsts, places: firsts.map(() => random.below(50)), table, width, bags });
      return { bags };
    });
  }
});

nativeTest("arguments out of range throw", () => {
  const [words, state] = [(length) => new Int32Array(length), twisterState(0)];
  const sound = { firsts: words(2), places: words(2), table: words(6), width: 3, bags: words(8) };
  const changes = [
    { places: Int32Array.of(0, 2) },
    { places: Int32Array.of(-1, 0) },
    { places: words(1) },
    { bags: words(7) },
  ];
  for (const kernels of natives) {
    for (const change of changes) expect(() => kernels.expandIds({ ...sound, ...change })).toThrow(/out of range/);
    for (const bad of [words(624), state.with(624, 625), state.with(624, -1)])
      expect(() => draw(kernels, 5, false, 1, bad)).toThrow(/state/);
    expect(() => draw(kernels, 0, true, 1)).toThrow(/limit/);
  }
});
