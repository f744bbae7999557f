// Trains on a file, stops once the model is good enough, and scores new rows: node train-and-score.js
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { predict, synth, train } from "recloom";

const folder = await mkdtemp(join(tmpdir(), "recloom-example-"));
const [clicks, test, out] = ["clicks.csv", "test.csv", "run"].map((name) => join(folder, name));
await synth(clicks, { rows: 40_000, seed: 1 });
await synth(test, { rows: 4000, seed: 2 });

const config = {
  data: { train: clicks, eval: test, label: "click" },
  model: { type: "dcnv2", hidden: [32] },
  train: { epochs: 1, batch_size: 128, eval_every: 50 },
};
const result = await train(config, {
  out,
  signal: AbortSignal.timeout(600_000),
  hooks: {
    afterEval: ({ step, eval: { auc } }, run) => {
      console.log(`Step ${step}: AUC ${auc.toFixed(3)}`);
      if (auc > 0.72) run.stop();
    },
  },
});
console.log(`The report is ${result.report}`);

for await (const { probabilities, kept } of predict(out, test, { keep: ["user"] })) {
  console.log(`${kept.get("user")[0]} clicks with probability ${probabilities.get("click")[0].toFixed(3)}`);
  break;
}
