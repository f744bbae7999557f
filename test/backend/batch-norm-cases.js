// What every back end's batch normalisation is tested on.
import { GraphBuilder } from "../../dist/graph/builder.js";
import { backwardOf, EMBEDDINGS, parametersOf, withBinaryLoss } from "../graph/support.js";
import { expectClose, range } from "../native/support.js";

/** A variance taken from sums of squares in float32 would be lost beside this mean. `compile` takes a graph and its rows. */
export async function expectExactVariance(compile) {
  const g = new GraphBuilder();
  const network = await compile(withBinaryLoss(g, g.batchNorm("norm", g.input("x", 1, EMBEDDINGS))), 500);
  await backwardOf(
    network,
    range(500).map((row) => ({ x: [100_000 + (row % 2)], labels: [1], weights: [1] })),
  );
  network.update({ step: 0, factor: 1, scale: 1 });
  const { "norm.running_mean": mean, "norm.running_var": variance } = await parametersOf(network);
  expectClose([mean[0] - 100_000, variance[0]], [0.5, 0.25], 1e-5);
}
