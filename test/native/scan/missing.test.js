import { expect, test } from "vitest";
import { expectAgreement } from "../support.js";

test("missing numbers, ids and lists are counted in the rows that are checked", () => {
  const { counts } = expectAgreement("countMissing", (kernels) => {
    const counts = new Int32Array(4).fill(9);
    kernels.countMissing({
      rows: 4,
      checkedRows: 3,
      numbers: Float32Array.of(Number.NaN, 1, Number.NaN, 0, 2, Number.NaN, Number.NaN, Number.NaN),
      numberCount: 2,
      // A column of lists, and then one of ids whose missing id is (5, -1).
      offsets: Int32Array.of(0, 0, 1, 1, 1, 2, 3, 4, 5),
      ids: Int32Array.of(5, -1, 5, -1, 5, 0, 0, -1, 5, -1),
      rules: Int32Array.of(1, 0, 0, 0, 5, -1),
      counts,
    });
    return { counts };
  });
  expect([...counts]).toEqual([2, 1, 2, 1]);
});
