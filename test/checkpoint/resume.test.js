import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { clicks, config } from "./clicks.js";
import { fit, listed, resume, scores, stateOf, workspace } from "./support.js";

const RARE_SAVES = { checkpoint: { every_steps: 0, delta_every_steps: 1000 } };
const withBadRows = (text) => text.replace(/^[01](?=,u\d*7,)/gm, "1,extra");
const byTime = { data: { timestamp: "time" }, embedding: { eviction_threshold: 90 } };

/** Batches have 20 rows and windows 100, so step 5 ends a window; 410 rows end an epoch at step 21. */
const CASES = {
  "windows and epochs": { stops: [1, 5, 6, 20, 21, 22, 42], more: { train: { epochs: 2 } } },
  "windows that batches straddle": { stops: [2, 7, 13], more: { data: { shuffle_rows: 70 } } },
  "windows smaller than a batch": { stops: [3, 20], more: { data: { shuffle_rows: 7 } } },
  "an epoch that ends with a window": {
    stops: [19, 20],
    files: { "a.csv": clicks(400) },
    more: { train: { epochs: 2 } },
  },
  "many blocks": {
    stops: [4, 10, 21, 33],
    files: { "a.csv": clicks(410, { padding: 1500 }) },
    more: { train: { epochs: 2 } },
  },
  "several files, one of them gzip": {
    stops: [5, 12, 24],
    files: { "a.csv": clicks(100), "b.csv.gz": gzipSync(clicks(230, { seed: 2 })), "c.csv": clicks(80, { seed: 3 }) },
    more: { train: { epochs: 2 } },
  },
  "skipped bad rows": {
    stops: [6, 15],
    files: { "a.csv": withBadRows(clicks(410)) },
    more: { data: { bad_rows: "skip" } },
  },
  "file order": { stops: [7, 20], more: { data: { shuffle_rows: 0 } } },
  drop_remainder: { stops: [20, 27], more: { train: { epochs: 2, drop_remainder: true } } },
  "bf16 rows": { stops: [8, 9], more: { embedding: { precision: "bf16" } } },
  max_rows: { stops: [8, 15], more: { embedding: { max_rows: 12 } } },
  "eviction by the data's time": { stops: [3, 10], more: byTime },
  "times that start at zero": {
    stops: [4],
    files: { "a.csv": clicks(410, { firstTime: 0, users: 100 }).replace(/,[1-5]?\d,$/gm, ",0,") },
    more: { data: { timestamp: "time", shuffle_rows: 0 }, embedding: { eviction_threshold: 90, evict_every_steps: 1 } },
  },
  "a wide part with its own optimizer": {
    stops: [7, 11],
    more: { model: { type: "widedeep" }, optimizer: { sparse: { name: "adagrad" }, wide: { name: "ftrl" } } },
  },
};

describe("a run that is stopped and resumed ends as an unbroken one", () => {
  test.for(Object.keys(CASES))("%s", async (name) => {
    const { stops, files = { "a.csv": clicks(410) }, more } = CASES[name];
    const { file, data, out } = workspace();
    const paths = Object.entries(files).map(([name, content]) => file(name, content));
    const settings = config(paths, RARE_SAVES, { embedding: { eviction_steps: 9 } }, more);
    const unbroken = await fit(settings, file("unbroken"));
    expect(unbroken.tables[0].evicted + unbroken.tables[0].capped).toBeGreaterThan(0);
    expect(unbroken.skipped_rows > 0).toBe(name === "skipped bad rows");

    let rows = 0;
    for (const stopAt of [...stops, undefined]) {
      const result = await resume(settings, out, { stopAt });
      expect(result.steps).toBe(stopAt ?? unbroken.steps);
      rows += result.rows;
    }
    expect(rows).toBe(unbroken.rows);
    expect(await stateOf(out)).toEqual(await stateOf(file("unbroken")));
    expect(await scores(out, data)).toEqual(await scores(file("unbroken"), data));
  });
});

test.for([
  [{ epochs: 1 }, { epochs: 2 }],
  [{ steps: 8 }, { steps: 30 }],
  [{ steps: 21 }, { epochs: 2 }],
  [{ epochs: 1 }, { steps: 30 }],
])("a run to %o, raised to %o, is the longer run", async ([first, then]) => {
  const { file, data, out } = workspace(410);
  await fit(config(data, RARE_SAVES, { train: then }), file("unbroken"));
  await fit(config(data, RARE_SAVES, { train: first }), out);
  await resume(config(data, RARE_SAVES, { train: then }), out);
  expect(await stateOf(out)).toEqual(await stateOf(file("unbroken")));
});

test("an earlier delta can be chosen, with no config, and with rows moved from disk to memory", async () => {
  const { data, out } = workspace(1000, { users: 400 });
  const { tables } = await fit(config(data, { checkpoint: { every_steps: 40, delta_every_steps: 15 } }), out);
  expect(tables[0].disk_bytes).toBeGreaterThan(0);
  const expected = await stateOf(out);
  const { said, rows } = await resume({}, out, { checkpoint: 45 });
  expect(said).toContain("Warning: the next save will replace the later model.ckpt-50.");
  expect(rows).toBe(100);
  expect(await stateOf(out)).toEqual(expected);
  await resume({ embedding: { cache_mode: "memory" } }, out, { checkpoint: 45 });
  expect(await stateOf(out)).toEqual(expected);
  expect(listed(out)).toEqual(["model.ckpt-15", "model.ckpt-40", "model.delta-45", "model.ckpt-50"]);
});

test("eviction that is turned on at a resume does not take the rows so far for ancient", async () => {
  const { data, out } = workspace();
  const timed = { data: { timestamp: "time", shuffle_rows: 0 } };
  await fit(config(data, RARE_SAVES, timed), out, { stopAt: 10 });
  const { tables } = await resume({ embedding: { eviction_threshold: 3600 } }, out);
  expect(tables.map(({ evicted }) => evicted)).toEqual([0, 0, 0, 0]);
});
