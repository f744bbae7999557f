import { expect, test } from "vitest";
import { GraphBuilder } from "../../dist/graph/graph.js";
import { backEnds, expectClose, nameOf, twin } from "../kernels/support.js";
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
