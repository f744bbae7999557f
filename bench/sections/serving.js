// The network beside ONNX Runtime, HTTP beside calls in one process, and how soon a live run's deltas are served.
import { existsSync, mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { usableCpus } from "../../dist/base/machine.js";
import { Predictor } from "../../dist/serve/index.js";
import {
  CANDIDATES,
  CLIENTS,
  exportWorkload,
  httpClient,
  latencies,
  load,
  rankingRequests,
  startServer,
  trainWorkload,
} from "../serving-support.js";
import { alternate, execute, generatedRows, median, medianOf, run, thousands } from "../support.js";

const ONNXRUNTIME = "onnxruntime-node@1.31.1";
const WORKLOADS = { widedeep: 262_144, "dlrm-kaggle": 262_144, dcnv2: 65_536, "dlrm-mlperf": 65_536 };
const SIZES = [1, 100, 1000];
const LOAD_SECONDS = 2;

/** Installed on first use. Its install script would fetch GPU libraries. */
async function findOnnxruntime({ folder }) {
  const prefix = join(folder, "onnxruntime");
  if (existsSync(join(prefix, "node_modules/onnxruntime-node"))) return prefix;
  console.error(`Installing ${ONNXRUNTIME} into .bench/onnxruntime.`);
  mkdirSync(prefix, { recursive: true });
  const env = { ...process.env, ONNXRUNTIME_NODE_INSTALL: "skip" };
  await execute("npm", ["install", "--prefix", prefix, "--no-audit", "--no-fund", ONNXRUNTIME], { env });
  return prefix;
}

export async function* network(context, workload, model) {
  const [onnxruntime, threads] = [await findOnnxruntime(context), usableCpus()];
  const once = (settings) => () =>
    run(process.execPath, "network-once.js", { model, sizes: SIZES, threads, ...settings });
  // One thread may suit ONNX Runtime better for few rows, and it gets the better of the two.
  const runs = await alternate([once({}), once({ onnxruntime }), once({ onnxruntime, threads: 1 })]);
  for (const [at, rows] of SIZES.entries()) {
    if (!(Math.abs(runs[0][0][at].last - runs[1][0][at].last) < 1e-4))
      throw new Error(`the ${workload} networks differ`);
    const [ours, ...others] = runs.map((results) => 1e6 * median(results.map((result) => result[at].seconds)));
    const theirs = Math.min(...others);
    yield {
      measure: `${workload}, the network's speed over ONNX Runtime's at ${rows} ${rows === 1 ? "row" : "rows"}`,
      value: `${(theirs / ours).toFixed(2)}x (${ours.toFixed(0)} µs against ${theirs.toFixed(0)})`,
      target: "1x or more",
      met: ours <= theirs,
    };
  }
}

export async function* http(workload, model, data) {
  const [server, predictor] = await Promise.all([startServer(model), Predictor.open(model)]);
  try {
    for (const shared of [true, false]) {
      const requests = rankingRequests(data, shared);
      const ask = async (number) => (await predictor.predict(requests[number % requests.length])).version;
      const clients = [httpClient(server, requests), () => ({ ask })];
      for (const client of clients) await load(client, 0.5);
      const runs = await alternate(clients.map((client) => () => load(client, LOAD_SECONDS)));
      if (runs.flat().some(({ failed }) => failed > 0)) throw new Error("requests failed");
      const [overHttp, inProcess] = runs.map((results) => medianOf(results, "rate"));
      const share = `${Math.round((100 * overHttp) / inProcess)}% (${thousands(overHttp)} against ${thousands(inProcess)} rows a second)`;
      yield {
        measure: `${workload}, ${CLIENTS} clients, ${CANDIDATES} ${shared ? "candidates and a context" : "whole rows"} a request: HTTP's share of the rate in one process`,
        value: `${share}; ${latencies(medianOf(runs[0], "p50"), medianOf(runs[0], "p99"))}`,
        target: "50% or more",
        met: overHttp >= inProcess / 2,
      };
    }
  } finally {
    await Promise.all([server.stop(), predictor.close()]);
  }
}

/** From a checkpoint's manifest being written to the first answer that has it, while training takes every CPU. */
export async function* freshness(context, rows = 524_288, epochs = 10) {
  const out = join(context.folder, "followed");
  rmSync(out, { recursive: true, force: true });
  const requests = rankingRequests(await generatedRows(context, rows), true);
  const server = await startServer("--follow", out);
  const client = httpClient(server, requests)();
  const answers = [];
  let end = Number.POSITIVE_INFINITY;
  const asking = (async () => {
    for (; Date.now() < end; await sleep(20))
      answers.push({ step: Number(await client.ask(answers.length).catch(() => -1)), at: Date.now() });
  })();
  const saving = ["checkpoint.delta_every_secs=1", "checkpoint.every_secs=8", "checkpoint.max_to_keep=100"];
  try {
    await trainWorkload(context, "widedeep", rows, out, [...saving, `train.epochs=${epochs}`]);
  } finally {
    end = Date.now() + 3000;
    await asking;
    client.close();
    await server.stop();
  }
  for (const [kind, infix] of [
    ["delta", "delta"],
    ["base", "ckpt"],
  ]) {
    const delays = readdirSync(out)
      .filter((name) => name.startsWith(`model.${infix}-`))
      .map((name) => {
        const served = answers.find(({ step }) => step >= Number(/\d+$/.exec(name)))?.at ?? Number.POSITIVE_INFINITY;
        return (served - statSync(join(out, name, "manifest.json")).mtimeMs) / 1000;
      });
    const worst = Math.max(...delays);
    yield {
      measure: `widedeep in training, from publishing a ${kind} to serving it (${delays.length} of them)`,
      value: `median ${median(delays).toFixed(2)} s, worst ${worst.toFixed(2)} s`,
      ...(kind === "delta" && { target: "2 s or less", met: worst <= 2 }),
    };
  }
  rmSync(out, { recursive: true });
}

export async function* measure(context) {
  const model = join(context.folder, "served");
  for (const [workload, rows] of Object.entries(WORKLOADS)) {
    await exportWorkload(context, workload, rows, model);
    yield* network(context, workload, model);
    if (["widedeep", "dlrm-kaggle"].includes(workload))
      yield* http(workload, model, await generatedRows(context, rows));
  }
  rmSync(model, { recursive: true });
  yield* freshness(context);
}
