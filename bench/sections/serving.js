// The network beside ONNX Runtime, HTTP beside calls in one process, and how soon a live run's deltas are served.
import { existsSync, mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { doctor, Predictor } from "../../dist/index.js";
import { median, medianOf, ratio } from "../support/figures.js";
import { CRITEO_NUMBERS, criteoRows } from "../support/rows.js";
import { alternate, execute, runScript } from "../support/runs.js";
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
} from "../support/serving.js";

const numbered = (prefix, length) => Array.from({ length }, (_, at) => `${prefix}${at + 1}`);

const ONNXRUNTIME = "onnxruntime-node@1.31.1";
const WORKLOADS = { widedeep: 262_144, "dlrm-kaggle": 262_144, dcnv2: 65_536, "dlrm-mlperf": 65_536 };
/** The first 20 of Criteo's 39 fields. */
const CONTEXT = [...numbered("I", CRITEO_NUMBERS), ...numbered("C", 7)];
const BATCHES = [
  ...[1, 100, 1000].map((rows) => ({ rows })),
  ...[100, 1000].map((rows) => ({ rows, context: CONTEXT })),
];
const LOAD_SECONDS = 2;
const FOLLOWED_ROWS = 524_288;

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

async function* network(context, workload, model) {
  const [onnxruntime, threads] = [await findOnnxruntime(context), doctor().threads];
  const once = (settings) => () => runScript("once/network.js", { model, batches: BATCHES, threads, ...settings });
  // One thread may suit ONNX Runtime better for few rows, and it gets the better of the two.
  const runs = await alternate(context, [once({}), once({ onnxruntime }), once({ onnxruntime, threads: 1 })]);
  for (const [at, { rows, context: shared }] of BATCHES.entries()) {
    if (!(Math.abs(runs[0][0][at].last - runs[1][0][at].last) < 1e-4))
      throw new Error(`the ${workload} networks differ`);
    const [ours, ...others] = runs.map((results) => 1e6 * median(results.map((result) => result[at].seconds)));
    const theirs = Math.min(...others);
    yield [
      `${workload}, the network alone on a batch of ${rows}${shared ? " with a context of half the fields" : ""}: ONNX Runtime's time over ours`,
      ratio(theirs, ours, (time) => `${time.toFixed(0)} µs`),
    ];
  }
}

async function* http(context, workload, model, data) {
  const [server, predictor] = await Promise.all([startServer([model]), Predictor.open(model)]);
  try {
    for (const withContext of [true, false]) {
      const requests = rankingRequests(data, withContext);
      const ask = async (number) => (await predictor.predict(requests[number % requests.length])).version;
      const clients = [httpClient(server, requests), () => ({ ask })];
      for (const client of clients) await load(client, 0.5);
      const runs = await alternate(
        context,
        clients.map((client) => () => load(client, LOAD_SECONDS * context.scale)),
      );
      if (runs.flat().some(({ failed }) => failed > 0)) throw new Error("requests failed");
      const [overHttp, inProcess] = runs.map((results) => medianOf(results, "rate"));
      yield [
        `${workload}, ${CLIENTS} clients, ${CANDIDATES} ${withContext ? "candidates and a context" : "whole rows"} a request: rows a second by HTTP, over those in one process`,
        `${ratio(overHttp, inProcess)}; ${latencies(medianOf(runs[0], "p50"), medianOf(runs[0], "p99"))}`,
      ];
    }
  } finally {
    await Promise.all([server.stop(), predictor.close()]);
  }
}

/** From a checkpoint's manifest being written to the first answer that has it, while training takes every CPU. */
async function* freshness(context) {
  const out = join(context.folder, "followed");
  rmSync(out, { recursive: true, force: true });
  const requests = rankingRequests(await criteoRows(context, FOLLOWED_ROWS), true);
  const server = await startServer(["--follow", out]);
  const client = httpClient(server, requests)();
  const answers = [];
  let end = Number.POSITIVE_INFINITY;
  // A new base removes older deltas, so each checkpoint is noted while it is there.
  const published = new Map();
  const notePublished = () => {
    for (const name of existsSync(out) ? readdirSync(out) : []) {
      if (published.has(name) || !/^model\.(delta|ckpt)-\d+$/.test(name)) continue;
      published.set(name, statSync(join(out, name, "manifest.json")).mtimeMs);
    }
  };
  const asking = (async () => {
    for (; Date.now() < end; await sleep(20)) {
      answers.push({ step: Number(await client.ask(answers.length).catch(() => -1)), at: Date.now() });
      notePublished();
    }
  })();
  const saving = ["checkpoint.delta_every_secs=1", "checkpoint.every_secs=8"];
  try {
    await trainWorkload(context, "widedeep", FOLLOWED_ROWS, out, [...saving, "train.epochs=10"]);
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
    const delays = [...published]
      .filter(([name]) => name.startsWith(`model.${infix}-`))
      .map(([name, publishedAt]) => {
        const served = answers.find(({ step }) => step >= Number(/\d+$/.exec(name)))?.at ?? Number.POSITIVE_INFINITY;
        return (served - publishedAt) / 1000;
      });
    yield [
      `widedeep in training, from publishing a ${kind} to serving it (${delays.length} of them)`,
      `median ${median(delays)?.toFixed(2)} s, worst ${Math.max(...delays).toFixed(2)} s`,
    ];
  }
  rmSync(out, { recursive: true });
}

export async function* measure(context) {
  const model = join(context.folder, "served");
  for (const [workload, rows] of Object.entries(WORKLOADS)) {
    await exportWorkload(context, workload, rows, model);
    yield* network(context, workload, model);
    if (["widedeep", "dlrm-kaggle"].includes(workload))
      yield* http(context, workload, model, await criteoRows(context, rows));
  }
  rmSync(model, { recursive: true });
  yield* freshness(context);
}
