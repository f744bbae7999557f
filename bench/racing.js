// What the races against PyTorch and Vowpal Wabbit share.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { alternate, execute, generatedRows, medianOf, run, thousands, trainOnce, workloadPath } from "./support.js";

export const TURNS = 5;
/** Enough that neither side's start is most of a run. */
export const WORKLOAD_ROWS = { widedeep: 786_432, "dlrm-kaggle": 327_680, dcnv2: 327_680, "dlrm-mlperf": 81_920 };

export const recloom = (...args) => [
  process.execPath,
  fileURLToPath(new URL("../dist/cli/main.js", import.meta.url)),
  ...args,
];

export async function peer(context, workload, data, ...flags) {
  return [
    await context.torch(),
    join(context.shared, "peers/torch_peer.py"),
    workloadPath(context, workload),
    data,
    ...flags,
  ];
}

async function resultOf(context, [program, ...args]) {
  // PyTorch takes CXX for one program's name, and fails on "ccache c++".
  const env = { ...process.env, CXX: undefined, TORCHINDUCTOR_CACHE_DIR: join(context.folder, "compiled") };
  return JSON.parse((await execute(program, args, { env })).stdout);
}

/** The medians of recloom's rate under each of `configs`, and of the baseline's rate in its faster mode and `gemm_limit`. */
export async function race(context, workload, rows, configs, flags) {
  const data = await generatedRows(context, rows);
  const baselines = [[], ["--compile"]].map(
    (mode) => async () => resultOf(context, await peer(context, workload, data, ...flags, ...mode)),
  );
  const contenders = configs.map((config) => () => trainOnce(context, workload, data, config));
  const runs = await alternate([...baselines, ...contenders], TURNS);
  const [plain, compiled, ...ours] = runs.map((results) => medianOf(results, "samples_per_second"));
  const ratio = ours[0] / Math.max(plain, compiled);
  const text = `${ratio.toFixed(2)}x (${thousands(ours[0])} against ${thousands(plain)} plain, ${thousands(compiled)} compiled)`;
  return { ours, ratio, text, limit: medianOf(runs[0], "gemm_limit") };
}

/** The median seconds and peak memory of each command's whole process. Its `outputs` are removed after each run. */
export async function raceProcesses(python, commands, outputs) {
  const removeOutputs = () => {
    for (const path of outputs) rmSync(path, { recursive: true, force: true });
  };
  const runs = await alternate(
    commands.map((command) => () => run(python, "measured.py", command).finally(removeOutputs)),
    TURNS,
  );
  return runs.map((results) => ({ seconds: medianOf(results, "seconds"), bytes: medianOf(results, "peak_bytes") }));
}
