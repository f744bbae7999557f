import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { emptyBatch } from "../../dist/data/loader/batch.js";
import { EmbeddingTable } from "../../dist/embedding/embedding-table.js";
import { exportPieces } from "../../dist/embedding/pieces.js";
import { buildGraph } from "../../dist/models/build-graph.js";
import { resolveModel } from "../../dist/models/catalog.js";
import { Model } from "../../dist/models/model.js";
import { resolveSpec } from "../../dist/models/spec.js";
import { randomWord } from "../../dist/native/hash.js";
import { availableKernels, loadKernels } from "../../dist/native/load.js";
import { TrainStep } from "../../dist/train/step.js";
import { idFeature, listFeature, schemaOf } from "../features/support.js";

/** The fastest back end, and the plain one. */
export const BACK_ENDS = [...new Set([availableKernels()[0], "typescript"])];
export const NOW = 1_700_000_000;
export const FAR_FUTURE = 4_000_000_000;

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "recloom-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export const filesIn = (folder) => readdirSync(folder).map((name) => join(folder, name));
export const bytesIn = (folder) => filesIn(folder).reduce((total, path) => total + statSync(path).size, 0);

/** Settings for the disk tier, in folders of its own. */
export function onDisk(memory_mb, folders = 1) {
  return { cache_mode: "ssd", memory_mb, ssd_data_path: Array.from({ length: folders }, scratchFolder) };
}

/** A table that closes with the test. `lines` collects what it logs. */
export function openTable(options) {
  const lines = [];
  const table = new EmbeddingTable({ log: (line) => lines.push(line), ...options });
  onTestFinished(() => table.close());
  return Object.assign(table, { lines });
}

/** Gives whole numbers below a limit. */
export function seededRandom(seed) {
  let counter = 0;
  return (limit) => randomWord(seed, counter++) % limit;
}

export const idsOf = (...ids) => BigInt64Array.from(ids, BigInt);

export function range(first, end, stride = 1n) {
  return new BigInt64Array(end - first).map((_, i) => BigInt(first + i) * stride);
}

/** One training step, with gradients that depend on the values. Returns the values before it. */
export function step(table, ids, time) {
  const values = table.lookup(ids, { time });
  table.applyGradients(values.map((value) => value + 0.5));
  return values;
}

/** Trains on the ids from `first` to `end`, in steps of `size`. */
export function fill(table, first, end, size) {
  for (let from = first; from < end; from += size) step(table, range(from, Math.min(end, from + size)));
}

export function sameBits(a, b) {
  const [one, other] = [a, b].map((array) => Buffer.from(array.buffer, array.byteOffset, array.byteLength));
  return one.equals(other);
}

export function thrownBy(action) {
  try {
    action();
  } catch (error) {
    return error;
  }
  throw new Error("nothing was thrown");
}

/** Tables of two widths, one that two features share, a list, and a column that feeds two features. */
const SCHEMA = schemaOf([
  idFeature("user", { dim: 8 }),
  idFeature("item", { dim: 5 }),
  listFeature("seen", { table: "item", dim: 5, pooling: "mean" }),
  idFeature("shop", { dim: 8 }),
  idFeature("user_again", { inputs: ["user"], table: "user", dim: 8 }),
]);

export const BATCH_ROWS = 64;

export function openModel(config, { kernels } = {}) {
  const settings = resolveModel({ type: "widedeep", hidden: [8], ...config.model });
  const tasks = SCHEMA.labels.map(({ name }) => ({ kind: "binary", name, weight: 1 }));
  const graph = buildGraph({ schema: SCHEMA, tasks }, settings);
  const lines = [];
  const model = new Model(resolveSpec({ schema: SCHEMA, tasks, graph }, config, scratchFolder()), {
    kernels: loadKernels({ name: kernels }),
    maxRows: BATCH_ROWS,
    training: true,
    log: (line) => lines.push(line),
  });
  onTestFinished(() => model.close());
  return Object.assign(model, { lines, step: new TrainStep(model, config.train) });
}

/** A batch for that model, from rows of `{ user, item, seen, shop, label, time }`. */
export function batchOf(rows) {
  const bags = ["user", "item", "seen", "shop", "user"].flatMap((name) => rows.map((row) => [row[name]].flat()));
  const offsets = new Int32Array(bags.length + 1);
  for (const [i, bag] of bags.entries()) offsets[i + 1] = offsets[i] + bag.length;
  return {
    ...emptyBatch(),
    rows: rows.length,
    labels: Float32Array.from(rows, (row) => row.label ?? 1),
    ids: new Int32Array(idsOf(...bags.flat()).buffer),
    offsets,
    times: Int32Array.from(rows, (row) => row.time ?? NOW),
  };
}

/** Batches ten seconds apart, in which small ids are the common ones. */
export function randomBatches(count, seed = 1) {
  const random = seededRandom(seed);
  const id = () => random(1 + random(1500)) - 3;
  const row = (time) => {
    const seen = Array.from({ length: random(4) }, id);
    return { user: id(), item: id(), seen, shop: id(), label: random(2), time };
  };
  return Array.from({ length: count }, (_, number) =>
    batchOf(Array.from({ length: BATCH_ROWS }, () => row(NOW + 10 * number + random(10)))),
  );
}

/** Returns each step's loss. */
export async function train(model, batches, firstStep = 0) {
  const losses = [];
  for (const [i, batch] of batches.entries())
    losses.push((await model.step.run(batch, firstStep + i, 1, batches[i + 1])).loss);
  return losses;
}

export function piecesOf(handle) {
  return [...exportPieces(handle)];
}

export const pieceIds = ({ ids }) => new BigInt64Array(ids.slice().buffer);

/** Everything that a model's tables hold, as sorted lines of text. */
export function stateOf(model) {
  const lines = [];
  for (const [name, handle] of model.embeddings.tables) {
    for (const piece of piecesOf(handle)) {
      const { kind, ids, ...columns } = piece;
      const count = ids.length / 2;
      const part = (values, i) => values?.subarray((i * values.length) / count, ((i + 1) * values.length) / count);
      for (const [i, id] of pieceIds(piece).entries())
        lines.push([name, id, kind, ...Object.values(columns).map((values) => part(values, i))].join(" "));
    }
  }
  return lines.sort();
}
