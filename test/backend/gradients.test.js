// Differences are taken on the ops' references in float64: in float32 they would be too noisy to catch much.
import { expect, test } from "vitest";
import { GraphBuilder } from "../../dist/graph/builder.js";
import { graphInputs, nodeListOf } from "../../dist/graph/graph.js";
import { graphOfCase, OP_CASES } from "../graph/op-cases.js";
import {
  backwardOf,
  compile,
  DENSE,
  EMBEDDINGS,
  interpreter,
  modelGraph,
  parametersOf,
  randomExamples,
  withBinaryLoss,
} from "../graph/support.js";
import { backEnds, expectClose, nameOf, reference } from "../native/support.js";

const total = (values) => values.reduce((sum, value) => sum + value, 0);

/** Gives a function from an example to its loss, under the parameters as they are at each call. */
function lossFunction(graph, parameters) {
  const run = interpreter(nodeListOf(graph).nodes, parameters);
  return (example) => {
    const values = run(example);
    return total(Object.values(graph.losses).map((loss) => total(values[loss])));
  };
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

/** With `mayBeUnused`, some gradients may be 0. */
async function expectGradients(graph, count, mayBeUnused = false) {
  const examples = randomExamples(graph, count);
  const parameters = await parametersOf(compile(graph, reference, 1));
  const lossOf = lossFunction(graph, parameters);
  const wholeLoss = () => total(examples.map(lossOf));
  const trainable = graphInputs(graph).filter(({ source }) => source.kind === "embeddings");
  const expected = Object.fromEntries([
    ...Object.entries(parameters).map(([name, values]) => [name, slopes(values, wholeLoss)]),
    ...trainable.map(({ name }) => [name, examples.flatMap((example) => slopes(example[name], () => lossOf(example)))]),
  ]);

  for (const kernels of backEnds) {
    const network = compile(graph, kernels, count + 30);
    // A larger batch first, so that anything left over from it shows.
    await backwardOf(network, randomExamples(graph, count + 30));
    const { loss, gradients: actual } = await backwardOf(network, examples);
    expectClose([loss], [wholeLoss()], 1e-5, "the loss");
    for (const [name, slopes] of Object.entries(expected).filter(([, some]) => some.length > 0)) {
      const largest = Math.max(...slopes.map(Math.abs));
      if (!mayBeUnused) expect(largest, `${name} is not dead`).toBeGreaterThan(0);
      const scaled = (values) => values.map((value) => value / (largest || 1));
      expectClose(scaled(actual[name]), scaled(slopes), 1e-4, `${name}, ${nameOf(kernels)}`);
    }
  }
}

const relu = (g, name, x, width = 6) => g.linear(name, x, width, { relu: true });

/** Each takes a trainable input and a fixed one, both 6 wide, and gives the logits. */
const GRAPHS = {
  "a linear layer": (g, x) => g.linear("a", x, 1),
  "no bias, and several labels": (g, x) => g.linear("b", g.linear("a", x, 19, { bias: false }), 3),
  "ReLU fused into the next layer's matmul": (g, x) => g.linear("b", g.mlp("a", x, [17, 5]), 1),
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
  "a parameter used twice, on several vectors": (g, x) => {
    const w = g.parameter("w", [2, 2]);
    return g.concat(g.matmul(g.relu(g.matmul(g.reshape(x, [3, 2]), w)), w));
  },
  "the logits are an input": (_, x) => x,
  "dots of ReLU": (g, x) => g.dots(relu(g, "a", x, 12), 3),
  "dots before and after other uses": (g, x) => g.concat(g.dots(x, 2), g.sum(x), g.dots(x, 3)),
};

test.each(Object.entries(GRAPHS))("gradients agree with finite differences: %s", async (_, build) => {
  const builder = new GraphBuilder();
  const logits = build(builder, builder.input("x", 6, EMBEDDINGS), builder.input("fixed", 6, DENSE));
  await expectGradients(withBinaryLoss(builder, logits), 7);
});

test.each(Object.entries(OP_CASES))("gradients agree with finite differences: the op case %s", async (_, build) => {
  await expectGradients(graphOfCase(build), 7, true);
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
  [{ type: "din", embedding_dim: 2, sequence_hidden: [5, 3] }, { features: 2 }],
  [
    { type: "bst", embedding_dim: 4, sequence_hidden: [3], hidden: [5] },
    { features: 1, maxLength: 2 },
  ],
])("gradients agree with finite differences: %o on %o", async (settings, data) => {
  await expectGradients(modelGraph(settings, data), 9);
});

test("gradients are summed over lanes, and over each lane's tiles", async () => {
  await expectGradients(modelGraph({ type: "dlrm", embedding_dim: 2, bottom: [2], hidden: [4] }, { features: 2 }), 601);
});
