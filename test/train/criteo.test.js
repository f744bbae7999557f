import { expect, test } from "vitest";
import { recloom, scratch, sets, sharedPath } from "../support/run.js";

test.for(["widedeep", "dlrm-kaggle", "dcnv2"])(
  "%s reaches an AUC of 0.750 on real clicks",
  async (workload, context) => {
    const [train, held] = ["train", "test"].map((name) => sharedPath(context, `data/criteo/${name}.tsv`));
    const config = sharedPath(context, `workloads/${workload}.toml`);
    const out = scratch().file("run");
    const trained = await recloom([
      "train",
      train,
      "--eval",
      held,
      "-c",
      config,
      ...sets("train.batch_size=256"),
      "--out",
      out,
      "--json",
    ]);
    const result = JSON.parse(trained.stdout);
    expect(result).toMatchObject({ steps: 430, rows: 110_000, eval: { rows: 27_139 } });
    expect(result.eval.auc).toBeGreaterThanOrEqual(0.75);
    const { stdout } = await recloom(["predict", out, held]);
    expect(stdout.trimEnd().split("\n")).toHaveLength(27_140);
  },
);
