// Every op and gradient against its TypeScript reference.
import { expect, test } from "vitest";
import { OP_KERNELS } from "../../dist/backend/gpu/ops/kernel-list.js";
import { GraphBuilder } from "../../dist/graph/builder.js";
import { differentiate } from "../../dist/graph/gradient.js";
import { OPS } from "../../dist/graph/op-list.js";
import { softmaxCrossEntropy } from "../../dist/graph/ops/losses/softmax-cross-entropy.js";
import { causalAttention, selfAttention } from "../../dist/graph/ops/sequence/self-attention.js";
import { normalize } from "../../dist/graph/ops/vector/normalize.js";
import { OPTIMIZERS, resolveOptimizer } from "../../dist/optim/settings.js";
import { expectExactVariance } from "../backend/batch-norm-cases.js";
import { GRAPHS } from "../backend/fusion-cases.js";
import { towerGraph, writeTower } from "../backend/towers.js";
import { graphOfCase, OP_CASES } from "../graph/op-cases.js";
import {
  backwardOf,
  compile,
  DENSE,
  EMBEDDINGS,
  outputOf,
  parametersOf,
  randomExamples,
  sequenceSource,
  withBinaryLoss,
} from "../graph/support.js";
import { expectClose, range, reference, seeded } from "../native/support.js";
import { compileOnGpu, expectNear } from "./support.js";

const STEP = { step: 0, factor: 1, scale: 1 };

function binaryGraph(build, width = 6) {
  const g = new GraphBuilder();
  return withBinaryLoss(g, build(g, g.input("x", width, EMBEDDINGS), g.input("fixed", 6, DENSE)));
}

const sequence = (g, width, maxLength) => g.input("s", width, sequenceSource("s", maxLength));

/** Shapes that end within a tile, a run of lanes or a vector, or that have no columns. `x` is 111 wide. */
const ODD_SHAPES = {
  dropout: (g, x) => g.concat(g.dropout(x, 0.3), g.pool(g.dropout(sequence(g, 5, 3), 0.5), "sum")),
  "batch norm": (g, x) =>
    g.concat(g.batchNorm("x", g.relu(x)), g.pool(g.sigmoid(g.batchNorm("s", sequence(g, 3, 4))), "sum")),
  "reductions over many columns": (g, x) =>
    g.concat(g.softmax(x), g.logSumExp(x), g.sum(x), g.apply(normalize, [x], { epsilon: 0.01 })),
  "layers on slices at every alignment": (g, x) =>
    g.concat(
      ...range(4).map((from) => g.linear(`from${from}`, g.slice(x, from, 35 + from), 33 + from, { relu: true })),
    ),
  "a concat of many parts": (g, x) => g.concat(...range(17).map((at) => g.slice(x, 5 * at, 1 + (at % 3)))),
  "the dots of 37 vectors, and of 3 long ones": (g, x) => g.concat(g.dots(x, 3), g.dots(x, 37)),
  "an example's own large matrices": (g, x) => g.concat(g.matmul(g.reshape(x, [37, 3]), g.reshape(g.exp(x), [3, 37]))),
  "no columns": (g, x) => {
    const none = g.slice(x, 7, 0);
    return g.concat(g.linear("a", none, 3), g.softmax(none), g.dots(g.slice(x, 0, 4), 4), g.slice(x, 0, 2));
  },
  "long sequences": (g) => {
    const s = sequence(g, 30, 21);
    const attended = [selfAttention, causalAttention].map((op) => g.apply(op, [s], { heads: 2 }));
    return g.pool(g.concat(...attended, g.multiply(g.softmax(s, { over: "positions" }), s)), "mean");
  },
};

const CASES = [
  ...Object.entries(OP_CASES).map(([name, build]) => [name, graphOfCase(build)]),
  ...Object.entries(GRAPHS).map(([name, build]) => [name, binaryGraph(build)]),
  ...Object.entries(ODD_SHAPES).map(([name, build]) => [name, binaryGraph(build, 111)]),
];

