import { cpuBackend } from "../../dist/backend/cpu/backend.js";
import { graphInputs } from "../../dist/graph/graph.js";
import { constantValues } from "../../dist/graph/ops/leaves/constant.js";
import { binaryCrossEntropy } from "../../dist/graph/ops/losses/binary-cross-entropy.js";
import { sizeOf } from "../../dist/graph/tensor.js";
import { buildGraph } from "../../dist/models/build-graph.js";
import { modelEntry, resolveModel } from "../../dist/models/catalog.js";
import { resolveOptimizer } from "../../dist/optim/settings.js";
import { idFeature, numberFeature, schemaOf } from "../features/support.js";
import { range, seeded } from "../native/support.js";

/** The sources of an input that receives a gradient, and of one that does not. */
export const EMBEDDINGS = { kind: "embeddings", features: ["id"], part: "embedding" };
export const DENSE = { kind: "dense" };

/** A model's graph over `features` id features and, if it takes any, `numbers` numbers. */
export function modelGraph(settings, { features = 3, numbers = 3, labels = 1 } = {}) {
  const model = resolveModel({ embedding_dim: 4, bottom: [5, 4], hidden: [7, 3], cross_rank: 0, ...settings }, labels);
  const named = (prefix, count) => range(count).map((i) => `${prefix}${i}`);
  const dense = named("number", modelEntry(model.type).bucketsOnly ? 0 : numbers).map((name) => numberFeature(name));
  const ids = named("id", features).map((name) => idFeature(name, { dim: model.embedding_dim }));
  const schema = schemaOf([...ids, ...dense], { labels: named("label", labels) });
  const tasks = schema.labels.map(({ name }) => ({ kind: "binary", name, weight: 1 }));
  return buildGraph({ schema, tasks }, model);
}

/** Ends a graph with the binary cross-entropy of `logits`, which are its output `scores`. */
export function withBinaryLoss(builder, logits) {
  const labels = builder.input("labels", logits.width, { kind: "labels" });
  const weights = builder.input("weights", logits.width, { kind: "lossWeights" });
  const loss = builder.apply(binaryCrossEntropy, [logits, labels, weights], {});
  return builder.build({ outputs: { scores: logits }, losses: { loss } });
}

/** Each example has the values of every input, by name. The loss weights make the loss a mean. */
export function randomExamples(graph, count) {
  const [random, inputs] = [seeded(count), graphInputs(graph)];
  const draw = ({ width, source: { kind } }) => {
    if (kind === "labels") return range(width).map(() => random.below(2));
    return kind === "lossWeights" ? Array(width).fill(1 / (count * width)) : [...random.floats(width)];
  };
  return range(count).map(() => Object.fromEntries(inputs.map((input) => [input.name, draw(input)])));
}

/**
 * Gives a function from an example to the values of all nodes, which are valid until its next call. It runs the ops'
 * references in float64, with no back end, under the parameters as they are at each call.
 */
export function interpreter(nodes, parameters) {
  const values = nodes.map(({ shape }) => new Float64Array(sizeOf(shape)));
  const steps = nodes.map(({ op, name, inputs, attributes }, number) => {
    const out = values[number];
    if (op.name === "constant") return () => out.set(constantValues(attributes));
    if (op.name === "parameter") return () => out.set(parameters[name]);
    if (op.name === "input") return (example) => out.set(example[name]);
    const sources = inputs.map((input) => values[input]);
    const context = { attributes, shapes: inputs.map((input) => nodes[input].shape), training: true };
    return () => op.reference(out.fill(0), sources, context);
  });
  return (example) => {
    for (const step of steps) step(example);
    return values;
  };
}

export function compile(graph, kernels, maxRows, training = {}) {
  const defaults = { optimizer: resolveOptimizer({}, "dense"), seed: 1 };
  return cpuBackend(kernels).compile(graph, { maxRows, training: { ...defaults, ...training } });
}

export function writeExamples(network, examples) {
  for (const { name } of network.inputs) {
    network.writeInputs([name], examples.length, ([{ values, stride }]) => {
      for (const [row, example] of examples.entries()) values.set(example[name], row * stride);
    });
  }
}

export function outputOf(network, examples, name = "scores") {
  writeExamples(network, examples);
  return network.forward(examples.length, [name], ([values]) => values.slice());
}

export async function parametersOf(network, slot) {
  const names = network.parameters.map(({ name }) => name);
  const values = await Promise.all(names.map((name) => network.readParameter(name, slot)));
  return Object.fromEntries(names.map((name, index) => [name, [...values[index]]]));
}

/** Runs a backward pass. Gives the loss, and the gradients of the parameters and the embedding inputs by name. */
export async function backwardOf(network, examples, { step = 0, firstRow = 0 } = {}) {
  const rows = examples.length;
  writeExamples(network, examples);
  const loss = await network.backward({ rows, step, firstRow });
  const gradients = {};
  await network.editGradient(({ byParameter }) => {
    for (const [index, { name }] of network.parameters.entries()) gradients[name] = [...byParameter[index]];
  });
  for (const { name, width } of network.inputs.filter(({ source }) => source.kind === "embeddings")) {
    gradients[name] = await network.readInputGradients([name], rows, ([{ values, stride }]) =>
      range(rows).flatMap((row) => [...values.subarray(row * stride, row * stride + width)]),
    );
  }
  return { loss, gradients };
}
