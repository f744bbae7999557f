import { afterEach, describe, expect, test, vi } from "vitest";
import {
  batchOf,
  FAR_FUTURE,
  NOW,
  onDisk,
  openModel,
  openTable,
  randomBatches,
  range,
  stateOf,
  step,
  train,
} from "./support.js";

const EVICTION = { eviction_threshold: 1000, evict_every_steps: 1 };
const WEEK = 7 * 86_400;

afterEach(() => vi.restoreAllMocks());

describe("in a model's batches", () => {
  test.each([0, 5])("a far-future row at step %i counts as seen now, with a warning", async (at) => {
    const run = async (time, placement) => {
      const model = openModel({ embedding: { ...EVICTION, ...placement } });
      const batches = randomBatches(10);
      batches[at].times[7] = time ?? Math.max(...batches[at].times.with(7, 0));
      const times = batches[at].times.slice();
      await train(model, batches);
      expect(batches[at].times).toEqual(times);
      return model;
    };
    const [clean, withOutlier] = [await run(), await run(FAR_FUTURE, onDisk(0.05))];
    expect(stateOf(withOutlier)).toEqual(stateOf(clean));
    expect(withOutlier.lines).toEqual([expect.stringMatching(/1 timestamp from 2096.*far in the future/)]);
  });

  test("a lone row two hours ahead is an outlier too, and empties no table", async () => {
    const model = openModel({ embedding: EVICTION });
    const batches = randomBatches(6);
    batches[5].times[7] = Math.max(...batches[5].times) + 7200;
    await train(model, batches);
    expect(model.lines).toEqual([expect.stringMatching(/1 timestamp .*far in the future/)]);
  });

  test("a whole batch that is later moves the clock, and an emptied table is reported", async () => {
    const model = openModel({ embedding: EVICTION });
    await train(model, [...randomBatches(5), batchOf([{ user: 1, item: 1, seen: [], shop: 1, time: NOW + WEEK }])]);
    expect(model.embeddings.statistics().map(({ rows }) => rows)).toEqual([1, 1, 1]);
    expect(model.lines[0]).toMatch(/eviction removed \d+ of the \d+ embeddings/);
  });

  test("eviction by time needs times", async () => {
    const batch = { ...randomBatches(1)[0], times: new Int32Array(0) };
    await expect(train(openModel({ embedding: EVICTION }), [batch])).rejects.toThrow("data.timestamp");
  });
});

describe("in a table's lookups", () => {
  /** Each time comes with thirty ids of its own. */
  function after(times, settings) {
    const table = openTable({ dim: 1, ...EVICTION, ...settings });
    for (const [i, time] of times.entries()) step(table, range(30 * i, 30 * i + 30), time);
    return table;
  }

  test.each([0, 1, 2])("a far-future time at step %i removes nothing, and its ids still age", (at) => {
    const table = after([NOW, NOW + 1, NOW + 2].toSpliced(at, 0, FAR_FUTURE));
    expect(table.statistics()).toMatchObject({ rows: 120, evicted: 0 });
    expect(table.lines).toEqual([expect.stringContaining("far in the future")]);
    step(table, range(0, 0), NOW + 1002);
    expect(table.statistics().rows).toBe(0);
  });

  test("a real gap counts once the next lookup confirms it, and keeps the ids that came after it", () => {
    const table = after([NOW, NOW + 1, NOW + WEEK, NOW + WEEK + 1]);
    expect([...table].map(({ id }) => id).sort((a, b) => Number(a - b))).toEqual([...range(60, 120)]);
    expect(table.lines).toEqual([]);
  });

  test("warnings go to the console unless there is a log", () => {
    const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
    after([NOW, FAR_FUTURE, NOW], { log: undefined });
    expect(warn).toHaveBeenCalledExactlyOnceWith(expect.stringContaining("far in the future"));
  });
});

test("the wall clock needs no times", async () => {
  const settings = { ...EVICTION, eviction_clock: "wall" };
  const [table, model] = [openTable({ dim: 1, ...settings }), openModel({ embedding: settings })];
  const now = vi.spyOn(Date, "now");
  for (const [id, [seconds, rows]] of [
    [0, 1],
    [999, 2],
    [1000, 2],
    [WEEK, 1],
  ].entries()) {
    now.mockReturnValue(1000 * (NOW + seconds));
    step(table, range(id, id + 1));
    await train(model, [{ ...batchOf([{ user: id, item: 0, seen: [], shop: 0 }]), times: new Int32Array(0) }], id);
    expect([table.statistics().rows, model.embeddings.statistics()[0].rows]).toEqual([rows, rows]);
  }
});
