import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { OPTIMIZERS } from "../../dist/optim/settings.js";
import { SaveTriggers } from "../../dist/train/callbacks/save-triggers.js";
import { clicks, config, plainConfig } from "./clicks.js";
import { fit, listed, readJson, refusal, resume, scores, stateOf, workspace } from "./support.js";

test("a base and its deltas equal a full save at the same step", async () => {
  const { file } = workspace();
  const settings = fc.record({
    seed: fc.nat(1000),
    every: fc.integer({ min: 2, max: 5 }),
    name: fc.constantFrom(...OPTIMIZERS),
    embedding: fc.record({
      access_threshold: fc.integer({ min: 1, max: 3 }),
      eviction_steps: fc.integer({ min: 1, max: 6 }),
      eviction_threshold: fc.integer({ min: 30, max: 150 }),
      evict_every_steps: fc.integer({ min: 1, max: 4 }),
      max_rows: fc.integer({ min: 10, max: 200 }),
      cache_mode: fc.constantFrom("memory", "ssd"),
      precision: fc.constantFrom("f32", "bf16"),
    }),
  });
  let [runs, removals] = [0, 0];
  const property = fc.asyncProperty(settings, async ({ seed, every, name, embedding }) => {
    const [data, out] = [file(`${++runs}.csv`, clicks(320, { seed, users: 150 })), file(`run-${runs}`)];
    const checkpoint = { every_steps: 0, delta_every_steps: every, max_to_keep: 0 };
    const more = { data: { timestamp: "time", eval: data }, train: { eval_every: 7 }, optimizer: { sparse: { name } } };
    const pairs = [];
    const afterSave = async ({ type, path }, run) => type === "delta" && pairs.push([path, await run.save()]);
    await fit(config(data, { checkpoint, embedding }, more), out, { hooks: { afterSave } });
    expect(pairs.length).toBeGreaterThan(1);
    for (const [delta, full] of pairs) {
      expect(await stateOf(delta)).toEqual(await stateOf(full));
      removals += readJson(delta, "manifest.json").tables[0].files.filter(({ kind }) => kind === "removed").length;
    }
    const [delta, full] = pairs.at(-1);
    expect(await scores(delta, data)).toEqual(await scores(full, data));
  });
  await fc.assert(property, { seed: 4, numRuns: 6 });
  expect(removals).toBeGreaterThan(0);
});

test("a delta holds the rows of its own steps alone, and names its parent", async () => {
  const { data, out } = workspace();
  await fit(
    plainConfig(data, { data: { shuffle_rows: 0 }, checkpoint: { every_steps: 18, delta_every_steps: 1 } }),
    out,
  );
  const users = readFileSync(data, "utf8")
    .split("\n")
    .slice(361, 381)
    .map((line) => line.split(",")[1]);
  const { parent, tables } = readJson(out, "model.delta-19", "manifest.json");
  expect(parent.name).toBe("model.ckpt-18");
  expect(tables[0].files.map(({ kind, ids }) => [kind, ids])).toEqual([["rows", new Set(users).size]]);
});

test("the index lists what is kept, the base wins, and each listed step restores", async () => {
  const { data, out } = workspace();
  const full = new Map();
  const afterSave = async ({ step }, run) => full.set(step, await scores(await run.save(), data));
  await fit(config(data, { checkpoint: { every_steps: 12, delta_every_steps: 6 } }), out, { hooks: { afterSave } });
  const entry = (type, export_tag, global_step) => ({
    timestamp: expect.stringMatching(/^\d{10}$/),
    export_tag,
    type,
    global_step,
    cost_ms: expect.any(Number),
  });
  const index = readJson(out, "model_index.json");
  expect(index).toEqual([
    entry("base", "DueTime", 6),
    entry("base", "DueTime", 12),
    entry("delta", "Seconds", 18),
    entry("base", "DueTime", 20),
  ]);
  expect(readJson(out, "delta_export_time_ms.json")).toEqual({ delta_18: index[2].cost_ms });
  for (const { global_step: checkpoint } of index)
    expect(await scores(out, data, { checkpoint })).toEqual(full.get(checkpoint));
  await expect(scores(out, data, { checkpoint: 7 })).rejects.toMatchObject(
    refusal(/step 7; choose from 20, 18, 12, 6/),
  );

  // As after a kill between the state file and the index.
  rmSync(join(out, "model_index.json"));
  await resume({}, out);
  expect(readJson(out, "model_index.json")).toEqual(index);
});

test("the time of the latest delta goes with that delta", async () => {
  const { data, out } = workspace();
  await fit(config(data, { checkpoint: { every_steps: 0, delta_every_steps: 2 } }), out, { stopAt: 4 });
  await resume({ checkpoint: { every_steps: 5, delta_every_steps: 0 } }, out);
  expect(listed(out).filter((name) => name.includes("delta"))).toEqual([]);
  expect(existsSync(join(out, "delta_export_time_ms.json"))).toBe(false);
});

test("timers run from the last save, and the base wins when both are due", () => {
  let now = 0;
  const triggers = new SaveTriggers({ every_secs: 30, delta_every_secs: 10 }, () => now);
  const saves = [];
  for (now = 1; now <= 65; now++) {
    const type = triggers.due(now);
    if (!type) continue;
    saves.push(`${type} ${now}`);
    triggers.saved(type);
  }
  expect(saves).toEqual(["delta 10", "delta 20", "base 30", "delta 40", "delta 50", "base 60"]);
  expect(new SaveTriggers({ every_secs: 0, every_steps: 0 }, () => now++).due(10)).toBeUndefined();
});
