// Reading and encoding on one thread, and how a run scales with its rows.
import { appendFileSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { lazySample, openNewData, schemaInputs } from "../../dist/data/dataset.js";
import { emptyBatch, START } from "../../dist/data/loader/batch.js";
import { Batcher } from "../../dist/data/loader/batcher.js";
import { Encoder } from "../../dist/features/encoder.js";
import { inferSchema } from "../../dist/features/infer.js";
import { loadKernels } from "../../dist/native/load.js";
import { alternate, generatedRows, mebibytes, medianOf, peerOnce, thousands, trainOnce } from "../support.js";

const ROWS = 262_144;

async function readOnce(path) {
  const began = performance.now();
  const kernels = loadKernels({ threads: 1 });
  const files = await openNewData([path], {}, console.error);
  const inference = { file: files[0], config: {}, labels: ["label"], sample: lazySample(files, kernels) };
  const { schema } = await inferSchema({ ...inference, dim: 8, bucketsNumbers: true });
  const order = { seed: 1, shuffleRows: 2 ** 17, shuffleBlocks: true, epochs: 1, dropRemainder: false, from: START };
  const job = { inputs: schemaInputs(files, schema, "train"), schema, badRows: "error", batchSize: 4096, order };
  const [batcher, batch] = [new Batcher(job, new Encoder(job.schema, kernels), kernels, console.error), emptyBatch()];
  let rows = 0;
  while (await batcher.next(batch)) rows += batch.rows;
  return { rate: (1000 * rows) / (performance.now() - began) };
}

export async function* measure(context) {
  const data = await generatedRows(context, ROWS);
  const [ours, theirs] = await alternate([() => readOnce(data), () => peerOnce(context, "widedeep", data)]);
  const rate = medianOf(ours, "rate");
  const ratio = (rate * medianOf(theirs, "load_seconds")) / ROWS;
  yield {
    measure: "Reading, shuffling and encoding Criteo text, rows a second on a thread",
    value: `${thousands(rate)}, ${ratio.toFixed(1)}x the baseline's loading`,
    target: "500k, or 8x",
    met: rate >= 500_000 || ratio >= 8,
  };

  const tenfold = join(context.folder, "tenfold.tsv");
  rmSync(tenfold, { force: true });
  for (let copy = 0; copy < 10; copy++) appendFileSync(tenfold, readFileSync(data));
  const runs = await alternate([data, tenfold].map((path) => () => trainOnce(context, "widedeep", path)));
  rmSync(tenfold);
  const [[shortTime, shortPeak], [longTime, longPeak]] = runs.map((results) =>
    ["seconds", "peak_bytes"].map((key) => medianOf(results, key)),
  );
  const measure = "widedeep on ten times the rows over the same ids";
  yield {
    measure: `${measure}: time`,
    value: `${(longTime / shortTime).toFixed(1)}x`,
    target: "10x, within 10%, or less",
    met: longTime <= 11 * shortTime,
  };
  yield {
    measure: `${measure}: peak memory`,
    value: `${(longPeak / shortPeak).toFixed(2)}x (${mebibytes(longPeak)} against ${mebibytes(shortPeak)})`,
    target: "1x, within 5%",
    met: longPeak <= 1.05 * shortPeak,
  };
}
