import { expect, test } from "vitest";
import { GraphBuilder, nodeName } from "../../dist/graph/graph.js";
import { backEnds, expectClose, nameOf, range, twin } from "../kernels/support.js";
import { makeNetwork, modelGraph, randomRows, setRows } from "./support.js";

test("an empty batch has no gradient, whatever came before", () => {
  const graph = modelGraph({ type: "dlrm" });
  for (const kernels of backEnds) {
    const network = makeNetwork(graph, kernels, 5);
    setRows(network, randomRows(graph, 5));
    network.backward(5);
    expect(network.backward(0)).toBe(0);
    expectClose(network.gradient, new Float32Array(network.weights.length), 0, nameOf(kernels));
  }
});

test("layers start uniform within 1/sqrt(inputs)", () => {
  const { parameters, weights } = makeNetwork(modelGraph({ type: "widedeep", hidden: [400, 100] }), twin, 1);
  const { offset, length } = parameters.find(({ name }) => name === "hidden.1.weight");
  const sorted = weights.slice(offset, offset + length).sort();
  const quartiles = [0, 0.25, 0.5, 0.75, 1].map((share) => sorted[Math.floor(share * (length - 1))]);
  expectClose(quartiles, [-0.05, -0.025, 0, 0.025, 0.05], 1e-3);
});

test("more rows than were planned for are refused", () => {
  expect(() => makeNetwork(modelGraph({ type: "dlrm" }), twin, 5).forward(6)).toThrow(/6 rows do not fit/);
});

test("widths that do not match are refused", () => {
  const builder = new GraphBuilder();
  const [a, b] = [3, 4].map((width) => builder.input(`x${width}`, width, true));
  expect(() => builder.add(a, b)).toThrow(/equal widths/);
  expect(() => builder.dots(a, 2)).toThrow(/cannot divide/);
  expect(() => modelGraph({ type: "dlrm", bottom: [5] })).toThrow(/widths 4 and 5/);
});

test("a timed run names every layer's passes", () => {
  const graph = modelGraph({ type: "widedeep", hidden: [7] });
  for (const kernels of backEnds) {
    const network = makeNetwork(graph, kernels, 99);
    network.secondsByOp = new Map();
    network.backward(99);
    for (const pass of ["forward", "backward", "weight gradient"])
      expect(network.secondsByOp.get(`hidden.0 ${pass}`)).toBeGreaterThan(0);
  }
});

test("a captured step holds each layer's inputs and gradients, whose product is the step's own gradient", () => {
  const [graph, rows] = [modelGraph({ type: "dcnv2", cross_rank: 2, dropout: 0.25 }), 450];
  for (const kernels of backEnds) {
    const network = makeNetwork(graph, kernels, rows + 1);
    setRows(network, randomRows(graph, rows));
    network.drawDropout(1, 2, 0, rows);
    network.backward(rows);
    const arrays = Object.fromEntries(network.capture(rows).map((array) => [array.name, array]));
    expectClose(arrays["activation/logit"].values, network.logits.subarray(0, rows));
    for (const node of graph.filter(({ op }) => op === "linear")) {
      const input = nodeName(graph, node.inputs[0]);
      const [x, dy] = [arrays[`activation/${input}`] ?? arrays[`input/${input}`], arrays[`gradient/${node.name}`]];
      const { shape, values } = arrays[`weight_gradient/${node.name}.weight`];
      expect([x.shape, dy.shape]).toEqual(shape.map((width) => [rows, width]));
      const expected = values.map((_, at) => {
        const [k, j] = [Math.floor(at / node.width), at % node.width];
        return range(rows).reduce((sum, row) => sum + x.values[row * shape[0] + k] * dy.values[row * shape[1] + j], 0);
      });
      expectClose(values, expected, 1e-7, `${node.name}, ${nameOf(kernels)}`);
    }
  }
});
