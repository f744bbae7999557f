// On the ranks of a launcher, or alone: trains a workload; or fills one table; or steps MLPerf's DCNv2. Rank 0 prints.
import { rmSync } from "node:fs";
import { together } from "../dist/cluster/join.js";
import { gatherValues } from "../dist/cluster/values.js";
import { resolveModel } from "../dist/config/models.js";
import { mergeConfigs } from "../dist/config/read.js";
import { emptyBatch } from "../dist/data/loader/batch.js";
import { readConfig, train } from "../dist/index.js";
import { buildGraph } from "../dist/models/catalog.js";
import { Model } from "../dist/models/model.js";
import { resolveSpec } from "../dist/models/spec.js";
import { loadKernels } from "../dist/native/load.js";
import { TrainStep } from "../dist/train/step.js";

const MLPERF = {
  bags: [3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1],
  numbers: 13,
  model: {
    embedding_dim: 128,
    bottom: [512, 256, 128],
    hidden: [1024, 1024, 512, 256],
    cross_layers: 3,
    cross_rank: 512,
  },
};

/** A model, and a function that trains it on `rows` rows a rank whose ids have never been seen. */
function modelOf(cluster, { bags, numbers = 0, model: settings }, rows) {
  const dim = settings.embedding_dim;
  const schema = {
    columns: [],
    labels: [{ name: "label", values: { kind: "binary" } }],
    numbers: Array.from({ length: numbers }, (_, at) => ({ name: `I${at}`, transform: { kind: "none" } })),
    ids: bags.map((_, at) => ({ name: `C${at}`, table: `C${at}`, dim, pooling: "sum", encoding: "auto" })),
    repeats: [],
  };
  const config = { model: { type: "dcnv2", ...settings } };
  const options = { kernels: loadKernels({ threads: 1 }), maxRows: rows, training: true, cluster };
  const graph = buildGraph(schema, resolveModel(config.model));
  const model = new Model(resolveSpec({ schema, graph }, config), { ...options, log: console.error });
  const trainStep = new TrainStep(model, options.kernels);
  const offsets = new Int32Array(bags.length * rows + 1);
  for (let bag = 0; bag < bags.length * rows; bag++) offsets[bag + 1] = offsets[bag] + bags[Math.floor(bag / rows)];
  const [labels, dense] = [new Float32Array(rows), new Float32Array(rows * numbers)];
  const batch = { ...emptyBatch(), rows, labels, dense, offsets, ids: new Int32Array(2 * offsets.at(-1)) };
  const step = (number) => {
    const first = (number * cluster.size + cluster.rank) * offsets.at(-1);
    for (let id = 0; id < offsets.at(-1); id++) batch.ids[2 * id] = first + id;
    return trainStep.run(batch, number, 1);
  };
  return { model, step };
}

const TASKS = {
  async train(cluster, { workload, data, out, threads }) {
    const sent = [];
    const config = mergeConfigs(await readConfig(workload), { data: { train: data } });
    const hooks = { afterStep: () => void sent.push(cluster.bytesSent) };
    const result = await train(config, { out, overwrite: true, threads, hooks });
    if (cluster.rank === 0) rmSync(out, { recursive: true });
    return { ...result, step_bytes: (sent.at(-1) - sent[0]) / (sent.length - 1) };
  },

  async table(cluster, { rows }) {
    const BATCH = 12_288;
    const shape = { bags: [1], model: { embedding_dim: 16, hidden: [], cross_layers: 0 } };
    const { step } = modelOf(cluster, shape, BATCH / cluster.size);
    await step(0);
    const before = process.memoryUsage.rss();
    for (let number = 1; number * BATCH < rows; number++) await step(number);
    return { most_bytes: Math.max(...(await gatherValues(cluster, process.memoryUsage.rss() - before))) };
  },

  async mlperf(cluster, { rows }) {
    const { model, step } = modelOf(cluster, MLPERF, rows);
    const before = cluster.bytesSent;
    await step(0);
    return { step_bytes: cluster.bytesSent - before, dense_bytes: model.network.gradient.byteLength };
  },
};

const { task, ...settings } = JSON.parse(process.argv[2]);
await together(async (cluster) => {
  const result = await TASKS[task](cluster, settings);
  if (cluster.rank === 0) console.log(JSON.stringify(result));
});
