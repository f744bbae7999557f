// Several ranks, each with the embeddings that it owns on its device.
import { expect, test } from "vitest";
import { mergeConfigs } from "../../dist/config/read.js";
import { config, plainConfig } from "../checkpoint/clicks.js";
import { stateOf, workspace } from "../checkpoint/support.js";
import { callsOn } from "../cluster/support.js";
import { workspace as logWorkspace, walks } from "../retrieval/logs.js";
import { expectSameState, fit, ON_GPU, STEADY } from "./support.js";

const onGpus = (parts, options) => ["train", mergeConfigs(...parts, ON_GPU), options];

test("two ranks train the model that one does on the CPU", async (context) => {
  const { data, file } = workspace(210, { users: 100 });
  const events = logWorkspace(walks(), { train: { steps: 6, holdout: 0.2 } });
  const configs = {
    normalized: [
      plainConfig(data, STEADY, {
        data: { eval: data },
        features: { by_item: { type: "rate", columns: ["item"] } },
        model: { batch_norm: true, dropout: 0.1, wide: true },
        embedding: { tables: { item: { replicate: true } } },
        train: { clip_norm: 0.1, loss_scale: 64 },
      }),
    ],
    "a sequence, and fewer rows than ranks": [
      plainConfig(data, STEADY, {
        features: { tags: { type: "sequence", max_length: 3, candidate: "item" } },
        model: { type: "din" },
        train: { batch_size: 1, steps: 6 },
      }),
    ],
    recommender: [events.config, STEADY, { model: { type: "dssm", hidden: [8], batch_norm: true } }],
  };
  const calls = Object.entries(configs).map(([name, parts]) => [name, onGpus(parts, { out: file(name) })]);
  const [results] = await callsOn(context, 2, Object.fromEntries(calls));
  for (const [name, parts] of Object.entries(configs)) {
    const alone = await fit(file(`${name} alone`), parts);
    expect(results[name], name).toMatchObject({ device: "gpu", ranks: 2 });
    await expectSameState(file(name), alone.out);
    for (const key of ["logloss", "ndcg_at_10"])
      expect(results[name].eval?.[key] ?? 0, `${name} ${key}`).toBeCloseTo(alone.eval?.[key] ?? 0, 4);
  }
});

test("on two ranks, neither the device's budget nor a stop changes a bit", async (context) => {
  const { data, file } = workspace(500, { users: 1000 });
  const base = config(data, { data: { eval: data }, train: { eval_steps: 2 }, embedding: { access_threshold: 1 } });
  const small = { embedding: { device_mb: 0.002 } };
  const [results] = await callsOn(context, 2, {
    whole: onGpus([base, { embedding: { memory_mb: 100 } }], { out: file("whole") }),
    stopped: onGpus([base, small], { out: file("small"), stopAt: 14 }),
    resumed: onGpus([base, small], { out: file("small"), resume: true }),
    "no room": onGpus([base, { embedding: { device_mb: 1e-5 }, train: { steps: 1 } }], { out: file("no room") }),
  });
  expect([results.stopped.steps, results.resumed.steps]).toEqual([14, 25]);
  expect([await stateOf(file("small")), results.resumed.eval]).toEqual([
    await stateOf(file("whole")),
    results.whole.eval,
  ]);
  expect(results["no room"].said).toMatch(/embedding.device_mb = 0.00001 holds 0 embeddings/);
});
