// The four workloads beside PyTorch: recloom with its reading, the baseline's steps alone.
import { loadKernels } from "../../dist/native/load.js";
import { race, WORKLOAD_ROWS } from "../racing.js";
import { profileOnce } from "../shares.js";
import { generatedRows, thousands, workloadPath } from "../support.js";

export async function* measure(context) {
  const configs = loadKernels().multipliesBf16 ? [{}, { train: { precision: "mixed" } }] : [{}];
  const ratios = [];
  for (const [workload, rows] of Object.entries(WORKLOAD_ROWS)) {
    const { ours, ratio, text, limit } = await race(context, workload, rows, configs, ["--limit"]);
    const [plain, mixed] = ours;
    ratios.push(ratio);
    yield {
      measure: `${workload}, rows a second over PyTorch's`,
      value: text,
      target: "1.2x or more",
      met: ratio >= 1.2,
    };
    yield {
      measure: `${workload}, as a share of gemm_limit`,
      value: `${Math.round((100 * plain) / limit)}% (of ${thousands(limit)})`,
      ...(workload !== "widedeep" && { target: "80% or more", met: plain >= 0.8 * limit }),
    };
    if (mixed)
      yield {
        measure: `${workload} in mixed precision, over float32`,
        value: `${(mixed / plain).toFixed(2)}x (${thousands(mixed)})`,
      };
    const { shares } = await profileOnce(context, {
      workload: workloadPath(context, workload),
      data: await generatedRows(context, rows),
      config: {},
    });
    yield { measure: `${workload}, where the time goes`, value: shares };
  }
  const mean = ratios.reduce((product, ratio) => product * ratio) ** (1 / ratios.length);
  yield {
    measure: "The four workloads over PyTorch, geometric mean",
    value: `${mean.toFixed(2)}x`,
    target: "1.4x or more",
    met: mean >= 1.4,
  };
}
