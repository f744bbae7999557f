// What the benchmarks share: child processes, generated rows, and alternating runs.
import { execFile } from "node:child_process";
import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const execute = promisify(execFile);

/** Runs a script of this folder, which takes JSON and prints JSON. */
export async function run(program, script, settings) {
  const path = fileURLToPath(new URL(script, import.meta.url));
  const { stdout } = await execute(program, [path, JSON.stringify(settings)]);
  return JSON.parse(stdout);
}

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Runs the contenders in turn, several times, and gives each one's results. */
export async function alternate(contenders, turns = 3) {
  const results = contenders.map(() => []);
  for (let turn = 0; turn < turns; turn++) {
    for (const [number, contender] of contenders.entries()) results[number].push(await contender());
  }
  return results;
}

export const medianOf = (results, key) => median(results.map((result) => result[key]));
export const thousands = (value) => `${(value / 1000).toFixed(value < 1e5 ? 1 : 0)}k`;
export const mebibytes = (bytes) => `${Math.round(bytes / 2 ** 20)} MiB`;

export async function generatedRows({ shared, folder }, rows) {
  const path = join(folder, `rows-${rows}.tsv`);
  if (!existsSync(path)) {
    await execute(process.execPath, [join(shared, "peers/make-rows.mjs"), String(rows), `${path}.tmp`]);
    renameSync(`${path}.tmp`, path);
  }
  return path;
}

export const workloadPath = ({ shared }, name) => join(shared, "workloads", `${name}.toml`);

/** The result of `train` in a process of its own, with its `peak_bytes`. */
export function trainOnce(context, workload, data, config = {}) {
  const settings = { workload: workloadPath(context, workload), data, config, out: join(context.folder, "run") };
  return run(process.execPath, "train-once.js", settings);
}

export async function peerOnce(context, workload, data) {
  const { stdout } = await execute(await context.torch(), [
    join(context.shared, "peers/torch_peer.py"),
    workloadPath(context, workload),
    data,
  ]);
  return JSON.parse(stdout);
}

/** Takes a file out of the page cache, as if memory were too small for it. */
export async function uncache(path) {
  await execute("sync", ["--data", path]);
  await execute("dd", [`if=${path}`, "iflag=nocache", "count=0"]);
}
