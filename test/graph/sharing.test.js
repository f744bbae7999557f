import { expect, test } from "vitest";
import { GraphBuilder } from "../../dist/graph/graph.js";
import { expectClose, natives, range, seeded, twin } from "../kernels/support.js";
import { inputsOf, makeNetwork, randomRows, setRows } from "./support.js";

/** Mostly the ops that share buffers, with nodes that are read several times. */
function randomGraph(random) {
  const ops = new GraphBuilder();
  const made = [ops.input("fixed", 3, false), ops.input("a", 3, true), ops.input("b", 18, true), ops.constant(0.5, 3)];
  const any = () => random.pick(random.below(2) ? made : made.slice(-3));
  const like = ({ width }) => random.pick(made.filter((other) => other.width === width));
  const makers = [
    (x) => ops.concat(x, ...range(1 + random.below(2)).map(any)),
    (x) => ops.slice(x, random.below(x.width - 2), 3),
    (x) => ops.add(x, like(x)),
    (x) => ops.multiplyAdd(like(x), like(x), x),
    (x) => ops.linear(`layer.${made.length}`, x, random.pick([3, 18]), { relu: random.below(2) === 1 }),
  ];
  for (const _ of range(12)) made.push(random.pick(makers)(any()));
  const logits = ops.linear("logit", ops.concat(...made.slice(-4)), 2);
  return ops.build(random.pick([logits, ops.slice(logits, 1, 1), ops.concat(logits, any())]), random.below(2));
}

test("nodes that share buffers give what nodes with their own give", () => {
  const [random, rows] = [seeded(5), 50];
  for (const turn of range(150)) {
    const graph = randomGraph(random);
    const network = makeNetwork(graph, natives[turn % 2] ?? twin, rows);
    setRows(network, randomRows(graph, rows));
    network.backward(rows);
    const separate = new Map(network.capture(rows).map(({ name, values }) => [name, values]));
    expect(network.gradient.some((value) => value !== 0)).toBe(true);
    for (const { name, offset, length } of network.parameters)
      expectClose(
        network.gradient.subarray(offset, offset + length),
        separate.get(`weight_gradient/${name}`),
        0,
        `${turn}: ${name}`,
      );
    for (const { name, width } of inputsOf(graph).filter(({ trainable }) => trainable)) {
      const { values, stride } = network.inputGradient(name);
      const gradient = range(rows).flatMap((row) => [...values.subarray(row * stride, row * stride + width)]);
      expectClose(gradient, separate.get(`gradient/${name}`), 0, `${turn}: ${name}`);
    }
  }
});
