// The fixtures come from scripts/write-torch-fixtures.py.

import { readFileSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { emptyBatch } from "../../dist/data/loader/batch.js";
import { exportPieces, importPiece } from "../../dist/embedding/pieces.js";
import { Scorer } from "../../dist/inference/scorer.js";
import { buildGraph } from "../../dist/models/build-graph.js";
import { modelEntry, resolveModel } from "../../dist/models/catalog.js";
import { poolingSpecOf } from "../../dist/models/forward.js";
import { Model } from "../../dist/models/model.js";
import { resolveSpec } from "../../dist/models/spec.js";
import { rateFactor, resolveSchedule } from "../../dist/optim/schedule.js";
import { tasksOf, totalWidth } from "../../dist/tasks/tasks.js";
import { TrainStep } from "../../dist/train/step.js";
import { listFeature, numberFeature, schemaOf, sequenceFeature } from "../features/support.js";
import { backEnds, expectClose, range } from "../native/support.js";

const TOLERANCE = 1e-4;

const readFixture = (path) => JSON.parse(readFileSync(new URL(`../fixtures/${path}.json`, import.meta.url)));
const data = readFixture("torch/data");
const taskData = readFixture("torch-tasks/data");
const sequenceData = readFixture("torch-sequences/data");

/** The fixtures of the models count their binary labels. This puts them in the form that the fixtures of the tasks have. */
function withTasks({ labels, ...fixture }) {
  const tasks = range(labels).map((at) => ({ kind: "binary", name: `label${at}`, weight: 1 }));
  const columnsOf = (batch) =>
    Object.fromEntries(tasks.map(({ name }, at) => [name, batch.labels.map((row) => row[at])]));
  return { ...fixture, tasks, gaps: fixture.weighted ? ["label1"] : [], columns: data.batches.map(columnsOf) };
}

const CASES = [
  ...data.cases.map((name) => [name, withTasks(readFixture(`torch/${name}`))]),
  ...sequenceData.cases.map((name) => [name, withTasks(readFixture(`torch-sequences/${name}`))]),
  ...taskData.cases.map((name) => [
    name,
    { gaps: [], columns: taskData.columns, ...readFixture(`torch-tasks/${name}`) },
  ]),
];

/** A fixture's embedding numbers become ids that differ in either word. */
const idsOf = (numbers) => Int32Array.from(numbers.flatMap((number) => [number & 3, number >> 2]));
const numberOf = (ids, i) => ids[2 * i] + 4 * ids[2 * i + 1];

function batchesOf({ tasks, gaps, columns, label_weights, sequences = [] }) {
  return data.batches.map(({ dense, weights, labelled, ...batch }, step) => {
    const bags = [...batch.bags, ...sequenceData.lists[step].slice(0, sequences.length)];
    const byLabel = (cell) => Float32Array.from(dense.flatMap((_, row) => tasks.map(({ name }) => cell(name, row))));
    const offsets = [0];
    for (const bag of bags.flat()) offsets.push(offsets.at(-1) + bag.length);
    return {
      ...emptyBatch(),
      globalRows: dense.length,
      rows: dense.length,
      labels: byLabel((name, row) => (gaps.includes(name) && !labelled[row] ? Number.NaN : columns[step][name][row])),
      ...(label_weights && { labelWeights: byLabel((name, row) => columns[step][label_weights[name]]?.[row] ?? 1) }),
      weights: Float32Array.from(weights),
      dense: Float32Array.from(dense.flat()),
      ids: idsOf(bags.flat(2)),
      offsets: Int32Array.from(offsets),
    };
  });
}

/** The weights of a model with a member in each of these states. An embedding ends in all members' wide weights. */
function joinMembers(states, { graph, schema }) {
  if (states.length === 1) return states[0];
  const { wideWidth } = poolingSpecOf({ graph, schema });
  const layers = states.flatMap((state, member) =>
    Object.entries(state.layers).map(([name, values]) => [member > 0 ? `member_${member}.${name}` : name, values]),
  );
  const tables = Object.entries(states[0].tables).map(([name, first]) => {
    const { dim } = schema.features.find(({ table }) => table === name);
    const width = dim + wideWidth / states.length;
    const columns = (some, from, to) => some.flatMap(({ tables }) => tables[name].slice(from, to));
    const deep = graph.members.tables.includes(name) ? states : [states[0]];
    const starts = range(first.length / width).map((row) => row * width);
    return [name, starts.flatMap((at) => [...columns(deep, at, at + dim), ...columns(states, at + dim, at + width)])];
  });
  return { layers: Object.fromEntries(layers), tables: Object.fromEntries(tables) };
}

function makeModel(fixture, kernels, training, states = [fixture.before]) {
  const { config, tasks, gaps, label_weights, dims, weighted, sequences = [] } = fixture;
  const numbers = modelEntry(config.model.type).bucketsOnly ? [] : data.batches[0].dense[0];
  const schema = schemaOf(
    [
      ...data.features.map((feature) => listFeature(feature.name, { ...feature, dim: dims[feature.table] })),
      ...sequences.map((feature) => sequenceFeature(feature.name, { ...feature, dim: dims[feature.table] })),
      ...numbers.map((_, i) => numberFeature(`number${i}`)),
    ],
    {
      // The batches are made by hand, so it does not matter how the labels would be parsed.
      labels: tasks.map(({ name }) => ({
        name,
        values: { kind: "number" },
        optional: gaps.includes(name),
        weightColumn: label_weights?.[name],
      })),
      ...(weighted && { weight: "weight", meanWeight: 2 }),
    },
  );
  const settings = resolveModel({ ...config.model, members: states.length }, totalWidth(tasksOf(tasks)));
  const graph = buildGraph({ schema, tasks }, settings);
  const before = joinMembers(states, { graph, schema });
  const options = { kernels, maxRows: 64, training, log: expect.fail };
  const model = new Model(resolveSpec({ schema, tasks, graph }, config), options);
  onTestFinished(() => model.close());

  const { network, embeddings } = model;
  expect(network.parameters.map(({ name }) => name).sort()).toEqual(Object.keys(before.layers).sort());
  for (const { name } of network.parameters) network.writeParameter(name, Float32Array.from(before.layers[name]));
  for (const [name, table] of embeddings.tables) {
    const weights = Float32Array.from(before.tables[name]);
    const ids = idsOf(range(weights.length / table.group.store.width));
    importPiece(table, { kind: "rows", ids, weights }, { step: 0, time: 0 });
  }
  return model;
}

function weightsOf(table) {
  const rows = [];
  for (const { ids, weights } of exportPieces(table)) {
    const { width } = table.group.store;
    for (const i of range(ids.length / 2)) rows[numberOf(ids, i)] = [...weights.subarray(i * width, (i + 1) * width)];
  }
  return rows.flat();
}

async function expectState(model, batch, { logits, predictions, layers, tables }) {
  const { network, embeddings } = model;
  for (const { name } of network.parameters)
    expectClose(await network.readParameter(name), layers[name], TOLERANCE, name);
  for (const [name, table] of embeddings.tables) expectClose(weightsOf(table), tables[name], TOLERANCE, name);
  const outputs = await Scorer.of(model).score(batch);
  expectClose(logits ? outputs.scores : outputs.predictions, logits ?? predictions, TOLERANCE, "outputs");
}

async function takeSteps(model, batches, { config }) {
  const schedule = resolveSchedule(config.schedule);
  const trainStep = new TrainStep(model, config.train);
  const losses = [];
  for (const [step, batch] of batches.entries())
    losses.push((await trainStep.run(batch, step, rateFactor(schedule, step), batches[step + 1])).loss);
  return losses;
}

describe.each(CASES)("%s", (_, fixture) => {
  const batches = batchesOf(fixture);

  test.each(backEnds)("scores as PyTorch does: $name on $threads threads", async (kernels) => {
    await expectState(makeModel(fixture, kernels, false), batches[0], fixture.before);
  });

  test.each(backEnds)("takes PyTorch's ten steps: $name on $threads threads", async (kernels) => {
    const model = makeModel(fixture, kernels, true);
    expectClose(await takeSteps(model, batches, fixture), fixture.losses, TOLERANCE, "losses");
    await expectState(model, batches[0], fixture.after);
  });

  const { before, after, config } = fixture;
  if (config.model.type === "lr") return;
  const kernels = backEnds.at(-1);

  test("two members with the same weights report, and learn, as one model", async () => {
    const model = makeModel(fixture, kernels, true, [before, before]);
    expectClose(await takeSteps(model, batches, fixture), fixture.losses, TOLERANCE, "losses");
    await expectState(model, batches[0], { ...after, ...joinMembers([after, after], model.spec) });
  });

  // The norm that is clipped is that of all members.
  if (config.train?.clip_norm) return;
  test("a member takes PyTorch's steps beside one with other weights, and the logits are their mean", async () => {
    const model = makeModel(fixture, kernels, true, [after, before]);
    if (before.logits && !fixture.tasks.some((task) => task.after)) {
      const mean = before.logits.map((logit, at) => (logit + after.logits[at]) / 2);
      expectClose((await Scorer.of(model).score(batches[0])).scores, mean, TOLERANCE, "logits");
    }
    await takeSteps(model, batches, fixture);
    for (const [name, values] of Object.entries(after.layers))
      expectClose(await model.network.readParameter(`member_1.${name}`), values, TOLERANCE, name);
  });
});
