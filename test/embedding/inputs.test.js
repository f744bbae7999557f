// Pooling into whatever inputs a graph declares, against plain loops over the batch.
import { expect, onTestFinished, test } from "vitest";
import { ALONE } from "../../dist/cluster/alone.js";
import { Embeddings } from "../../dist/embedding/embeddings.js";
import { resolveTables } from "../../dist/embedding/settings.js";
import { loadKernels } from "../../dist/native/load.js";
import { resolveOptimizers } from "../../dist/optim/settings.js";
import { BACK_ENDS, filesIn, idsOf, onDisk, pieceIds, piecesOf, seededRandom } from "./support.js";

const ROWS = 20;
const WIDE_WIDTH = 3;
const FEATURES = [
  { name: "user", table: "user", dim: 4, pooling: "sum" },
  { name: "item", table: "item", dim: 2, pooling: "sum" },
  { name: "seen", table: "item", dim: 2, pooling: "mean" },
  { name: "shop", table: "shop", dim: 4, pooling: "sum" },
  { name: "unused", table: "unused", dim: 5, pooling: "sum" },
];
/** Out of the batch's order, with features in several inputs, and a wide input before any other. */
const INPUTS = [
  { features: ["shop", "seen"], part: "wide" },
  { features: ["seen", "shop", "user"], part: "embedding" },
  { features: [], part: "embedding" },
  { features: ["item", "user", "seen"], part: "embedding" },
  { features: ["seen", "user"], part: "wide" },
];

const random = seededRandom(7);
const BAGS = FEATURES.map(() =>
  Array.from({ length: ROWS }, () => Array.from({ length: random(4) }, () => random(12))),
);

function batchOf(bags) {
  const offsets = new Int32Array(bags.length + 1);
  for (const [i, bag] of bags.entries()) offsets[i + 1] = offsets[i] + bag.length;
  return { rows: ROWS, ids: new Int32Array(idsOf(...bags.flat()).buffer), offsets, times: new Int32Array(0) };
}
const BATCH = batchOf(BAGS.flat());

function open(kernels, embedding) {
  const embeddings = new Embeddings({
    features: FEATURES,
    inputs: INPUTS,
    wideWidth: WIDE_WIDTH,
    kernels: loadKernels({ name: kernels }),
    cluster: ALONE,
    tables: resolveTables(["user", "item", "shop", "unused"], embedding),
    optimizers: resolveOptimizers({ sparse: { name: "sgd", lr: 1 } }),
    seed: 1,
    log: () => {},
  });
  onTestFinished(() => embeddings.close());
  return embeddings;
}

const featureOf = (name) => FEATURES.find((feature) => feature.name === name);
const columnsOf = (name, part) => (part === "wide" ? WIDE_WIDTH : featureOf(name).dim);

function matrices(fill = () => 0) {
  return INPUTS.map(({ features, part }) => {
    const stride = features.reduce((total, name) => total + columnsOf(name, part), 0);
    return { values: new Float32Array(ROWS * stride).map(fill), stride };
  });
}

/** Every embedding, by "table id". */
function weightsOf(embeddings) {
  const weights = new Map();
  for (const [table, handle] of embeddings.tables) {
    const { width } = handle.group.store;
    for (const piece of piecesOf(handle)) {
      for (const [i, id] of pieceIds(piece).entries())
        weights.set(`${table} ${id}`, [...piece.weights.subarray(i * width, (i + 1) * width)]);
    }
  }
  return weights;
}

/** Visits every product of pooling: inputs[input][at] += scale * weights[key][column]. */
function forEachTerm(inputs, visit) {
  for (const [input, { features, part }] of INPUTS.entries()) {
    let start = 0;
    for (const name of features) {
      const { table, dim, pooling } = featureOf(name);
      for (const [row, bag] of BAGS[FEATURES.indexOf(featureOf(name))].entries()) {
        for (const id of bag) {
          for (let j = 0; j < columnsOf(name, part); j++) {
            const [at, column] = [row * inputs[input].stride + start + j, part === "wide" ? dim + j : j];
            visit(inputs[input].values, at, `${table} ${id}`, column, pooling === "mean" ? 1 / bag.length : 1);
          }
        }
      }
      start += columnsOf(name, part);
    }
  }
}

const near = (values) => [...values].map((value) => expect.closeTo(value, 5));

test.each(BACK_ENDS)("fills any inputs, and sums their gradients, on %s", (kernels) => {
  const embeddings = open(kernels);
  for (const step of [0, 1]) {
    const [inputs, expected] = [matrices(() => 9), matrices()];
    embeddings.fetch(BATCH, step, inputs);
    const weights = weightsOf(embeddings);
    forEachTerm(expected, (values, at, key, column, scale) => {
      values[at] += scale * weights.get(key)[column];
    });
    for (const [input, { values }] of inputs.entries()) expect([...values]).toEqual(near(expected[input].values));

    const gradients = matrices(() => (random(9) - 4) / 8);
    embeddings.sumGradients(gradients);
    embeddings.update({ step, factor: 1, scale: 1 });
    forEachTerm(gradients, (values, at, key, column, scale) => {
      weights.get(key)[column] -= scale * values[at];
    });
    for (const [key, updated] of weightsOf(embeddings)) expect(updated, key).toEqual(near(weights.get(key)));
  }
});

test("cleared tables are as new, on disk too", async () => {
  const disk = onDisk(1);
  const embeddings = open(undefined, disk);
  embeddings.fetch(BATCH, 0, matrices(), BATCH);
  const [initial, statistics] = [weightsOf(embeddings), embeddings.statistics()];
  const files = filesIn(disk.ssd_data_path[0]).length;
  embeddings.sumGradients(matrices(() => 1));
  embeddings.update({ step: 0, factor: 1, scale: 1 });
  await embeddings.clear();
  expect(weightsOf(embeddings).size).toBe(0);
  embeddings.fetch(BATCH, 0, matrices());
  expect([weightsOf(embeddings), embeddings.statistics()]).toEqual([initial, statistics]);
  expect(filesIn(disk.ssd_data_path[0])).toHaveLength(files);
});
