// The four workloads beside PyTorch. recloom's time includes its reading; the baseline's is its steps alone.
import { loadKernels } from "../../dist/native/load.js";
import { ratio, stageShares } from "../support/figures.js";
import { racePytorch } from "../support/pytorch.js";
import { WORKLOAD_ROWS } from "../support/rows.js";

export async function* measure(context) {
  const configs = loadKernels().multipliesBf16 ? [{}, { train: { precision: "mixed" } }] : [{}];
  const ratios = [];
  for (const workload of Object.keys(WORKLOAD_ROWS)) {
    const race = await racePytorch(context, workload, configs, ["--limit"]);
    const [float32, mixed] = race.rates;
    ratios.push(race.ratio);
    yield [`${workload}, rows a second over PyTorch's`, race.text];
    yield [`${workload}, over gemm_limit`, ratio(float32, race.gemmLimit)];
    if (mixed) yield [`${workload} in mixed precision, over float32`, ratio(mixed, float32)];
    yield [`${workload}, where the time goes`, stageShares(race.medianRun)];
  }
  const mean = ratios.reduce((product, one) => product * one) ** (1 / ratios.length);
  yield ["The four workloads over PyTorch, geometric mean", `${mean.toFixed(2)}x`];
}
