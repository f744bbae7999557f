// Fills a table and saves a base and a delta; or, given `from`, restores one.
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { openCheckpoint } from "../dist/checkpoint/locate.js";
import { restoreModel, savedModelOf } from "../dist/checkpoint/model-state.js";
import { RunFolder } from "../dist/checkpoint/run-folder.js";
import { resolveModel } from "../dist/config/models.js";
import { emptyBatch } from "../dist/data/loader/batch.js";
import { buildGraph } from "../dist/models/catalog.js";
import { Model } from "../dist/models/model.js";
import { resolveSpec } from "../dist/models/spec.js";
import { loadKernels } from "../dist/native/load.js";
import { LocalStorage } from "../dist/storage/local.js";
import { TrainStep } from "../dist/train/step.js";

const BATCH = 2 ** 15;
const { rows, width, out, from } = JSON.parse(process.argv[2]);
const kernels = loadKernels();
const options = { kernels, maxRows: BATCH, training: true, log: console.error };
const tableBytes = (folder) =>
  readdirSync(folder)
    .filter((name) => name.startsWith("table-"))
    .reduce((total, name) => total + statSync(join(folder, name)).size, 0);

async function measured(work) {
  const began = performance.now();
  const result = await work();
  return { result, seconds: (performance.now() - began) / 1000, peakBytes: 1024 * process.resourceUsage().maxRSS };
}

async function restore() {
  const checkpoint = await openCheckpoint(from, undefined, kernels);
  const saved = savedModelOf(checkpoint);
  const { seconds, peakBytes } = await measured(() =>
    restoreModel(checkpoint, resolveSpec(saved, saved.config), options),
  );
  return { seconds, peakBytes };
}

async function save() {
  const ids = [{ name: "id", table: "id", dim: width, pooling: "sum", encoding: "auto" }];
  const schema = {
    columns: ["label", "id"],
    labels: [{ name: "label", values: { kind: "binary" } }],
    numbers: [],
    ids,
    repeats: [],
  };
  const config = { model: { hidden: [], cross_layers: 0 }, checkpoint: { delta_every_steps: 1 } };
  const model = new Model(
    resolveSpec({ schema, graph: buildGraph(schema, resolveModel(config.model)) }, config),
    options,
  );
  const trainStep = new TrainStep(model, kernels);
  const offsets = Int32Array.from({ length: BATCH + 1 }, (_, row) => row);
  const batch = { ...emptyBatch(), labels: new Float32Array(BATCH), ids: new Int32Array(2 * BATCH), offsets };
  let step = 0;
  const touch = async (count, stride) => {
    for (let first = 0; first < count; first += BATCH) {
      batch.rows = Math.min(BATCH, count - first);
      for (let row = 0; row < batch.rows; row++) batch.ids[2 * row] = (first + row) * stride;
      await trainStep.run(batch, step++, 1);
    }
  };
  await touch(rows, 1);
  const residentBytes = process.memoryUsage.rss();
  const folder = new RunFolder(new LocalStorage(out), model, config, kernels);
  const { result: base, seconds, peakBytes } = await measured(() => folder.save("base", step, {}));
  await touch(Math.floor(rows / 100), 100);
  const delta = await folder.save("delta", step, {});
  return { base, seconds, peakBytes, residentBytes, baseBytes: tableBytes(base), deltaBytes: tableBytes(delta) };
}

console.log(JSON.stringify(await (from ? restore() : save())));
