// What a model's whole graph holds, and what it asks of the tables.
import { expect, test } from "vitest";
import { GraphBuilder } from "../../dist/graph/builder.js";
import { buildGraph } from "../../dist/models/build-graph.js";
import { resolveModel } from "../../dist/models/catalog.js";
import { poolingSpecOf } from "../../dist/models/forward.js";

const idFeature = (name) => ({ kind: "id", name, table: name, dim: 4, pooling: "sum", inputs: [name] });
const schema = { features: ["user", "item"].map(idFeature) };

test("the correction for sampled negatives has the name that tensor dumps gave it in the first release", () => {
  const tasks = [{ kind: "binary", name: "click", weight: 1, logitOffset: -2 }];
  const definition = { build: (ops, { embeddings }) => ops.linear("logit", embeddings, 1) };
  const { nodes, outputs } = buildGraph({ schema, tasks }, resolveModel({ type: "custom" }), definition);
  // It follows the three inputs, the layer and its own constant.
  expect(nodes[outputs.scores].name).toBe("offset_5");
});

test("wide inputs must agree on the number of wide weights in an embedding", () => {
  const wideWidthOf = (both, one) => {
    const ops = new GraphBuilder();
    ops.input("both", both, { kind: "embeddings", features: ["user", "item"], part: "wide" });
    ops.input("one", one, { kind: "embeddings", features: ["item"], part: "wide" });
    return poolingSpecOf({ schema, graph: ops.build({ outputs: {}, losses: {} }) }).wideWidth;
  };
  expect(wideWidthOf(6, 3)).toBe(3);
  expect(() => wideWidthOf(6, 2)).toThrow(/same width for each feature, not 3 and 2/);
});
