// Reads a file into batches on one thread. `asInTraining` also counts opening it, shuffles, and puts numbers in buckets.

import { openNewData, schemaInputs } from "../../dist/data/dataset.js";
import { lazySample } from "../../dist/data/infer/sample.js";
import { emptyBatch, START } from "../../dist/data/loader/batch.js";
import { Batcher } from "../../dist/data/loader/batcher.js";
import { Encoder } from "../../dist/features/encoder.js";
import { inferSchema } from "../../dist/features/infer.js";
import { loadKernels } from "../../dist/native/load.js";
import { timePass } from "../support/passes.js";

const SHUFFLED = { seed: 1, shuffleRows: 2 ** 17, shuffleBlocks: true, epochs: 1, dropRemainder: false, from: START };
const { path, asInTraining = false } = JSON.parse(process.argv[2]);
const kernels = loadKernels({ threads: 1 });

async function open() {
  const files = await openNewData([path], {}, console.error);
  const labels = [{ name: "label", values: { kind: "binary" } }];
  const inference = { file: files[0], labels, sample: lazySample(files, kernels) };
  const { schema } = await inferSchema({ ...inference, dim: 8, bucketsOnly: asInTraining });
  const order = asInTraining ? SHUFFLED : undefined;
  return { inputs: schemaInputs(files, schema, "train"), schema, badRows: "error", batchSize: 4096, order };
}

async function countRows(job) {
  const [batcher, batch] = [new Batcher(job, new Encoder(job.schema, kernels), kernels, console.error), emptyBatch()];
  let rows = 0;
  while (await batcher.next(batch)) rows += batch.rows;
  return rows;
}

// As for the baselines, a first pass compiles the code and caches the file.
const opened = await open();
await countRows(opened);
console.log(JSON.stringify(await timePass(async () => countRows(asInTraining ? await open() : opened))));
