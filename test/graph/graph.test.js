import { expect, test } from "vitest";
import { InputError } from "../../dist/base/errors.js";
import { GraphBuilder } from "../../dist/graph/builder.js";
import { graphInputs, graphParameters, readGraph } from "../../dist/graph/graph.js";
import { squaredError } from "../../dist/graph/ops/losses/squared-error.js";
import { upgradeGraph } from "../../dist/graph/upgrade.js";
import { expectClose, reference } from "../native/support.js";
import { compile, DENSE, EMBEDDINGS, modelGraph, outputOf, parametersOf, withBinaryLoss } from "./support.js";

test.each([
  [(g, a, b) => g.add(a, b), "add needs equal widths, not 3, 4"],
  [(g, a, b) => g.subtract(a, b), "subtract needs equal shapes, not [3], [4]"],
  [(g, _, b) => g.multiply(b, g.reshape(b, [2, 2])), "multiply needs equal shapes, not [4], [2, 2]; reshape"],
  [(g, a) => g.dots(a, 2), "dots cannot divide 3 columns by 2"],
  [(g, a) => g.slice(a, 1, 3), "slice cannot take 3 columns from 1 on, of 3"],
  [(g, a) => g.reshape(a, [2, 2]), "cannot reshape [3] to [2, 2]"],
  [(g, a) => g.reshape(a, [1, 1, 3]), "reshape has a wrong shape"],
  [(g, a) => g.matmul(a, g.parameter("w", [4, 2])), "matmul cannot multiply [3] by [4, 2]"],
  [(g, _, b) => g.softmax(g.reshape(b, [2, 2])), "softmax needs a shape [D], not [2, 2]"],
  [(g, a) => g.affine(a, Number.NaN, 0), "a constant must be finite, not NaN"],
  [(g, a) => g.linear("w", g.linear("w", a, 3), 3), 'two layers are named "w"'],
  [(g) => [g.parameter("w", [3]), g.parameter("w", [3])], 'two parameters are named "w"; to share one'],
  [(g) => withBinaryLoss(g, g.sigmoid(g.constant(1, 2))), "the logits must be computed from something"],
  [
    (g, a) => g.build({ outputs: {}, losses: { loss: g.apply(squaredError, [a, g.bias("b", 3), a], {}) } }),
    "squaredError has no gradient for its input 2",
  ],
])("a mistake is refused while the graph is built: %#", (build, message) => {
  const g = new GraphBuilder();
  expect(() => build(g, g.input("a", 3, DENSE), g.input("b", 4, EMBEDDINGS))).toThrow(message);
});

test("parameters start from their name and their initializer, and unused ones are left out", async () => {
  const g = new GraphBuilder();
  g.parameter("unused", [5]);
  const vectors = [g.parameter("zero", [2]), g.parameter("fixed", [2], { constant: 3 })];
  const graph = withBinaryLoss(g, g.concat(g.linear("layer", g.input("x", 400, DENSE), 100), ...vectors));
  expect(graphParameters(graph).map(({ name }) => name)).toEqual(["zero", "fixed", "layer.weight", "layer.bias"]);
  const { zero, fixed, "layer.weight": weights } = await parametersOf(compile(graph, reference, 1));
  expect([zero, fixed].flat()).toEqual([0, 0, 3, 3]);
  const sorted = Float32Array.from(weights).sort();
  const quartiles = [0, 0.25, 0.5, 0.75, 1].map((share) => sorted[Math.floor(share * (sorted.length - 1))]);
  expectClose(quartiles, [-0.05, -0.025, 0, 0.025, 0.05], 1e-3);
});

const saved = () => JSON.parse(JSON.stringify(modelGraph({ type: "dlrm", dropout: 0.1 })));
const first = (graph, op) => graph.nodes.find((node) => node.op === op);

test("a graph reads back as it was built", () => {
  expect(readGraph(saved())).toStrictEqual(modelGraph({ type: "dlrm", dropout: 0.1 }));
});

test.each([
  [(graph) => Object.assign(graph, { version: 3 }), "version"],
  [(graph) => Object.assign(first(graph, "relu"), { op: "gelu" }), 'has no op "gelu"'],
  [(graph) => Object.assign(first(graph, "relu"), { shape: [99] }), "has shape [99], but relu gives [5]"],
  [(graph) => Object.assign(first(graph, "relu"), { inputs: [999] }), "node 999 is used before it is made"],
  [(graph) => first(graph, "matmul").inputs.pop(), "matmul cannot take 1 input"],
  [(graph) => Object.assign(first(graph, "dropout").attributes, { rate: 1 }), "dropout has a wrong rate"],
  [
    (graph) => Object.assign(first(graph, "parameter"), { name: "logit.bias" }),
    "each parameter needs a name of its own",
  ],
  [(graph) => Object.assign(graph.outputs, { scores: 999 }), '"scores" is node 999, which does not exist'],
])("a damaged graph is refused: %#", (damage, message) => {
  const graph = saved();
  damage(graph);
  expect(() => readGraph(graph)).toThrow(InputError);
  expect(() => readGraph(graph)).toThrow(message);
});

const VERSION_1 = [
  { op: "input", name: "dense", trainable: false, width: 1, inputs: [] },
  { op: "input", name: "embeddings", trainable: true, width: 2, inputs: [] },
  { op: "input", name: "wide", trainable: true, width: 0, inputs: [] },
  { op: "concat", width: 3, inputs: [0, 1] },
  { op: "linear", name: "logit", bias: true, relu: false, width: 1, inputs: [3] },
  { op: "dropout", rate: 0.5, width: 1, inputs: [4] },
  { op: "constant", value: -2, width: 1, inputs: [] },
  { op: "offset", width: 1, inputs: [5, 6] },
];

test("a version-1 graph keeps its names and random streams, and gains its three outputs", async () => {
  const graph = upgradeGraph(VERSION_1, ["user", "item"]);
  expect(graphInputs(graph)[1].source).toEqual({ kind: "embeddings", features: ["user", "item"], part: "embedding" });
  expect(graph.nodes.map(({ name }) => name)).toEqual(expect.arrayContaining(["concat_3", "dropout_5", "offset_7"]));
  expect(first(graph, "randomKey").attributes).toEqual({ stream: 5 });
  const network = compile(graph, reference, 1);
  network.writeParameter("logit.weight", [1, 2, 3]);
  network.writeParameter("logit.bias", [-11]);
  const examples = [{ dense: [1], embeddings: [2, 3], wide: [], labels: [1], loss_weights: [1] }];
  const expected = { training_scores: 3, training_predictions: 0.9525741, scores: 1, predictions: 0.7310586 };
  for (const [name, value] of Object.entries(expected))
    expectClose(await outputOf(network, examples, name), [value], 1e-7, name);
});

test("a damaged version-1 graph is refused", () => {
  const upgrading = (number, change) => () =>
    upgradeGraph(VERSION_1.with(number, { ...VERSION_1[number], ...change }), ["a"]);
  expect(upgrading(3, { width: 4 })).toThrow("node 3 has width 4, but concat gives 3");
  expect(upgrading(4, { inputs: [5] })).toThrow("node 4 reads a later node");
  expect(upgrading(4, { op: "conv" })).toThrow(InputError);
});
