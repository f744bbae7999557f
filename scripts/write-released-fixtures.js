// Writes test/fixtures/released with the code of version 0.1.0. It needs Linux:
//   git worktree add ../released f62c42a && (cd ../released && npm ci)
//   node scripts/write-released-fixtures.js ../released OUT
// The fixtures stand for runs that users have saved, so the committed ones are never written again.
import { cpSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { everyOp } from "../test/released/custom-model.js";
import { configKeys, flags } from "../test/released/interface.js";

const [checkout, folder] = process.argv.slice(2).map((path) => resolve(path));
const load = (path) => import(pathToFileURL(`${checkout}/${path}`));
const { evaluate, exportModel, predict, serve, train } = await load("dist/index.js");
const { program } = await load("dist/cli/program.js");
mkdirSync(folder);
process.chdir(folder);

/** A run records the absolute paths of its data. This one says nothing of the machine. */
const dataPath = (name) => `/proc/self/cwd/${name}`;

let state = 1;
function uniform() {
  state = (state * 48_271) % 2_147_483_647;
  return state / 2_147_483_647;
}
const skewed = (size) => Math.floor(size ** uniform());

function writeRows(name, rows, users) {
  const lines = Array.from({ length: rows }, () => {
    const [user, item, last] = [skewed(users), skewed(40), skewed(40)];
    const tags = Array.from({ length: Math.floor(4 * uniform()) }, () => `t${skewed(12)}`).join("|");
    const price = Math.round(100 + 900 * uniform()) / 10;
    const views = uniform() < 0.1 ? "" : skewed(2000) - 1;
    const logit = 1.5 * Math.sin(3 * item) + Math.cos(user) - price / 50 + Math.log1p(Number(views)) / 6;
    const click = Number(uniform() < 1 / (1 + Math.exp(-logit)));
    const buy = uniform() < 0.15 ? "" : Number(uniform() < 0.1 + 0.5 * click);
    return [click, buy, skewed(5) / 2, `u${user}`, `i${item}`, `i${last}`, tags, price, views];
  });
  writeFileSync(name, `click,buy,weight,user,item,last,tags,price,views\n${lines.join("\n")}\n`);
}
writeRows("train.csv", 1100, 150);
writeRows("next.csv", 200, 200);
writeRows("test.csv", 48, 300);

const ignored = (...names) => Object.fromEntries(names.map((name) => [name, { type: "ignore" }]));
const data = { train: dataPath("train.csv"), label: "click" };

/** `killAt` leaves the folder as a kill after that step would; `stopAt` stops the run by a hook. */
const RUNS = {
  killed: {
    killAt: 11,
    config: {
      data: { ...data, weight: "weight", negative_sample_rate: 0.25, shuffle_rows: 512 },
      features: {
        ...ignored("buy"),
        last: { table: "item" },
        user_again: { column: "user" },
        tags: { type: "ids", pooling: "mean" },
        price: { transform: "standardize", buckets: 5 },
        views: { transform: "log" },
      },
      model: { type: "dcnv2", embedding_dim: 4, bottom: [4], hidden: [12], cross_rank: 2, dropout: 0.2 },
      train: { epochs: 1, batch_size: 50, clip_norm: 0.5 },
      optimizer: { dense: { lr: 0.03 }, sparse: { lr: 0.2, initial_accumulator: 0.001 } },
      schedule: { warmup_steps: 3, decay_steps: 30 },
      embedding: {
        access_threshold: 3,
        eviction_steps: 7,
        evict_every_steps: 4,
        tables: { user: { cache_mode: "ssd", memory_mb: 0.0022 } },
      },
      checkpoint: { every_steps: 6, delta_every_steps: 2 },
    },
  },
  chosen: { config: { data, features: ignored("buy", "weight"), checkpoint: { max_to_keep: 1 } } },
  "multi-label": {
    stopAt: 8,
    config: {
      data: { ...data, eval: dataPath("test.csv"), label: ["click", "buy"], weight: "weight", group: "user" },
      features: { price: { buckets: [30, 50, 80] } },
      model: { type: "mmoe", embedding_dim: 4, experts: 2, expert_hidden: [6], hidden: [4], wide: true, dropout: 0.1 },
      train: { epochs: 1, batch_size: 64, eval_every: 8 },
      optimizer: { dense: { lr: 0.01 }, sparse: { name: "lazy_adam", lr: 0.01 }, wide: { name: "ftrl", l1: 0.001 } },
    },
  },
  custom: {
    model: everyOp,
    stopAt: 9,
    config: {
      data: { ...data, negative_sample_rate: 0.5 },
      features: ignored("buy", "weight"),
      model: { embedding_dim: 4, hidden: [8], dropout: 0.1 },
      train: { epochs: 1, batch_size: 64 },
      optimizer: { dense: { name: "momentum", lr: 0.1 }, sparse: { name: "sgd", lr: 0.5 } },
    },
  },
};
const EXPORTS = { int8: "multi-label", fp16: "custom" };

async function scoresOf(model) {
  const scores = {};
  for await (const { probabilities } of predict(model, "test.csv"))
    for (const [label, values] of probabilities) scores[label] = [...(scores[label] ?? []), ...values];
  return scores;
}

async function writeRun(name, { config, model, killAt, stopAt }) {
  const filter = (path) => !/^(ssd|.*lock.*)$/.test(basename(path));
  const afterStep = ({ step }, run) => {
    if (step === killAt) cpSync(name, "snapshot", { recursive: true, filter });
    if (step === killAt || step === stopAt) run.stop();
  };
  await train(config, { out: name, model, threads: 1, hooks: { afterStep } });
  if (killAt !== undefined) {
    rmSync(name, { recursive: true });
    renameSync("snapshot", name);
  }
  // These are large, and recloom never reads them.
  for (const path of ["report.html", "tensorboard"]) rmSync(`${name}/${path}`, { recursive: true, force: true });
}

/** A run that was cut short goes on with its own file, and a finished one with a new file. */
async function resumeRun(name, { killAt, stopAt }) {
  const file = (killAt ?? stopAt) === undefined ? "next.csv" : "train.csv";
  cpSync(name, "resumed", { recursive: true });
  const { steps, tables } = await train({ data: { train: file } }, { out: "resumed", resume: true, threads: 1 });
  const counts = tables.map(({ name, rows, waiting, evicted }) => ({ name, rows, waiting, evicted }));
  const scores = await scoresOf("resumed");
  rmSync("resumed", { recursive: true });
  return { file, steps, tables: counts, scores };
}

async function describe(model) {
  const server = await serve(model, { port: 0 });
  const metadata = await (await fetch(`${server.url}/v1/models/default/metadata`)).json();
  const metrics = await (await fetch(`${server.url}/metrics`)).text();
  const { step } = server.predictor.model;
  await server.close();
  const metricNames = [...metrics.matchAll(/^# TYPE (recloom\S+)/gm)].map(([, name]) => name);
  const evaluation = await evaluate(model, "test.csv");
  return { step, scores: await scoresOf(model), evaluation, metadata, metricNames };
}

const expected = { runs: {}, exports: {} };
for (const [name, run] of Object.entries(RUNS)) {
  await writeRun(name, run);
  expected.runs[name] = { ...(await describe(name)), resumed: await resumeRun(name, run) };
}
for (const [quantize, modelDir] of Object.entries(EXPORTS)) {
  const exportDir = `export-${quantize}`;
  await exportModel({ modelDir, exportDir, quantize, modelVersion: "1" });
  expected.exports[exportDir] = await describe(exportDir);
}
writeFileSync("expected.json", `${JSON.stringify(expected)}\n`);

const schema = JSON.parse(readFileSync(`${checkout}/config.schema.json`, "utf8"));
writeFileSync("flags.txt", `${flags(program).join("\n")}\n`);
writeFileSync("config-keys.txt", `${configKeys(schema).join("\n")}\n`);
writeFileSync(".gitattributes", "* -text\n");
