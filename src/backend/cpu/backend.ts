import type { Backend } from "../backend.js";
import type { CpuKernels } from "./compile.js";
import { CpuExecutable } from "./executable.js";

/** Runs graphs in host memory: on the native kernels where there are any, and otherwise on the ops' references. */
export function cpuBackend(kernels: CpuKernels): Backend {
  return { compile: (graph, options) => new CpuExecutable(graph, kernels, options) };
}
