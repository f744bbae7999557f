// Training beside the PyTorch baseline.
import { join } from "node:path";
import { medianOf, thousands } from "./figures.js";
import { criteoRows, WORKLOAD_ROWS } from "./rows.js";
import { alternate, execute, inCheckout, trainOnce, workloadPath } from "./runs.js";

export const TURNS = 5;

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

/** Trains under each of `configs`, and the baseline under `flags`. `ratio` is the first one's, to the baseline's faster mode. */
export async function racePytorch(context, workload, configs, flags) {
  const data = await criteoRows(context, WORKLOAD_ROWS[workload]);
  const baselines = [[], ["--compile"]].map((mode) => () => pytorchOnce(context, workload, data, ...flags, ...mode));
  const contenders = configs.map((config) => () => trainOnce(context, workload, data, config));
  const runs = await alternate(context, [...baselines, ...contenders], TURNS);
  const [plain, compiled, ...rates] = runs.map((results) => medianOf(results, "samples_per_second"));
  const ratio = rates[0] / Math.max(plain, compiled);
  const text = `${ratio.toFixed(2)}x (${thousands(rates[0])} against ${thousands(plain)} plain, ${thousands(compiled)} compiled)`;
  const medianRun = runs[baselines.length].find((result) => result.samples_per_second === rates[0]);
  return { rates, ratio, text, medianRun, gemmLimit: medianOf(runs[0], "gemm_limit") };
}
