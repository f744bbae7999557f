// Runs in processes of their own, taking turns.
import { execFile } from "node:child_process";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const execute = promisify(execFile);
export const inCheckout = (path) => resolve(fileURLToPath(new URL("../..", import.meta.url)), path);
export const workloadPath = (name) => inCheckout(`bench/workloads/${name}.toml`);
export const commandLine = (checkout = ".") => join(inCheckout(checkout), "dist/cli/main.js");

/** Runs a command of this checkout, and gives its result. */
export async function recloom(...args) {
  return JSON.parse((await execute(process.execPath, [commandLine(), ...args, "--quiet", "--json"])).stdout);
}

/** Runs a script of bench/, which takes JSON and prints JSON. */
export async function runScript(script, settings, program = process.execPath) {
  const { stdout } = await execute(program, [inCheckout(`bench/${script}`), JSON.stringify(settings)]);
  return JSON.parse(stdout);
}

/** The result of `train`, with its process's `peak_bytes`. `config` goes over the workload's, if there is one. */
export function trainOnce({ folder }, workload, data, config = {}, checkout = ".") {
  const settings = { workload: workload && workloadPath(workload), data, config, out: join(folder, "run") };
  return runScript("once/train.js", { ...settings, checkout: inCheckout(checkout) });
}

/** Runs the contenders in turn, so that a machine's changing speed affects all alike. Gives each one's results. */
export async function alternate({ maxTurns }, contenders, turns = 3) {
  const results = contenders.map(() => []);
  for (let turn = 0; turn < Math.min(turns, maxTurns); turn++) {
    // Every other turn goes backwards, so that no contender always follows the same one.
    const order = turn % 2 === 0 ? [...contenders.keys()] : [...contenders.keys()].reverse();
    for (const number of order) results[number].push(await contenders[number]());
  }
  return results;
}

/** Takes a file out of the page cache, as if memory were too small for it. */
export async function uncache(path) {
  await execute("sync", ["--data", path]);
  await execute("dd", [`if=${path}`, "iflag=nocache", "count=0"]);
}
