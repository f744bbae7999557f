// One training in a process of its own. With `profile`, the result holds the seconds in each kernel too.
import { rmSync } from "node:fs";
import { mergeConfigs } from "../dist/config/read.js";
import { readConfig, train } from "../dist/index.js";
import { loadKernels } from "../dist/native/load.js";

/** Training shares this back end. The times stop at the last step, so that saving is left out. */
function timeKernels() {
  const [kernels, running, seconds] = [loadKernels(), {}, {}];
  for (const [name, kernel] of Object.entries(kernels).filter(([, value]) => typeof value === "function")) {
    kernels[name] = (args) => {
      const began = performance.now();
      const result = kernel(args);
      running[name] = (running[name] ?? 0) + (performance.now() - began) / 1000;
      return result;
    };
  }
  return { seconds, hooks: { afterStep: () => void Object.assign(seconds, running) } };
}

const { workload, data, config, out, profile = false } = JSON.parse(process.argv[2]);
const { seconds, hooks } = profile ? timeKernels() : {};
const settings = mergeConfigs(workload ? await readConfig(workload) : {}, { data: { train: data } }, config);
const result = await train(settings, { out, overwrite: true, profile, hooks });
console.log(JSON.stringify({ ...result, kernel_seconds: seconds, peak_bytes: 1024 * process.resourceUsage().maxRSS }));
rmSync(out, { recursive: true });
