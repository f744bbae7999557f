// The fixture comes from scripts/write-recommender-fixtures.py.
import { readFileSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { ALONE } from "../../dist/cluster/alone.js";
import { openNewData } from "../../dist/data/dataset.js";
import { EventWord } from "../../dist/data/history/event-store.js";
import { collectInteractions } from "../../dist/data/interactions/collect.js";
import { emptyBatch, START } from "../../dist/data/loader/batch.js";
import { exportPieces, importPiece } from "../../dist/embedding/pieces.js";
import { EntityEncoder } from "../../dist/features/towers/entity-encoder.js";
import { Model } from "../../dist/models/model.js";
import { resolveSpec } from "../../dist/models/spec.js";
import { RowBatches } from "../../dist/retrieval/row-batches.js";
import { Towers } from "../../dist/retrieval/towers.js";
import { WindowBatches, windowsOf } from "../../dist/retrieval/window-batches.js";
import { TrainStep } from "../../dist/train/step.js";
import { lines, RAW, saved } from "../data/support.js";
import { designOf } from "../history/support.js";
import { backEnds, expectClose, range } from "../native/support.js";

const TOLERANCE = 1e-4;
const { catalogue, cases } = JSON.parse(readFileSync(new URL("../fixtures/torch-recommenders.json", import.meta.url)));

const csvOf = (rows) => lines([Object.keys(rows[0]), ...rows.map(Object.values)].map((cells) => cells.join()));

/** A model of the log and the catalogue, with PyTorch's first weights. A whole number is its own id. */
async function makeModel({ config, log, before }, kernels) {
  const isDssm = config.model.type === "dssm";
  const features = { price: RAW, genre: { type: "id" }, ...(isDssm && { age: RAW }) };
  const [train, join] = [
    saved(csvOf(config.data.timestamp ? log : log.map(({ position, ...event }) => event))),
    [{ file: saved(csvOf(catalogue), "items.csv") }],
  ];
  const data = { train, join, user: "user", item: "item", weight: "weight", ...config.data };
  const design = await designOf({ ...config, data, features });
  const model = new Model(resolveSpec(design, config), { kernels, maxRows: 128, training: true, log: expect.fail });
  onTestFinished(() => model.close());
  model.replaceAssets(design.assets);
  const files = await openNewData([train], { data }, expect.fail);
  const collecting = { badRows: "error", kernels, assets: model.assets, keep: log.length, memoryBytes: 2 ** 20 };
  model.replaceAssets(await collectInteractions(files, design.schema, collecting));

  const { network, embeddings } = model;
  expect(network.parameters.map(({ name }) => name).sort()).toEqual(Object.keys(before.layers).sort());
  for (const { name } of network.parameters) network.writeParameter(name, before.layers[name]);
  for (const [name, table] of embeddings.tables) {
    const weights = Float32Array.from(before.tables[name]);
    const ids = Int32Array.from(range(weights.length / table.group.store.width).flatMap((id) => [id, 0]));
    importPiece(table, { kind: "rows", ids, weights }, { step: 0, time: 0 });
  }
  return model;
}

function weightsOf(table) {
  const [rows, { width }] = [[], table.group.store];
  for (const { ids, weights } of exportPieces(table))
    for (const i of range(ids.length / 2)) rows[ids[2 * i]] = [...weights.subarray(i * width, (i + 1) * width)];
  return rows.flat();
}

const queryEncoder = ({ spec, assets, kernels }, interactions) =>
  new EntityEncoder(spec.schema, "query", interactions, assets, kernels);

/** `[users, items]`, as serving computes them from each user's whole history. */
async function scoresOf(model, log) {
  const towers = Towers.of(model);
  const { interactions, dim } = towers;
  const users = Int32Array.from(range(interactions.users.size));
  const batch = emptyBatch();
  queryEncoder(model, interactions).encode(users, batch);
  const histories = {
    items: Int32Array.from(log, ({ item }) => interactions.items.numberOf(item, 0)),
    offsets: Int32Array.from(range(users.length + 1), (end) => log.filter(({ user }) => user < end).length),
  };
  const items = await towers.itemVectors();
  const queries = await towers.queryVectors(batch, histories, items);
  const dot = (user, item) => range(dim).reduce((sum, d) => sum + queries[user * dim + d] * items[item * dim + d], 0);
  return [...users].flatMap((user) => catalogue.map(({ item }) => dot(user, interactions.items.numberOf(item, 0))));
}

async function expectState(model, log, { layers, tables, scores }) {
  const { network, embeddings } = model;
  for (const { name } of network.parameters)
    expectClose(await network.readParameter(name), layers[name], TOLERANCE, name);
  for (const [name, table] of embeddings.tables) expectClose(weightsOf(table), tables[name], TOLERANCE, name);
  expectClose(await scoresOf(model, log), scores, TOLERANCE, "scores");
}

/** These two give all of the log in each batch. */
function orderedBatches(model, { config, log }) {
  const { interactions, historyLength } = Towers.of(model);
  const isSequential = config.model.type === "sasrec";
  return new WindowBatches({
    ...{ interactions, historyLength, isSequential, encoder: queryEncoder(model, interactions) },
    windows: windowsOf(interactions, isSequential ? historyLength : 1, new Uint8Array(interactions.users.size)),
    ...{ batchSize: log.length, seed: 1, epochs: 10, from: START, launch: ALONE },
  });
}

function unorderedBatches(model, { log }) {
  const { interactions, historyLength } = Towers.of(model);
  const batch = emptyBatch();
  queryEncoder(model, interactions).encode(
    Int32Array.from(log, ({ user }) => user),
    batch,
  );
  const wordsOf = ({ user, item }) => Array(6).fill(0).with(EventWord.user, user).with(EventWord.item, item);
  const [events, weights] = [Int32Array.from(log.flatMap(wordsOf)), Float32Array.from(log, ({ weight }) => weight)];
  const rows = { take: async () => ({ ...batch, events, weights, position: START }) };
  return new RowBatches(rows, {
    schema: model.spec.schema,
    interactions,
    historyLength,
    held: new Uint8Array(interactions.users.size),
  });
}

async function takeSteps(model, fixture) {
  const batches = (fixture.config.data.timestamp ? orderedBatches : unorderedBatches)(model, fixture);
  const [trainStep, losses] = [new TrainStep(model), []];
  for (const step of range(10)) losses.push((await trainStep.run(await batches.take(), step, 1)).loss);
  return losses;
}

describe.each(Object.entries(cases))("%s", (_, fixture) => {
  test.each(backEnds)("takes PyTorch's ten steps: $name on $threads threads", async (kernels) => {
    const model = await makeModel(fixture, kernels);
    await expectState(model, fixture.log, fixture.before);
    expectClose(await takeSteps(model, fixture), fixture.losses, TOLERANCE, "losses");
    await expectState(model, fixture.log, fixture.after);
  });
});
