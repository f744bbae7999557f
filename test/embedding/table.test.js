import { expect, test } from "vitest";
import { fill, idsOf, onDisk, openModel, openTable, randomBatches, range, sameBits, step, train } from "./support.js";

const mean = (values) => values.reduce((total, value) => total + value, 0) / values.length;

test("initial values depend on the seed, the name and the id alone", () => {
  const first = (options) => openTable({ dim: 5, seed: 7, name: "user", ...options }).lookup(idsOf(42));
  const busy = openTable({ dim: 5, seed: 7, name: "user", optimizer: { name: "adam" }, threads: 1, ...onDisk(0.01) });
  fill(busy, 100, 1000, 50);
  expect(busy.lookup(idsOf(3, 42)).slice(5)).toEqual(first());
  for (const other of [{ seed: 8 }, { seed: 7 + 2 ** 32 }, { name: "item" }]) expect(first(other)).not.toEqual(first());
});

test("initial values have mean 0 and deviation 0.01", () => {
  const values = openTable({ dim: 16 }).lookup(range(0, 5000));
  expect(Math.abs(mean(values))).toBeLessThan(2e-4);
  expect(Math.sqrt(mean(values.map((value) => value * value)))).toBeCloseTo(0.01, 3);
});

test.each(["memory", "ssd"])("an evicted id returns afresh, slots and count too, in %s", (mode) => {
  const options = { dim: 4, access_threshold: 2, eviction_steps: 30, evict_every_steps: 1 };
  const table = openTable({ ...options, ...(mode === "ssd" && onDisk(0.001)) });
  const life = () => [0, 1, 2, 3].map(() => [...step(table, idsOf(-5))]);
  const first = life();
  expect(first[0]).toEqual([0, 0, 0, 0]);
  expect(first[3]).not.toEqual(first[2]);
  for (let id = 0; id < 30; id++) step(table, idsOf(id, id, id + 100, id + 100));
  expect(life()).toEqual(first);
});

test("reading counts and admits nothing", () => {
  const table = openTable({ dim: 2 });
  expect([...table.read(idsOf(1))]).toEqual([0, 0]);
  expect(table.statistics()).toMatchObject({ rows: 0, waiting: 0, lookups: 0, hit_rate: null });
});

test("freed slots are used again", async () => {
  const model = openModel({ embedding: { eviction_steps: 1, evict_every_steps: 1 } });
  await train(model, randomBatches(40));
  const { group, number } = model.embeddings.tables.get("item");
  expect(group.statistics(number).admitted).toBeGreaterThan(10 * group.store.end);
});

test("max_rows keeps the most frequent ids, and says once that it drops others", () => {
  const table = openTable({ dim: 2, max_rows: 64 });
  for (let turn = 1; turn <= 20; turn++) step(table, idsOf(...range(0, 30), ...range(100 * turn, 100 * turn + 50)));
  expect([...table].filter(({ id }) => id < 30n)).toHaveLength(30);
  expect(table.statistics().rows).toBeLessThanOrEqual(64);
  expect(table.lines).toEqual([expect.stringContaining("max_rows, 64 embeddings")]);
});

test("0, -1 and 2^63 are ordinary ids, signed or not, in memory and on disk", () => {
  const table = openTable({ dim: 3, ...onDisk(0.001) });
  const unsigned = BigUint64Array.of(0n, 2n ** 64n - 1n, 2n ** 63n);
  const signed = idsOf(0, -1, -(2n ** 63n));
  step(table, unsigned);
  const trained = table.read(signed);
  expect(new Set([0, ...trained]).size).toBe(10);
  fill(table, 1, 400, 20);
  expect(table.read(signed)).toEqual(trained);
  expect(table.lookup(unsigned)).toEqual(trained);
  expect([...table].map(({ id }) => id)).toEqual(expect.arrayContaining([...signed]));
  expect(table.remove(unsigned)).toBe(3);
});

test.each([1, -1])("bf16 keeps, on average, steps of sign %i far below its precision", (sign) => {
  const table = openTable({ dim: 5, precision: "bf16", optimizer: { name: "sgd", lr: 1 } });
  const ids = range(0, 2000);
  const move = (by) => table.applyGradients(table.lookup(ids).fill(-by));
  move(1.5);
  const before = table.read(ids);
  for (let turn = 0; turn < 50; turn++) move(sign * 2e-4);
  const after = table.read(ids);
  expect(new Uint32Array(after.buffer).every((bits) => (bits & 0xffff) === 0)).toBe(true);
  expect((mean(after) - mean(before)) / (sign * 0.01)).toBeCloseTo(1, 1);
});

test("huge_pages changes no value", () => {
  const tables = [true, false].map((huge_pages) => openTable({ dim: 8, huge_pages }));
  for (const table of tables) fill(table, 0, 5000, 1000);
  expect(sameBits(...tables.map((table) => table.read(range(0, 5000))))).toBe(true);
});
