/** @module-tag slow */
import { readdirSync, rmSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { evaluate, inspect } from "../../dist/index.js";
import { exportModel } from "../../dist/tools/export.js";
import { clicks, config, plainConfig } from "../checkpoint/clicks.js";
import { alter, cutShort, fit, readJson, resume, scores, stateOf, workspace } from "../checkpoint/support.js";
import { newBucket, skipSeaweedfs } from "../support/seaweedfs.js";
import { callsOn } from "./support.js";

const IN_ORDER = { data: { shuffle_rows: 0 }, train: { steps: 20, batch_size: 50 } };
const COUNTS = ["rows", "waiting", "admitted", "evicted", "capped", "waiting_capped", "lookups"];

const gap = (one, other) => Math.max(...one.map((value, at) => Math.abs(value - other[at])));

/** Each table's ids, with all that is known of them but their floats. */
async function idsOf(run) {
  const { tables, ...rest } = await stateOf(run);
  const whole = ([id, { weights, slots: _, ...counts }]) => [id, { ...counts, hasRow: Boolean(weights) }];
  const ids = Object.values(tables).map((entries) => Object.fromEntries(Object.entries(entries).map(whole)));
  return { ...rest, dense: undefined, ids };
}

const referenceScores = new Map();

async function expectSameModel(run, reference, data) {
  if (!referenceScores.has(reference)) referenceScores.set(reference, await scores(reference, data));
  expect(gap(await scores(run, data), referenceScores.get(reference)), run).toBeLessThan(1e-4);
  expect(await idsOf(run), run).toEqual(await idsOf(reference));
}

const countsOf = ({ tables }) => tables.map((table) => COUNTS.map((key) => table[key]));

function scenarios(data, file, ranks) {
  const tiered = { embedding: { eviction_steps: 12, memory_mb: 0.012 / ranks } };
  const lines = clicks(1030, { users: 400 }).split("\n");
  // One time far in the future, and bad rows.
  lines[333] = lines[333].replace(/,17\d{8},/, ",1900000000,");
  const spoilt = file("spoilt.csv", lines.map((line, at) => (at % 97 === 50 ? `x${line}` : line)).join("\n"));
  const capped = plainConfig(spoilt, IN_ORDER, {
    data: { timestamp: "time", bad_rows: "skip" },
    model: { dropout: 0.2 },
    train: { clip_norm: 0.05, loss_scale: 64, steps: 30 },
    embedding: { access_threshold: 2, max_rows: 30, max_waiting: 60, eviction_threshold: 90, evict_every_steps: 3 },
  });
  return {
    tiered: config(data, IN_ORDER, tiered, { data: { eval: data } }),
    capped,
    replicated: {
      ...capped,
      embedding: { ...capped.embedding, replicate: true, tables: { tags: { replicate: false } } },
    },
    "replicated on disk": config(data, IN_ORDER, tiered, {
      embedding: { memory_mb: 0.015, tables: { user: { replicate: true } } },
    }),
    "held out": {
      ...plainConfig(data, {
        train: { epochs: 3, holdout: 0.2, learn_holdout: true, early_stopping: 1, eval_every: 5, batch_size: 50 },
      }),
      model: { type: "widedeep", hidden: [8] },
      optimizer: { sparse: { lr: 0.3 } },
    },
    "fewer rows than ranks": plainConfig(data, IN_ORDER, { train: { batch_size: 2 } }),
    // The last batch has two rows, so one rank has none.
    "batch norm": plainConfig(data, IN_ORDER, { model: { batch_norm: true }, train: { batch_size: 56, steps: 20 } }),
  };
}

test("1, 2 and 3 ranks train the same model, and count, admit and evict the same ids", async (context) => {
  const { data, file } = workspace(1010, { users: 700 });
  const all = (ranks) => Object.entries(scenarios(data, file, ranks)).slice(0, ranks === 2 ? 2 : undefined);
  const alone = {};
  for (const [name, settings] of all(1)) alone[name] = await fit(settings, file(`${name}-1`));
  const has = (name, key) => alone[name].tables.some((table) => table[key] > 0);
  expect(["waiting", "evicted", "disk_bytes"].map((key) => has("tiered", key))).not.toContain(false);
  expect(["capped", "waiting_capped", "evicted"].map((key) => has("capped", key))).not.toContain(false);
  expect(alone.capped.said).toMatch(/far in the future/);
  expect(alone["held out"].said).toMatch(/Going back to step.*Learning the held-out rows/s);

  for (const ranks of [2, 3]) {
    const calls = all(ranks).map(([name, settings]) => [name, ["train", settings, { out: file(`${name}-${ranks}`) }]]);
    const results = await callsOn(context, ranks, Object.fromEntries(calls));
    expect(results[0].tiered.tables.some((table) => table.disk_bytes > 0)).toBe(true);
    for (const [name] of calls) {
      const one = alone[name];
      const { steps, rows, table_rows, skipped_rows, restored_step } = one;
      const evaluation = one.eval && { rows: one.eval.rows, auc: expect.closeTo(one.eval.auc, 4) };
      for (const result of results) {
        expect(result[name], name).toMatchObject({ ranks, steps, rows, table_rows, skipped_rows, restored_step });
        expect(result[name], name).toMatchObject({ eval: evaluation });
        expect(countsOf(result[name]), name).toEqual(countsOf(one));
      }
      await expectSameModel(file(`${name}-${ranks}`), file(`${name}-1`), data);
    }
    expect(readdirSync(file(`tiered-${ranks}/logs`))).toHaveLength(ranks);
  }
});

test("what 3 ranks saved goes on, warms and scores on 2 and on 1, deltas and slots included", async (context) => {
  const { data, file } = workspace(1010, { users: 1500 });
  const settings = config(data, IN_ORDER, { embedding: { eviction_steps: 8, memory_mb: 0.01 } });
  const until = (steps) => ({ ...settings, train: { ...settings.train, steps } });
  const warm = plainConfig(data, IN_ORDER, { checkpoint: { warm_start: file("whole") } });
  const whole = await fit(settings, file("whole"));
  await fit(warm, file("warm-1"));
  await fit(until(7), file("grown"));
  // As if it had been killed between its last save and its report.
  const judged = plainConfig(data, { data: { eval: data }, train: { steps: 2 } });
  await fit(judged, file("unreported"));
  rmSync(file("unreported/summary.json"));
  const names = ["to-2", "to-1", "damaged"];
  await callsOn(context, 3, {
    ...Object.fromEntries(names.map((name) => [name, ["train", until(19), { out: file(name) }]])),
    grown: ["train", settings, { out: file("grown"), resume: true }],
  });
  // The last piece is the last rank's alone, both when it is written and when it is read.
  const { files } = readJson(file("damaged/model.ckpt-19/manifest.json")).tables[0];
  expect(files.at(-1).partitions[0]).toBeGreaterThanOrEqual(683);
  alter(file(`damaged/model.ckpt-19/${files.at(-1).name}`), cutShort);

  const long = file("long.csv", clicks(9000, { seed: 2, padding: 150 }));
  const [first, second] = await callsOn(context, 2, {
    resumed: ["train", settings, { out: file("to-2"), resume: true, checkpoint: 18 }],
    damaged: ["train", settings, { out: file("damaged"), resume: true }],
    warm: ["train", warm, { out: file("warm-2") }],
    unreported: ["train", judged, { out: file("unreported"), resume: true }],
    broken: ["predict", file("whole"), long, { most: 1 }],
    predicted: ["predict", file("whole"), long],
    evaluated: ["evaluate", file("whole"), long, { dump: file("dump") }],
  });
  await resume(settings, file("to-1"), { checkpoint: 15 });
  expect(first.resumed.said).toMatch(/Resuming from .*delta-18/);
  expect(first.damaged.said).toMatch(/cut off.*falling back[\s\S]*Resuming from .*delta-18/);
  expect(readJson(file("unreported/summary.json"))).toMatchObject({ step: 2, ranks: 2, curves: [expect.anything()] });
  expect(countsOf(first.resumed)).toEqual(countsOf(whole));
  for (const name of [...names, "grown"]) await expectSameModel(file(name), file("whole"), data);
  await expectSameModel(file("warm-2"), file("warm-1"), data);
  await inspect(file("to-2"), { verify: true });
  await exportModel({ modelDir: file("to-1"), exportDir: file("export"), checkpoint: 15 });
  expect(gap(await scores(file("export"), data), await scores(file("to-1"), data, { checkpoint: 15 }))).toBeLessThan(
    1e-6,
  );

  expect(first.predicted).toHaveLength(9000);
  expect(gap(first.predicted, await scores(file("whole"), long))).toBeLessThan(1e-6);
  expect([first.broken.length, second.predicted.length]).toEqual([2048, 0]);
  const { auc, logloss } = await evaluate(file("whole"), long);
  const expected = { rows: 9000, auc: expect.closeTo(auc, 6), logloss: expect.closeTo(logloss, 6) };
  for (const { evaluated } of [first, second]) expect(evaluated).toMatchObject(expected);
  expect(readdirSync(file("dump"))).toEqual(["label_0.npy", "label_1.npy", "pred_0.npy", "pred_1.npy"]);
});

test.skipIf(skipSeaweedfs)("ranks save their shards to a bucket, and resume from it", async (context) => {
  const server = await newBucket();
  onTestFinished(() => vi.unstubAllEnvs());
  for (const [name, value] of Object.entries(server.env)) vi.stubEnv(name, value);
  const { data, out } = workspace(400);
  const settings = config(data, IN_ORDER, { train: { steps: 7 } });
  const url = `${server.url}/ranks`;
  await fit(settings, out);
  await callsOn(context, 2, {
    first: ["train", settings, { out: url, stopAt: 4 }],
    rest: ["train", settings, { out: url, resume: true }],
  });
  await expectSameModel(url, out, data);
});
