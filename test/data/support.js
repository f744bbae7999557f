// Reads files into batches in this process, and turns batches into plain rows.
import { expect } from "vitest";
import { InputError } from "../../dist/base/errors.js";
import { openKnownData, openNewData, schemaInputs } from "../../dist/data/dataset.js";
import { readValues } from "../../dist/data/formats/registry.js";
import { trainingDataOf } from "../../dist/data/infer/training-data.js";
import { emptyBatch, START } from "../../dist/data/loader/batch.js";
import { Batcher } from "../../dist/data/loader/batcher.js";
import { Encoder } from "../../dist/features/encoder.js";
import { inferSchema } from "../../dist/features/infer.js";
import { denseCount, tableUses } from "../../dist/features/schema.js";
import { loadKernels } from "../../dist/native/load.js";
import { xxh64 } from "../../dist/native/xxh64.js";
import { fitLabels } from "../../dist/tasks/fit.js";
import { scratch } from "../support/run.js";

const kernels = loadKernels({ threads: 1 });

export const RAW = { type: "number", transform: "none" };
export const hashed = (text) => xxh64(Buffer.from(text));
export const range = (length, make = (index) => index) => Array.from({ length }, (_, index) => make(index));
export const lines = (rows, end = "\n") => rows.map((row) => row + end).join("");
export const saved = (content, name = "data.csv") => scratch().file(name, content);

/** Opens training data and infers its schema. `notices` gathers what is logged, then and later. */
export async function open(paths, config = {}) {
  const notices = [];
  const files = await openNewData([paths].flat(), config, (line) => notices.push(line));
  const [file] = files;
  const data = trainingDataOf(files, kernels);
  const { sample } = data;
  const { labels } = await fitLabels(config, data);
  const { data: roles, features } = config;
  const inference = await inferSchema({ file, sample, labels, roles, features, dim: 4, bucketsOnly: false });
  return { ...inference, warnings: await inference.warnings(), files, notices, use: "train" };
}

/** Opens data to be scored by a model of that schema. */
export async function openToScore(path, schema) {
  const notices = [];
  const files = await openKnownData([path], schema, undefined, (line) => notices.push(line));
  return { schema, files, notices, use: "predict" };
}

/** Maps of column to value; an id feature's value is a list. */
function rowsOf(batch, schema) {
  const ids = new BigUint64Array(batch.ids.buffer, 0, batch.ids.length >> 1);
  const dense = schema.features.filter(({ kind }) => kind === "number");
  const uses = tableUses(schema);
  return range(batch.rows, (row) =>
    Object.fromEntries([
      ...schema.labels.map(({ name }, at) => [name, batch.labels[row * schema.labels.length + at]]),
      ...dense.map(({ name }, at) => [name, batch.dense[row * denseCount(schema) + at]]),
      ...uses.map(({ name }, at) => {
        const bag = at * batch.rows + row;
        return [name, [...ids.subarray(batch.offsets[bag], batch.offsets[bag + 1])]];
      }),
      ...(schema.timestamp ? [[schema.timestamp, batch.times[row] >>> 0]] : []),
    ]),
  );
}

/** Every batch. With any key of `order` given, reading is as in training; else it is one pass in file order. */
export async function drain({ schema, files, notices, use }, { batchSize = 64, badRows = "error", ...order } = {}) {
  const defaults = { seed: 1, shuffleRows: 0, shuffleBlocks: true, epochs: 1, dropRemainder: false, from: START };
  const job = { schema, inputs: schemaInputs(files, schema, use), batchSize, badRows };
  if (Object.keys(order).length > 0) job.order = { ...defaults, ...order };
  const batcher = new Batcher(job, new Encoder(job.schema, kernels), kernels, (line) => notices.push(line));
  const batches = [];
  try {
    for (const batch = emptyBatch(); await batcher.next(batch); ) {
      batches.push({ rows: rowsOf(batch, schema), position: batch.position, notes: batch.notes });
    }
  } finally {
    await batcher.close();
  }
  return { batches, rows: batches.flatMap((batch) => batch.rows), skipped: batcher.skipped, notices };
}

export const read = async (paths, config, options) => drain(await open(paths, config), options);

/** The values of column `x`, in a file that holds the given cells beside a label. */
export async function readCells(cells, feature, data) {
  const config = { data, features: feature && { x: feature } };
  const { rows } = await read(saved(lines(["label\tx", ...cells.map((cell) => `1\t${cell}`)])), config);
  return rows.map((row) => row.x);
}

/** The message with which a promise, or a function, refuses its input. */
export async function refusal(attempt) {
  const outcome = await (async () => (typeof attempt === "function" ? attempt() : attempt))().then(
    () => "accepted",
    (error) => error,
  );
  expect(outcome).toBeInstanceOf(InputError);
  return outcome.message;
}

/** Every row, as an object of the values that its format holds. */
export async function valuesIn(file) {
  const rows = [];
  const onFault = (row) => expect.fail(row.describe().finding);
  for await (const run of readValues(file, { kernels, onFault, warn() {} })) {
    for (const values of range(run.rows, run.row))
      rows.push(Object.fromEntries(file.columns.map((name, at) => [name, values[at]])));
  }
  return rows;
}
