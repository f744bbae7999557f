// Differences are taken on a float64 reading of the graph: in float32 they would be too noisy to catch much.
import { expect, test } from "vitest";
import { GraphBuilder } from "../../dist/graph/graph.js";
import { backEnds, expectClose, nameOf, range, twin } from "../kernels/support.js";
import { inputsOf, makeNetwork, modelGraph, randomRows, setRows } from "./support.js";

const total = (values) => values.reduce((sum, value) => sum + value, 0);

const FORWARD = {
  input: (node, _, { row }) => row[node.name],
  linear: ({ name, width, bias, relu }, [x], { weights }) =>
    range(width).map((j) => {
      const matrix = weights[`${name}.weight`];
      const value = x.reduce((sum, v, k) => sum + v * matrix[k * width + j], bias ? weights[`${name}.bias`][j] : 0);
      return relu ? Math.max(0, value) : value;
    }),
  concat: (_, parts) => [].concat(...parts),
  add: (_, [a, b]) => a.map((value, j) => value + b[j]),
  multiplyAdd: (_, [a, b, c]) => a.map((value, j) => value * b[j] + c[j]),
  constant: ({ value, width }) => Array(width).fill(value),
  slice: ({ from, width }, [x]) => x.slice(from, from + width),
  multiply: (_, [a, b]) => a.map((value, j) => value * b[j]),
  sigmoid: (_, [x]) => x.map((value) => 1 / (1 + Math.exp(-value))),
  softmax: (_, [x]) => x.map((value) => Math.exp(value) / total(x.map(Math.exp))),
  mix: ({ width }, [weights, x]) =>
    range(width).map((j) => total(weights.map((weight, k) => weight * x[k * width + j]))),
  sum: (_, [x]) => [total(x)],
  dots: ({ dim }, [x]) =>
    range(x.length / dim).flatMap((i) =>
      range(i).map((j) => total(range(dim).map((k) => x[i * dim + k] * x[j * dim + k]))),
    ),
};

function rowLoss(graph, weights, row) {
  const values = [];
  for (const node of graph) {
    const inputs = node.inputs.map((input) => values[input]);
    values.push(FORWARD[node.op](node, inputs, { weights, row }));
  }
  const losses = values.at(-1).map((logit, j) => Math.log1p(Math.exp(row.labels[j] ? -logit : logit)));
  return total(losses) / losses.length;
}

function slopes(values, loss) {
  const step = 1e-6;
  return values.map((value, i) => {
    const [below, above] = [value - step, value + step].map((moved) => {
      values[i] = moved;
      return loss();
    });
    values[i] = value;
    return (above - below) / (2 * step);
  });
}

const partOf = (values, { offset, length }) => [...values.subarray(offset, offset + length)];

function expectGradients(graph, count) {
  const rows = randomRows(graph, count);
  const first = makeNetwork(graph, twin, count);
  const weights = Object.fromEntries(first.parameters.map((one) => [one.name, partOf(first.weights, one)]));
  const meanLoss = () => total(rows.map((row) => rowLoss(graph, weights, row))) / count;
  const trainable = inputsOf(graph).filter((node) => node.trainable && node.width > 0);
  const expected = Object.fromEntries([
    ...Object.entries(weights).map(([name, values]) => [name, slopes(values, meanLoss)]),
    ...trainable.map(({ name }) => [
      name,
      rows.flatMap((row) => slopes(row[name], () => rowLoss(graph, weights, row) / count)),
    ]),
  ]);

  for (const kernels of backEnds) {
    const network = makeNetwork(graph, kernels, count + 30);
    // A larger batch first, so that anything left over from it shows.
    setRows(network, randomRows(graph, count + 30));
    network.backward(count + 30);
    setRows(network, rows);
    expect(network.backward(count)).toBeCloseTo(meanLoss(), 5);
    const actual = Object.fromEntries(network.parameters.map((one) => [one.name, partOf(network.gradient, one)]));
    for (const { name, width } of trainable) {
      const { values, stride } = network.inputGradient(name);
      actual[name] = range(count).flatMap((row) => partOf(values, { offset: row * stride, length: width }));
    }
    for (const [name, slopes] of Object.entries(expected).filter(([, some]) => some.length > 0)) {
      const largest = Math.max(...slopes.map(Math.abs));
      expect(largest, `${name} is not dead`).toBeGreaterThan(0);
      const scaled = (values) => values.map((value) => value / largest);
      expectClose(scaled(actual[name]), scaled(slopes), 1e-4, `${name}, ${nameOf(kernels)}`);
    }
  }
}

const relu = (g, name, x, width = 6) => g.linear(name, x, width, { relu: true });

