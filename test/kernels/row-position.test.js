// Serving is training's forward pass: a row's score may not depend on the rows around it.
import { test } from "vitest";
import { makeNetwork, modelGraph, randomRows, setRows } from "../graph/support.js";
import { backEnds, expectClose, nameOf, natives, nativeTest } from "./support.js";

test.each([
  { type: "dlrm", embedding_dim: 21, bottom: [70, 21], hidden: [401, 19] },
  { type: "dcnv2", embedding_dim: 5, cross_rank: 9, hidden: [67] },
  { type: "widedeep", embedding_dim: 9, hidden: [33] },
  // Wide enough that a full tile skips the zeros of ReLU, and a short one does not.
  { type: "widedeep", embedding_dim: 2, hidden: [140, 256, 125] },
])("a row's $type logit has the same bits at any position, batch size and thread count", (settings) => {
  const graph = modelGraph(settings, { features: 7 });
  const rows = randomRows(graph, 211);
  const logitsOf = (network, some, pass) => {
    setRows(network, some);
    network[pass](some.length);
    return network.logits.slice(0, some.length);
  };
  for (const single of backEnds.filter(({ threads }) => threads === 1)) {
    const scorer = makeNetwork(graph, single, 1, null);
    const alone = rows.map((row) => logitsOf(scorer, [row], "forward")[0]);
    for (const kernels of backEnds.filter(({ name }) => name === single.name)) {
      const network = makeNetwork(graph, kernels, rows.length);
      for (const from of [0, 1, 100, 162, 206, 207, 208, 209]) {
        const logits = logitsOf(network, rows.slice(from), from === 100 ? "backward" : "forward");
        expectClose(logits, alone.slice(from), 0, `rows from ${from}, ${nameOf(kernels)}`);
      }
    }
  }
});

nativeTest("a gradient has the same bits whichever threads take the tiles, and agrees with one thread's", () => {
  const graph = modelGraph({ type: "dcnv2", cross_rank: 3, hidden: [130, 70] });
  const rows = randomRows(graph, 5000);
  const [alone, shared] = natives.slice(0, 2).map((kernels) => makeNetwork(graph, kernels, rows.length));
  for (const network of [alone, shared]) {
    setRows(network, rows);
    network.backward(rows.length);
  }
  expectClose(shared.gradient, alone.gradient, 1e-6);
  const first = shared.gradient.slice();
  for (let turn = 0; turn < 10; turn++) {
    shared.backward(rows.length);
    expectClose(shared.gradient, first);
  }
});
