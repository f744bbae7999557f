import { expect, test } from "vitest";
import { lines, RAW, read, readCells, refusal, saved } from "./support.js";

const readTimes = (cells) => readCells(cells, undefined, { timestamp: "x" });
const NOON = Date.UTC(2024, 1, 29, 12) / 1000;

test.each([
  `${NOON}`,
  `${NOON}.75`,
  `${NOON}999`,
  `${NOON}000000000`,
  "2024-02-29T12:00:00Z",
  "2024-02-29 12:00",
  "2024/02/29 12:00:00",
  '"2024-02-29T17:30:00.250+05:30"',
  "2024-02-29T04:00:00-0800",
])("%s is noon on a leap day", async (cell) => {
  expect(await readTimes([cell])).toEqual([NOON]);
});

test("seconds may count from any start, and pass 2038", async () => {
  expect(await readTimes([0, 40_000, "2040-01-01"])).toEqual([0, 40_000, Date.UTC(2040, 0, 1) / 1000]);
});

test("eviction takes a time before 1970 as its first second", async () => {
  expect(await readTimes(["1969-12-31", "-5"])).toEqual([0, 0]);
});

test.each(["2023-02-29", "01/02/2024", "soon", ""])("%j is reported", async (cell) => {
  expect(await refusal(readTimes([NOON, cell]))).toMatch(/line 3, column 2 \("x"\): .* is not a time.*ISO 8601/);
});

test.each([
  [[45366.64, 45367], /spreadsheet's day numbers/],
  [[20240229, 20240301], /dates without separators/],
  [[20240229120000], /dates without separators/],
])("%j is not taken for Unix time", async (cells, message) => {
  expect(await refusal(readTimes(cells))).toMatch(message);
});

test("skipping a bad time leaves the other rows whole", async () => {
  const path = saved(lines(["label,n,ts,tags", "1,1,10,1|2", "0,2,never,3", "0,3,,4", "1,4,40,5|6", "0,5,50,7"]));
  const config = { data: { timestamp: "ts" }, features: { n: RAW } };
  const { rows, skipped } = await read(path, config, { badRows: "skip", batchSize: 2 });
  expect(skipped).toBe(2);
  expect(rows).toEqual([
    { label: 1, n: 1, ts: 10, tags: [1n, 2n] },
    { label: 1, n: 4, ts: 40, tags: [5n, 6n] },
    { label: 0, n: 5, ts: 50, tags: [7n] },
  ]);
});
