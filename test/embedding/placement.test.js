import { describe, expect, test } from "vitest";
import { Scorer } from "../../dist/inference/scorer.js";
import {
  BACK_ENDS,
  batchOf,
  bytesIn,
  fill,
  idsOf,
  onDisk,
  openModel,
  openTable,
  randomBatches,
  range,
  sameBits,
  seededRandom,
  stateOf,
  step,
  train,
} from "./support.js";

const MIB = 2 ** 20;

describe("a table on disk gives the bits of one in memory", () => {
  test.each([
    [1, "bf16", "sgd", 1],
    [7, "bf16", "adam", 3],
    [16, "f32", "adagrad", 1],
    [33, "f32", "ftrl", 2],
  ])("width %i, %s, %s, %i folders", (dim, precision, name, folders) => {
    const options = { dim, precision, optimizer: { name }, access_threshold: 2, eviction_steps: 70 };
    const [memory, disk] = [openTable(options), openTable({ ...options, ...onDisk((dim + 2) / 100, folders) })];
    const random = seededRandom(dim);
    for (let turn = 0; turn < 220; turn++) {
      const ids = new BigInt64Array(400).map(() => BigInt(random(12_000)));
      expect(sameBits(step(disk, ids), step(memory, ids))).toBe(true);
    }
    expect(sameBits(disk.read(range(0, 12_000)), memory.read(range(0, 12_000)))).toBe(true);
    expect(disk.statistics().hit_rate).toBeLessThan(memory.statistics().hit_rate / 2);
    expect(disk.statistics().evicted).toBeGreaterThan(0);
    expect(disk.lines).toEqual([]);
  });
});

describe("the files", () => {
  const open = (folders) => {
    const disk = onDisk(0.5, folders);
    const size = () => disk.ssd_data_path.reduce((total, folder) => total + bytesIn(folder), 0);
    return { table: openTable({ dim: 128, ...disk }), inMemory: openTable({ dim: 128 }), size };
  };

  test.each([1, 3])("stay bounded under churn, in %i folders", (folders) => {
    const { table, inMemory, size } = open(folders);
    const random = seededRandom(folders);
    for (let turn = 0; turn < 150; turn++) {
      const ids = new BigInt64Array(300).map(() => BigInt(random(3000)));
      expect(sameBits(step(table, ids), step(inMemory, ids))).toBe(true);
      expect(size()).toBeLessThan(2 * table.statistics().disk_bytes + 4 * MIB);
    }
    const { lookups, hits } = table.statistics();
    expect((lookups - hits) * 1024).toBeGreaterThan(3 * size());
  });

  test.each([
    ["oldest", 0, 1],
    ["oldest", 0, 2],
    ["newest", 1500, 1],
  ])("shrink when the %s embeddings go (from id %i, %i folders)", (_, first, folders) => {
    const { table, inMemory, size } = open(folders);
    for (const each of [table, inMemory]) fill(each, 0, 24_000, 400);
    expect(size()).toBeGreaterThan(22 * MIB);
    for (const each of [table, inMemory]) {
      each.remove(range(first, first + 22_500));
      step(each, idsOf(-1));
    }
    expect(size()).toBeLessThan(9 * MIB);
    for (const each of [table, inMemory]) fill(each, 20_000, 26_000, 400);
    expect(sameBits(table.read(range(0, 26_000)), inMemory.read(range(0, 26_000)))).toBe(true);
  });
});

describe.each(BACK_ENDS)("a model on %s", (kernels) => {
  const optimizer = { sparse: { name: "adagrad" }, wide: { name: "ftrl" } };
  const shared = { access_threshold: 2, eviction_threshold: 150, evict_every_steps: 3 };
  const tables = { user: { precision: "bf16", max_rows: 300 }, item: { access_threshold: 1 } };

  test.each([
    ["every table", () => ({ ...onDisk(0.08, 2), tables })],
    ["one table", () => ({ tables: { ...tables, item: { ...tables.item, ...onDisk(0.03) } } })],
  ])("trains to the same bits with %s on disk and prefetched", async (_, placement) => {
    const run = async (embedding) => {
      const model = openModel({ optimizer, embedding: { ...shared, ...embedding } }, { kernels });
      const [batches, [held, other]] = [randomBatches(45), randomBatches(2, 2)];
      const results = [];
      for (const [i, batch] of batches.entries()) {
        // Some prefetches are for a batch that never comes, and scoring falls between others and their step.
        results.push((await model.step.run(batch, i, 1, i % 7 === 3 ? other : batches[i + 1])).loss);
        if (i % 5 === 0) results.push(...(await Scorer.of(model).score(held)).scores);
      }
      return { results, state: stateOf(model), item: model.embeddings.statistics()[1] };
    };
    const [memory, disk] = [await run({ tables }), await run(placement())];
    expect(disk.results).toEqual(memory.results);
    expect(disk.state).toEqual(memory.state);
    expect(disk.item.disk_bytes).toBeGreaterThan(0);
    expect(disk.item.evicted).toBeGreaterThan(0);
  });

  test("gives an embedding one summed update, however many features read it", async () => {
    const model = openModel({ optimizer: { sparse: { name: "adagrad" } } }, { kernels });
    await train(model, [batchOf([{ user: 1, item: 2, seen: [2, 3], shop: 4 }])]);
    const values = await model.network.readInputGradients(["embeddings"], 1, ([{ values }]) => values.slice());
    const summed = { "user 1": (j) => values[j] + values[26 + j], "item 2": (j) => values[8 + j] + values[13 + j] / 2 };
    for (const [key, gradient] of Object.entries(summed)) {
      const [count, , slots] = stateOf(model)
        .find((line) => line.startsWith(`${key} `))
        .split(" ")
        .slice(3);
      expect(count).toBe("2");
      // Adagrad's accumulator is the square of the sum, and not the sum of the squares.
      for (const [j, square] of slots.split(",").slice(0, 5).entries())
        expect(square / gradient(j) ** 2).toBeCloseTo(1, 4);
    }
  });
});

test("tables that share memory_mb stay within it together", async () => {
  const model = openModel({ embedding: onDisk(0.05) });
  await train(model, randomBatches(30));
  const groups = new Set([...model.embeddings.tables.values()].map(({ group }) => group));
  const bytes = [...groups].map(({ store }) => (store.end - 2) * 8 * store.width);
  expect(bytes).toHaveLength(2);
  expect(bytes[0] + bytes[1]).toBeLessThan(0.05 * MIB);
  expect(bytes[0] + bytes[1]).toBeGreaterThan(0.035 * MIB);
});
