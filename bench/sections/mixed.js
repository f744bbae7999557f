// What mixed precision costs in AUC on real clicks, in pairs of runs with the same seed.
import { join } from "node:path";
import { loadKernels } from "../../dist/native/load.js";
import { trainOnce } from "../support.js";

const SEEDS = [1, 2, 3];

export async function* measure(context) {
  if (!loadKernels().multipliesBf16)
    return yield { measure: "Mixed precision", value: "not measured: it needs AVX512-BF16" };
  const [data, held] = ["train.tsv", "test.tsv"].map((name) => join(context.shared, "data/criteo", name));
  for (const workload of ["widedeep", "dlrm-kaggle", "dcnv2"]) {
    const auc = { f32: 0, mixed: 0 };
    for (const seed of SEEDS) {
      for (const precision of Object.keys(auc)) {
        const config = { data: { eval: held }, train: { batch_size: 256, seed, precision } };
        auc[precision] += (await trainOnce(context, workload, data, config)).eval.auc / SEEDS.length;
      }
    }
    yield {
      measure: `${workload} on the Criteo sample: test AUC in mixed precision, mean of three seeds`,
      value: `${auc.mixed.toFixed(4)} (float32: ${auc.f32.toFixed(4)})`,
      target: "within 0.001 of float32",
      met: auc.f32 - auc.mixed <= 0.001,
    };
  }
}