/** Each takes a trainable input and a fixed one, both 6 wide, and gives the logits. */
const GRAPHS = {
  "a linear layer": (g, x) => g.linear("a", x, 1),
  "no bias, and several labels": (g, x) => g.linear("b", g.linear("a", x, 19, { bias: false }), 3),
  "ReLU fused into the next layer's product": (g, x) => g.linear("b", g.mlp("a", x, [17, 5]), 1),
  "ReLU before a sum": (g, x) => g.sum(relu(g, "a", x)),
  "ReLU on the logits": (g, x) => relu(g, "a", x),
  "ReLU into two layers": (g, x) => {
    const hidden = relu(g, "a", x);
    return g.add(g.linear("b", hidden, 2), g.linear("c", hidden, 2));
  },
  "ReLU into a layer and then a sum": (g, x) => {
    const hidden = relu(g, "a", x);
    return g.add(g.linear("b", hidden, 1), g.sum(hidden));
  },
  "ReLU into a sum and then a layer": (g, x) => {
    const hidden = relu(g, "a", x);
    return g.add(g.sum(hidden), g.linear("b", hidden, 1));
  },
  "a concat that repeats a part": (g, x, fixed) => g.linear("b", g.concat(x, fixed, relu(g, "a", x, 3), x), 1),
  "a node added to itself": (g, x) => g.add(x, x),
  "multiplyAdd of three nodes": (g, x, fixed) => g.multiplyAdd(relu(g, "a", fixed), x, g.linear("b", x, 6)),
  "multiplyAdd of one node": (g, x) => g.multiplyAdd(x, x, x),
  "multiplyAdd with a fixed factor": (g, x, fixed) => g.multiplyAdd(fixed, x, fixed),
  "multiply, by a node and by a constant": (g, x) => g.multiply(g.multiply(x, relu(g, "a", x)), g.constant(-0.5, 6)),
  "slices that overlap": (g, x) => g.concat(g.slice(x, 0, 4), g.slice(x, 3, 3)),
  "a slice of ReLU before a layer on all of it": (g, x) => {
    const hidden = relu(g, "a", x);
    return g.add(g.linear("b", hidden, 2), g.slice(hidden, 1, 2));
  },
  "a slice alone": (g, x) => g.slice(g.linear("a", x, 19), 2, 3),
  "sigmoid and softmax": (g, x) => g.concat(g.sigmoid(x), g.softmax(x), g.softmax(g.linear("a", x, 19))),
  "a gated mix": (g, x) => g.mix(g.softmax(g.linear("gate", x, 3)), relu(g, "a", x, 57)),
  "a node mixed by itself": (g, x) => g.mix(x, x),
  "a sum of vectors, and a bias": (g, x) => g.add(g.sum(x, 2), g.bias("a", 2)),
  "a layer on a constant": (g, x) => g.multiply(x, g.linear("a", g.constant(2, 3), 6)),
  "dots of ReLU": (g, x) => g.dots(relu(g, "a", x, 12), 3),
  "dots before and after other uses": (g, x) => g.concat(g.dots(x, 2), g.sum(x), g.dots(x, 3)),
};

test.each(Object.entries(GRAPHS))("gradients agree with finite differences: %s", (_, build) => {
  const builder = new GraphBuilder();
  const logits = build(builder, builder.input("x", 6, true), builder.input("fixed", 6, false));
  expectGradients(builder.build(logits), 7);
});

test.each([
  [{ type: "dlrm" }, {}],
  [{ type: "dlrm" }, { numbers: 0, labels: 2 }],
  [{ type: "dlrm" }, { features: 0 }],
  [{ type: "dcnv2" }, { features: 1 }],
  [{ type: "dcnv2", cross_rank: 3 }, { labels: 2 }],
  [{ type: "dcnv2", cross_rank: 3, bottom: [], hidden: [] }, {}],
  [{ type: "dcnv2", cross_layers: 1 }, { features: 0 }],
  [{ type: "widedeep" }, {}],
  [{ type: "widedeep", final_hidden: [9], wide_features: ["id0", "id2"], deep_features: ["id1"] }, { labels: 2 }],
  [{ type: "lr" }, { labels: 2 }],
  [{ type: "deepfm" }, { labels: 2 }],
  [{ type: "dcn" }, {}],
  [{ type: "finalmlp", hidden: [6], second_hidden: [8], heads: 2 }, { labels: 2 }],
  [{ type: "mmoe", experts: 2, expert_hidden: [5], hidden: [6] }, { labels: 3 }],
  [{ type: "ple", expert_hidden: [6], hidden: [] }, { labels: 2 }],
])("gradients agree with finite differences: %o on %o", (settings, data) => {
  expectGradients(modelGraph(settings, data), 9);
});

test("gradients are summed over lanes, and over each lane's tiles", () => {
  expectGradients(modelGraph({ type: "dlrm", embedding_dim: 2, bottom: [2], hidden: [4] }, { features: 2 }), 601);
});
