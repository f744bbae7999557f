// Reads a file into batches in its own order. As in tf_reading.py, the second pass is timed.

import { lazySample, openNewData, schemaInputs } from "../dist/data/dataset.js";
import { emptyBatch } from "../dist/data/loader/batch.js";
import { Batcher } from "../dist/data/loader/batcher.js";
import { Encoder } from "../dist/features/encoder.js";
import { inferSchema } from "../dist/features/infer.js";
import { loadKernels } from "../dist/native/load.js";

const { path } = JSON.parse(process.argv[2]);
const kernels = loadKernels({ threads: 1 });
const files = await openNewData([path], {}, console.error);
const inference = { file: files[0], config: {}, labels: ["label"], sample: lazySample(files, kernels) };
const { schema } = await inferSchema({ ...inference, dim: 8, bucketsNumbers: false });

async function countRows() {
  const job = { inputs: schemaInputs(files, schema, "train"), schema, badRows: "error", batchSize: 4096 };
  const [batcher, batch] = [new Batcher(job, new Encoder(job.schema, kernels), kernels, console.error), emptyBatch()];
  let rows = 0;
  while (await batcher.next(batch)) rows += batch.rows;
  return rows;
}

await countRows();
const [began, cpu] = [performance.now(), process.cpuUsage()];
const rows = await countRows();
const { user, system } = process.cpuUsage(cpu);
console.log(
  JSON.stringify({ rows, rate: (1e3 * rows) / (performance.now() - began), cpu_rate: (1e6 * rows) / (user + system) }),
);