test("the cases use every op, and every kernel", () => {
  const used = new Set(CASES.flatMap(([, graph]) => differentiate(graph).nodes.map(({ op }) => op.name)));
  expect([...OPS.map(({ name }) => name), ...Object.keys(OP_KERNELS)].filter((name) => !used.has(name))).toEqual([]);
});

test.each(CASES)("as its reference: %s", async (_, graph) => {
  const networks = [await compileOnGpu(graph, 19), compile(graph, reference, 19)];
  // The largest batch comes between the others, so that buffers grow and anything left over from it shows.
  for (const rows of [1, 19, 0, 7]) {
    const examples = randomExamples(graph, rows);
    const [actual, expected] = await Promise.all(
      networks.map(async (network) => {
        const { loss, gradients } = await backwardOf(network, examples, { step: 3, firstRow: 5 });
        network.update({ ...STEP, factor: 0 });
        return { loss: [loss], ...gradients, scores: await outputOf(network, examples) };
      }),
    );
    for (const [name, values] of Object.entries(expected)) expectNear(actual[name], values, 5e-5, `${name} of ${rows}`);
  }
});

test.each([...OPTIMIZERS.map((name) => ({ name })), { name: "momentum", nesterov: true }])(
  "the dense optimizer %o",
  async (settings) => {
    const graph = binaryGraph((g, x) => g.linear("b", g.batchNorm("norm", g.mlp("a", x, [5])), 1));
    const optimizer = resolveOptimizer(
      { ...settings, lr: 0.05, weight_decay: 0.01, eps: 1e-3, l1: 0.01, l2: 0.1 },
      "dense",
    );
    const [actual, expected] = [
      await compileOnGpu(graph, 9, { optimizer }),
      compile(graph, reference, 9, { optimizer }),
    ];
    for (const step of range(3)) {
      for (const network of [actual, expected]) {
        await backwardOf(network, randomExamples(graph, 9 - step));
        network.update({ step, factor: 0.5, scale: 2 });
      }
    }
    for (const slot of [undefined, ...expected.slots]) {
      const own = await parametersOf(actual, slot);
      for (const [name, values] of Object.entries(await parametersOf(expected, slot)))
        if (!(slot && name.includes("running"))) expectClose(own[name], values, 1e-5, `${name} ${slot}`);
    }
  },
);

test("a class that does not exist, and a NaN before ReLU, make the loss NaN", async () => {
  const g = new GraphBuilder();
  const inputs = [g.relu(g.input("x", 3, EMBEDDINGS)), g.input("label", 1, { kind: "labels" }), g.constant(1, 1)];
  const network = await compileOnGpu(
    g.build({ outputs: {}, losses: { loss: g.apply(softmaxCrossEntropy, inputs, {}) } }),
    1,
  );
  const lossOf = async (x, label) => (await backwardOf(network, [{ x, label: [label] }])).loss;
  expect(await lossOf([0, 0, 0], 2)).toBeCloseTo(Math.log(3), 5);
  expect([await lossOf([0, 0, 0], 3), await lossOf([Number.NaN, 0, 0], 0)]).toEqual([Number.NaN, Number.NaN]);
});

test("a mean far from 0 leaves batch normalisation's variance exact", () => expectExactVariance(compileOnGpu));

test("two towers' passes, and a dump of them", async () => {
  const graph = towerGraph();
  const [actual, expected] = await Promise.all(
    [await compileOnGpu(graph, 12), compile(graph, reference, 12)].map(async (network) => {
      const arrays = {};
      for (const [output, rows] of Object.entries({ item: 12, next: 5 })) {
        writeTower(network, output, randomExamples(graph, rows));
        arrays[output] = await network.forwardForTraining(output, { rows, step: 1, firstRow: 2 }, ({ values }) => [
          ...values,
        ]);
        network.backwardFrom(output, rows, ({ values }) => values.set(seeded(rows).floats(values.length)));
      }
      for (const { name, shape, values } of await network.capture(5)) arrays[`${name} ${shape}`] = values;
      return arrays;
    }),
  );
  expect(Object.keys(actual)).toEqual(Object.keys(expected));
  for (const [name, values] of Object.entries(expected)) expectNear(actual[name], values, 5e-5, name);
});
