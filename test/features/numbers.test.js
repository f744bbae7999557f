import { expect, test } from "vitest";
import { fitQuantiles } from "../../dist/features/kinds/bucket.js";
import { RAW, range, readCells, refusal } from "../data/support.js";

const near = (values) => values.map((value) => expect.closeTo(value, 5));

test("numbers are float32, and a missing one is 0", async () => {
  expect(await readCells(["0.1", "-2e3", "+.5", "7.", "null", "?"], RAW)).toEqual([
    Math.fround(0.1),
    -2000,
    0.5,
    7,
    0,
    0,
  ]);
});

test("log is ln(x + 3), and finite from -3 down", async () => {
  const values = await readCells([-1000, -3, -2, "", 0, 0.5, 4095, 4096, 1e9], { transform: "log" });
  expect(values).toEqual(near([1, 1, 1, 3, 3, 3.5, 4098, 4099, 1e9 + 3].map(Math.log)));
});

test("standardize centres and scales, with missing at the mean", async () => {
  expect(await readCells([10, 30, "", 10, 30], { transform: "standardize" })).toEqual([-1, 1, 0, -1, 1]);
  expect(await readCells([5, 5], { transform: "standardize" })).toEqual([0, 0]);
});

test("standardize holds an outlier at ten deviations", async () => {
  expect((await readCells([1e6, ...range(400, () => 0)], { transform: "standardize" }))[0]).toBe(10);
});

test("a value on an edge is in the bucket above, and missing has its own", async () => {
  const ids = await readCells([0, 0.1, 5, 10, 99, ""], { buckets: [0.1, 10] });
  expect(ids.flat()).toEqual([0n, 1n, 1n, 2n, 2n, 2n ** 64n - 1n]);
});

test("a count of buckets gives quantiles", async () => {
  const ids = await readCells(
    range(40, (at) => at ** 2),
    { buckets: 4 },
  );
  expect(ids.flat()).toEqual(range(40, (at) => BigInt(Math.floor(at / 10))));
});

test("edges must ascend", async () => {
  expect(await refusal(readCells([1], { buckets: [2, 2] }))).toMatch(/features.x.buckets must ascend/);
});

test("a value that fills most rows leaves the other quantiles to the rest", () => {
  expect(fitQuantiles([...Array(900).fill(0), ...range(100).map((at) => at + 1)], 5)).toEqual([1, 26, 51, 76]);
  expect(fitQuantiles([3, 1, 2, 1, 2, 3], 10)).toEqual([2, 3]);
  expect(fitQuantiles([7, 7], 10)).toEqual([]);
});
