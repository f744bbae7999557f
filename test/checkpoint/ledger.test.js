import { appendFileSync, cpSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { recloom } from "../support/run.js";
import { clicks, config, plainConfig } from "./clicks.js";
import { fingerprint, fit, readJson, refusal, resume, stateOf, workspace } from "./support.js";

test("a daily job trains on the new files alone, whether or not it is given the old", async () => {
  const { file, out } = workspace();
  const days = [1, 2, 3].map((seed) => file(`days/${seed}.csv`, clicks(100 * seed, { seed })));
  await fit(config(days[0]), out);
  cpSync(out, file("copy"), { recursive: true });
  expect((await resume(config(days.slice(0, 2)), out)).rows).toBe(200);
  expect((await resume(config(file("days")), out, { stopAt: 18 })).rows).toBe(60);
  await expect(resume(config(days[0]), out)).rejects.toMatchObject(refusal(/stopped in the middle of .*3\.csv/));
  expect((await resume(config(file("days")), out)).rows).toBe(240);
  for (const day of days.slice(1)) await resume(config(day), file("copy"));
  expect(await stateOf(out)).toEqual(await stateOf(file("copy")));
});

test("new files are learned at the plateau's rate, after a decay to nothing", async () => {
  const { file, data, out } = workspace();
  const next = file("next.csv", clicks(20, { seed: 2 }));
  await fit(plainConfig(data, { schedule: { warmup_steps: 2, decay_steps: 10 } }), out);
  cpSync(out, file("flat"), { recursive: true });
  const before = await stateOf(out);
  expect((await resume(plainConfig(next), out)).said).toContain("back on their plateau");
  await resume(plainConfig(next, { schedule: { decay_steps: 0 } }), file("flat"));
  expect(await stateOf(out)).toEqual(await stateOf(file("flat")));
  expect((await stateOf(out)).dense).not.toEqual(before.dense);
});

test("a finished run with nothing new says so, exits 0 and writes nothing, even if its files have moved", async () => {
  const { file, data, out } = workspace();
  await fit(config(data), out);
  const before = fingerprint(out);
  const moved = file("moved/clicks.csv", clicks(400));
  const { code, stdout, stderr } = await recloom(["train", moved, "--out", out, "--resume", "--json", "--quiet"]);
  expect(code).toBe(0);
  expect(stderr).toContain("Nothing new to train on");
  expect(JSON.parse(stdout)).toMatchObject({ steps: 20, rows: 0, samples_per_second: 0 });
  expect(fingerprint(out)).toEqual(before);
});

test("a save at the last step, before the end was known, is followed by one that ends the pass", async () => {
  const { data, out } = workspace();
  await fit(plainConfig(data), out, { stopAt: 20 });
  const { checkpoint } = await resume({}, out);
  expect(readJson(checkpoint, "manifest.json").progress.pass.state).toBe("epochs");
});

test("new files that train.steps leaves unread are named", async () => {
  const { file, data, out } = workspace();
  const limit = { train: { steps: 5 } };
  await fit(plainConfig(data, limit), out);
  const { said } = await resume(plainConfig(file("next.csv", clicks(40)), limit), out);
  expect(said).toMatch(/Warning: .*next.csv.* went unread.*raise train.steps/);
  expect(said).not.toContain("Nothing new");
});

test("a file that has changed is named and refused", async () => {
  const { data, out } = workspace();
  await fit(config(data), out, { stopAt: 5 });
  writeFileSync(data, clicks(400).replace(/\n0,/, "\n1,"));
  await expect(resume({}, out)).rejects.toMatchObject(refusal(/clicks\.csv has changed.*checksum differs/));
  writeFileSync(data, clicks(400));
  await resume({}, out);
  appendFileSync(data, clicks(1).replace(/.*\n/, ""));
  await expect(resume({}, out)).rejects.toMatchObject(refusal(/clicks\.csv has changed.*had \d+ bytes and has \d+/));
});

test("a frozen setting is refused with both values, and nothing is written", async () => {
  const { data, out } = workspace();
  await fit(config(data, { data: { timestamp: "time" } }), out, { stopAt: 5 });
  const before = fingerprint(out);
  const changes = [
    [{ model: { embedding_dim: 8 } }, "model.embedding_dim is 4 in the checkpoint and 8 now"],
    [{ model: { type: "dlrm" } }, 'model.type is "dcnv2" in the checkpoint and "dlrm" now'],
    [{ model: { hidden: [8, 4] } }, "model.hidden is [8] in the checkpoint and [8,4] now"],
    [{ features: { user: { dim: 2 } } }, "features.user.dim is 4 in the checkpoint and 2 now"],
    [{ features: { item: { type: "number" } } }, 'features.item.type is "id" in the checkpoint and "number" now'],
    [{ features: { note: { type: "id" } } }, 'features.note.type is "ignore" in the checkpoint and "id" now'],
    [{ features: { age: { buckets: 8 } } }, "features.age.buckets is 4 in the checkpoint and 8 now"],
    [{ optimizer: { dense: { name: "sgd" } } }, 'optimizer.dense.name is "adam" in the checkpoint and "sgd" now'],
    [
      { optimizer: { sparse: { name: "ftrl" } } },
      'optimizer.sparse.name is "lazy_adam" in the checkpoint and "ftrl" now',
    ],
    [{ train: { batch_size: 40 } }, "train.batch_size is 20 in the checkpoint and 40 now"],
    [{ train: { seed: 1 } }, "train.seed is 128 in the checkpoint and 1 now"],
    [{ data: { shuffle_rows: 0 } }, "data.shuffle_rows is 100 in the checkpoint and 0 now"],
    [{ data: { label: "item" } }, 'data.label is ["label"] in the checkpoint and ["item"] now'],
    [{ embedding: { precision: "bf16" } }, 'precision is "f32" in the checkpoint and "bf16" now'],
    [
      { embedding: { eviction_threshold: 60 } },
      `embedding.eviction_threshold is "not by the data's time" in the checkpoint`,
    ],
  ];
  for (const [change, message] of changes) await expect(resume(config(data, change), out)).rejects.toThrow(message);
  expect(fingerprint(out)).toEqual(before);
});

test("files that train.steps left in their first epoch are named when new ones take over", async () => {
  const { file, data, out } = workspace();
  await fit(plainConfig(data, { train: { steps: 5 } }), out);
  const { said } = await resume(plainConfig(file("next.csv", clicks(40))), out);
  expect(said).toMatch(/Warning: train.steps ended the first epoch over clicks.csv.*never trained on/);
});

test("raised epochs name the files that they repeat", async () => {
  const { file, data, out } = workspace();
  await fit(plainConfig(data), out);
  await resume(plainConfig(file("next.csv", clicks(40))), out);
  const { said, rows } = await resume({ train: { epochs: 2 } }, out);
  expect(rows).toBe(40);
  expect(said).toContain("Repeating only the last pass, over next.csv, and not the 1 file before it");
});
