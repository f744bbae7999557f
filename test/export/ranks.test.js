import { readdirSync } from "node:fs";
import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { clicks, plainConfig } from "../checkpoint/clicks.js";
import { onRanks } from "../cluster/support.js";
import { CLI, scratch } from "../support/run.js";
import { CHURN, expectedEmbeddings, idsOf, openStore } from "./support.js";

test("ranks export once: after training by themselves, and from a chain of their shards", {
  tags: ["slow"],
}, async (context) => {
  const { file } = scratch();
  const more = {
    embedding: { tables: { item: { replicate: true } } },
    checkpoint: { every_steps: 10, delta_every_steps: 2 },
    train: { steps: 20 },
    export: { dir: file("final") },
  };
  const config = file("config.toml", stringify(plainConfig(file("clicks.csv", clicks(1200)), CHURN, more)));
  const run = file("run");
  for (const [ranks, ...args] of [
    [3, "train", "-c", config, "--out", run, "--threads", "1"],
    [2, "export", "--model_dir", run, "--export_dir", file("delta"), "--checkpoint", "18"],
  ]) {
    const { code, stdout, stderr } = await onRanks(context, ranks, [CLI, ...args]);
    expect([code, stdout.match(/Exported/g)], stderr).toEqual([0, ["Exported"]]);
  }
  const ids = await idsOf(run, [10, 18, 20]);
  for (const [name, step] of Object.entries({ final: 20, delta: 18 })) {
    expect(readdirSync(file(name))).toHaveLength(1);
    const { store, embeddingsOf } = await openStore(file(name));
    expect(await embeddingsOf(ids).finally(() => store.close())).toEqual(await expectedEmbeddings(run, step, ids));
  }
});
