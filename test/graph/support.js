import { Network } from "../../dist/backend/cpu/network.js";
import { MODEL_TRAITS, resolveModel } from "../../dist/config/models.js";
import { buildGraph } from "../../dist/models/catalog.js";
import { resolveOptimizer } from "../../dist/optim/settings.js";
import { idFeature, numberFeature, schemaOf } from "../features/support.js";
import { range, seeded } from "../kernels/support.js";

export const inputsOf = (graph) => graph.filter((node) => node.op === "input");

/** A model's graph over `features` id features and, unless it is wide, three numbers. */
export function modelGraph(settings, { features = 3, numbers = 3, labels = 1 } = {}) {
  const model = resolveModel({ embedding_dim: 4, bottom: [5, 4], hidden: [7, 3], cross_rank: 0, ...settings }, labels);
  const named = (prefix, count) => range(count).map((i) => `${prefix}${i}`);
  const dense = named("number", MODEL_TRAITS[model.type].bucketsOnly ? 0 : numbers).map((name) => numberFeature(name));
  const ids = named("id", features).map((name) => idFeature(name, { dim: model.embedding_dim }));
  const schema = schemaOf([...ids, ...dense], { labels: named("label", labels) });
  return buildGraph(schema, model);
}

/** Each row has `labels`, and the values of each input by its name. */
export function randomRows(graph, count) {
  const random = seeded(count);
  return range(count).map(() => ({
    labels: range(graph.at(-1).width).map(() => random.below(2)),
    ...Object.fromEntries(inputsOf(graph).map(({ name, width }) => [name, [...random.floats(width)]])),
  }));
}

export function makeNetwork(graph, kernels, maxRows, optimizer = resolveOptimizer({}, "dense")) {
  const network = new Network(graph, kernels, { maxRows, optimizer: optimizer ?? undefined });
  network.initialize(1);
  return network;
}

export function setRows(network, rows) {
  for (const { name } of inputsOf(network.graph)) {
    const { values, stride } = network.input(name);
    for (const [i, row] of rows.entries()) values.set(row[name], i * stride);
  }
  network.lossWeights.fill(1 / (rows.length * network.graph.at(-1).width));
  network.labels.set(rows.flatMap((row) => row.labels));
}
