import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { synth } from "../../dist/index.js";
import { scratch } from "../support/run.js";

test("synthetic tables join on their keys, and each seed is a later day of the same shop", async () => {
  const { file } = scratch();
  const rowsOf = (path) =>
    readFileSync(file(path), "utf8")
      .trimEnd()
      .split("\n")
      .slice(1)
      .map((line) => line.split(","));
  for (const seed of [1, 2]) await synth(file(`day${seed}`), { rows: 500, seed, tables: true });
  const events = [...rowsOf("day1/events.csv"), ...rowsOf("day2/events.csv")];
  const times = events.map(([time]) => Date.parse(time));
  expect([events.length, times]).toEqual([1000, times.toSorted((a, b) => a - b)]);
  for (const [column, table] of [
    [1, "users.csv"],
    [2, "items.csv"],
  ]) {
    expect(rowsOf(`day2/${table}`)).toEqual(rowsOf(`day1/${table}`));
    const keys = new Set(rowsOf(`day1/${table}`).map(([key]) => key));
    expect(events.filter((event) => !keys.has(event[column]))).toEqual([]);
  }
});

test("no table is written if one of the three exists", async () => {
  const { file } = scratch();
  file("shop/items.csv", "mine");
  await expect(synth(file("shop"), { tables: true })).rejects.toThrow(/items.csv exists/);
  expect(readdirSync(file("shop"))).toEqual(["items.csv"]);
});
