// What smaller numbers cost in AUC on real clicks. Each run is paired with a float32 run of the same seed.
import { join } from "node:path";
import { loadKernels } from "../../dist/native/load.js";
import { mean } from "../support/figures.js";
import { each, trainAndTest } from "../support/real-data.js";
import { recloom, workloadPath } from "../support/runs.js";

export const needsRealData = true;

const SEEDS = [1, 2, 3, 4, 5];

async function aucsOf(context, workload, seed) {
  const train = (...settings) => {
    const flags = each("--set", "train.batch_size=256", `train.seed=${seed}`, ...settings);
    return trainAndTest(context, "criteo", ["-c", workloadPath(workload), ...flags]);
  };
  const { auc, out, test } = await train();
  const exported = join(context.folder, "quantized");
  await recloom("export", "--model-dir", out, "--export-dir", exported, "--quantize", "int8", "--clear-export");
  return {
    float32: auc,
    "int8 embeddings in an export": (await recloom("eval", exported, test)).auc,
    "bf16 embeddings": (await train("embedding.precision=bf16")).auc,
    ...(loadKernels().multipliesBf16 && { "mixed precision": (await train("train.precision=mixed")).auc }),
  };
}

export async function* measure(context) {
  for (const workload of ["widedeep", "dlrm-kaggle", "dcnv2"]) {
    const runs = [];
    for (const seed of SEEDS.slice(0, context.maxTurns)) runs.push(await aucsOf(context, workload, seed));
    const [[, float32], ...others] = Object.keys(runs[0]).map((kind) => [kind, mean(runs.map((run) => run[kind]))]);
    yield [`${workload} on criteo, test AUC`, float32.toFixed(4)];
    for (const [kind, auc] of others) yield [`${workload}, AUC lost to ${kind}`, (float32 - auc).toFixed(5)];
  }
}
