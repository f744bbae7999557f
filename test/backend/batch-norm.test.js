// test/models/torch.test.js compares batch normalisation with PyTorch, and test/cluster with several ranks.
import { expect, test } from "vitest";
import { GraphBuilder } from "../../dist/graph/builder.js";
import {
  backwardOf,
  compile,
  EMBEDDINGS,
  outputOf,
  parametersOf,
  randomExamples,
  sequenceSource,
  withBinaryLoss,
} from "../graph/support.js";
import { backEnds, expectClose, nameOf, reference } from "../native/support.js";
import { expectExactVariance } from "./batch-norm-cases.js";

const STEP = { step: 0, factor: 1, scale: 1 };

/** Norms of an input, of layers of every kind of width, and of a sequence's positions. */
function normalizedGraph() {
  const g = new GraphBuilder(0, true);
  const x = g.batchNorm("x", g.input("x", 5, EMBEDDINGS));
  const positions = g.mlp("positions", g.concat(g.input("s", 3, sequenceSource("s", 4)), x), [9]);
  return withBinaryLoss(g, g.linear("logit", g.mlp("hidden", g.concat(x, g.pool(positions, "sum")), [31, 1, 16]), 1));
}

test.each([1, 7, 130, 420])("the kernels agree with the references on %i rows", async (rows) => {
  const graph = normalizedGraph();
  const examples = randomExamples(graph, rows);
  const results = [];
  for (const kernels of [reference, ...backEnds.filter((one) => one !== reference)]) {
    const network = compile(graph, kernels, rows + 30);
    // Another batch first, so that anything left over from it shows.
    await backwardOf(network, randomExamples(graph, 30));
    const { loss, gradients } = await backwardOf(network, examples);
    network.update({ ...STEP, factor: 0 });
    results.push([loss, ...Object.values(gradients).flat(), ...(await outputOf(network, examples))]);
    expectClose(results.at(-1), results[0], 1e-4, nameOf(kernels));
  }
});

test.each(backEnds)("a score has the same bits in any batch on $name, $threads threads", async (kernels) => {
  const graph = normalizedGraph();
  const [network, examples] = [compile(graph, kernels, 60), randomExamples(graph, 60)];
  await backwardOf(network, examples);
  network.update(STEP);
  const before = await parametersOf(network);
  const together = await outputOf(network, examples);
  expect(new Set(together).size).toBeGreaterThan(10);
  for (const at of [0, 31, 59]) expect((await outputOf(network, [examples[at]]))[0]).toBe(together[at]);
  expect(await parametersOf(network)).toEqual(before);
});

test.each(backEnds)("a mean far from 0 leaves the variance exact on $name, $threads threads", async (kernels) => {
  await expectExactVariance((graph, rows) => compile(graph, kernels, rows));
});
