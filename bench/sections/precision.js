// What bf16 rows cost in AUC on real clicks, in pairs of runs with the same seed.
import { join } from "node:path";
import { trainOnce } from "../support.js";

const SEEDS = [1, 2, 3, 4, 5];

export async function* measure(context) {
  const [data, held] = ["train.tsv", "test.tsv"].map((name) => join(context.shared, "data/criteo", name));
  for (const workload of ["widedeep", "dlrm-kaggle", "dcnv2"]) {
    const auc = { f32: 0, bf16: 0 };
    for (const seed of SEEDS) {
      for (const precision of Object.keys(auc)) {
        const config = { data: { eval: held }, train: { batch_size: 256, seed }, embedding: { precision } };
        auc[precision] += (await trainOnce(context, workload, data, config)).eval.auc / SEEDS.length;
      }
    }
    const measure = `${workload} on the Criteo sample`;
    yield {
      measure: `${measure}: test AUC, mean of five seeds`,
      value: auc.f32.toFixed(4),
      target: "0.750 or more",
      met: auc.f32 >= 0.75,
    };
    const cost = auc.f32 - auc.bf16;
    yield {
      measure: `${measure}: AUC lost to bf16`,
      value: cost.toFixed(5),
      target: "0.001 or less",
      met: cost <= 0.001,
    };
  }
}
