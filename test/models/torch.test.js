// The fixtures come from scripts/write-torch-fixtures.py.

import { readFileSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { MODEL_TRAITS, resolveModel } from "../../dist/config/models.js";
import { emptyBatch } from "../../dist/data/loader/batch.js";
import { exportPieces, importPiece, PieceBuffers } from "../../dist/embedding/pieces.js";
import { buildGraph } from "../../dist/models/catalog.js";
import { Model } from "../../dist/models/model.js";
import { resolveSpec } from "../../dist/models/spec.js";
import { rateFactor, resolveSchedule } from "../../dist/optim/schedule.js";
import { TrainStep } from "../../dist/train/step.js";
import { listFeature, numberFeature, schemaOf } from "../features/support.js";
import { backEnds, expectClose, range } from "../kernels/support.js";

const TOLERANCE = 1e-4;

const readFixture = (name) => JSON.parse(readFileSync(new URL(`../fixtures/torch/${name}.json`, import.meta.url)));
const data = readFixture("data");

/** A fixture's row numbers become ids that differ in either word. */
const idsOf = (rows) => Int32Array.from(rows.flatMap((row) => [row & 3, row >> 2]));
const rowOf = (ids, i) => ids[2 * i] + 4 * ids[2 * i + 1];

function toBatch({ labels, dense, bags, weights, labelled }, { labels: labelCount, weighted }) {
  const labelsOf = (row, at) => (weighted && !labelled[at] ? [row[0], Number.NaN] : row.slice(0, labelCount));
  const offsets = [0];
  for (const bag of bags.flat()) offsets.push(offsets.at(-1) + bag.length);
  return {
    ...emptyBatch(),
    rows: labels.length,
    labels: Float32Array.from(labels.flatMap(labelsOf)),
    weights: Float32Array.from(weights),
    dense: Float32Array.from(dense.flat()),
    ids: idsOf(bags.flat(2)),
    offsets: Int32Array.from(offsets),
  };
}

function makeModel({ config, labels, dims, weighted, before }, kernels, training) {
  const numbers = MODEL_TRAITS[config.model.type].bucketsOnly ? [] : data.batches[0].dense[0];
  const schema = schemaOf(
    [
      ...data.features.map((feature) => listFeature(feature.name, { ...feature, dim: dims[feature.table] })),
      ...numbers.map((_, i) => numberFeature(`number${i}`)),
    ],
    {
      labels: range(labels).map((i) => ({ name: `label${i}`, optional: weighted, values: { kind: "binary" } })),
      ...(weighted && { weight: "weight", meanWeight: 2 }),
    },
  );
  const graph = buildGraph(schema, resolveModel(config.model, labels));
  const options = { kernels, maxRows: 64, training, log: expect.fail };
  const model = new Model(resolveSpec({ schema, graph }, config), options);
  onTestFinished(() => model.close());

  const { network, embeddings } = model;
  expect(network.parameters.map(({ name }) => name).sort()).toEqual(Object.keys(before.layers).sort());
  for (const { name, offset } of network.parameters) network.weights.set(before.layers[name], offset);
  for (const [name, table] of embeddings.tables) {
    const weights = Float32Array.from(before.tables[name]);
    const ids = idsOf(range(weights.length / table.group.store.width));
    importPiece(table, { kind: "rows", ids, weights }, { step: 0, time: 0 });
  }
  return model;
}

function weightsOf(table) {
  const rows = [];
  for (const { ids, weights } of exportPieces(table, false, () => new PieceBuffers())) {
    const { width } = table.group.store;
    for (const i of range(ids.length / 2)) rows[rowOf(ids, i)] = [...weights.subarray(i * width, (i + 1) * width)];
  }
  return rows.flat();
}

function expectState(model, batch, { logits, layers, tables }) {
  const { network, embeddings } = model;
  for (const { name, offset, length } of network.parameters) {
    expectClose(network.weights.subarray(offset, offset + length), layers[name], TOLERANCE, name);
  }
  for (const [name, table] of embeddings.tables) expectClose(weightsOf(table), tables[name], TOLERANCE, name);
  expectClose(model.score(batch), logits, TOLERANCE, "logits");
}

describe.each(data.cases)("%s", (name) => {
  const fixture = readFixture(name);
  const batches = data.batches.map((batch) => toBatch(batch, fixture));

  test.each(backEnds)("scores as PyTorch does: $name on $threads threads", (kernels) => {
    expectState(makeModel(fixture, kernels, false), batches[0], fixture.before);
  });

  test.each(backEnds)("takes PyTorch's ten steps: $name on $threads threads", async (kernels) => {
    const model = makeModel(fixture, kernels, true);
    const schedule = resolveSchedule(fixture.config.schedule);
    const trainStep = new TrainStep(model, kernels, fixture.config.train);
    const losses = [];
    for (const [step, batch] of batches.entries()) {
      losses.push(await trainStep.run(batch, step, rateFactor(schedule, step), batches[step + 1]));
    }
    expectClose(losses, fixture.losses, TOLERANCE, "losses");
    expectState(model, batches[0], fixture.after);
  });
});
