// Training beside the PyTorch baseline.
import { join } from "node:path";
import { medianOf, thousands } from "./figures.js";
import { criteoRows, WORKLOAD_ROWS } from "./rows.js";
import { alternate, execute, inCheckout, trainOnce, workloadPath } from "./runs.js";

export const TURNS = 5;
/** The likeliest to be fastest is first, so that it runs right beside recloom. */
const MODES = { "with --keep-heap": ["--keep-heap"], plain: [], "with --compile": ["--compile"] };
/** The baseline times its steps alone, so these are enough at any size. Its table is then smaller, which favours it. */
const BASELINE_ROWS = { widedeep: 196_608, "dlrm-kaggle": 81_920, dcnv2: 81_920, "dlrm-mlperf": 49_152 };

export async function pytorchCommand(context, workload, data, ...flags) {
  return [await context.torch(), inCheckout("bench/peers/torch_peer.py"), workloadPath(workload), data, ...flags];
}

/** Runs a script in PyTorch, and gives the JSON that it prints. */
export async function runPeer(context, [program, ...args]) {
  // PyTorch takes CXX for one program's name, and fails on "ccache c++".
  const env = { ...process.env, CXX: undefined, TORCHINDUCTOR_CACHE_DIR: join(context.folder, "compiled") };
  return JSON.parse((await execute(program, args, { env })).stdout);
}

export async function pytorchOnce(context, workload, data, ...flags) {
  return runPeer(context, await pytorchCommand(context, workload, data, ...flags));
}

/**
 * Trains under each of `configs`, and the baseline under `flags`. `ratio` is the first one's, to the baseline's fastest mode.
 * Every mode runs in every turn: a single run is too noisy to tell which is fastest.
 */
export async function racePytorch(context, workload, configs, flags) {
  const data = await criteoRows(context, WORKLOAD_ROWS[workload]);
  const baselineData = await criteoRows({ ...context, scale: 1 }, BASELINE_ROWS[workload]);
  const ours = configs.map((config) => () => trainOnce(context, workload, data, config));
  const theirs = Object.values(MODES).map(
    (mode) => () => pytorchOnce(context, workload, baselineData, ...flags, ...mode),
  );
  const runs = await alternate(context, [...ours, ...theirs], TURNS);
  const rates = runs.map((results) => medianOf(results, "samples_per_second"));
  const modes = Object.keys(MODES)
    .map((name, at) => ({ name, rate: rates[ours.length + at] }))
    .sort((a, b) => b.rate - a.rate);
  const ratio = rates[0] / modes[0].rate;
  const against = modes.map(({ name, rate }) => `${thousands(rate)} ${name}`).join(", ");
  return {
    rates: rates.slice(0, ours.length),
    ratio,
    text: `${ratio.toFixed(2)}x (${thousands(rates[0])} against ${against})`,
    medianRun: runs[0].find((result) => result.samples_per_second === rates[0]),
    gemmLimit: medianOf(runs.slice(ours.length).flat(), "gemm_limit"),
  };
}
