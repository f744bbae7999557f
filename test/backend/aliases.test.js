import { expect } from "vitest";
import { GraphBuilder } from "../../dist/graph/builder.js";
import { backwardOf, compile, DENSE, EMBEDDINGS, outputOf, randomExamples, withBinaryLoss } from "../graph/support.js";
import { expectClose, natives, nativeTest, range, seeded, twin } from "../kernels/support.js";

/** Mostly the ops that are fused or share buffers, with nodes that are read several times. */
function randomGraph(random) {
  const ops = new GraphBuilder();
  const inputs = [ops.input("fixed", 3, DENSE), ops.input("a", 3, EMBEDDINGS), ops.input("b", 18, EMBEDDINGS)];
  const made = [...inputs, ops.constant(0.5, 3), ops.parameter("vector", [3], { uniform: 1 })];
  const square = ops.parameter("square", [3, 3]);
  const any = () => random.pick(random.below(2) ? made : made.slice(-3));
  const like = ({ width }) => random.pick(made.filter((other) => other.width === width));
  const inThrees = (x) => ops.reshape(x, [x.width / 3, 3]);
  const makers = [
    (x) => ops.concat(x, ...range(1 + random.below(2)).map(any)),
    (x) => ops.slice(x, random.below(x.width - 2), 3),
    (x) => ops.add(x, like(x)),
    (x) => ops.multiplyAdd(like(x), like(x), x),
    (x) => ops.linear(`layer.${made.length}`, x, random.pick([3, 18]), { relu: random.below(2) === 1 }),
    (x) => ops.relu(x),
    (x) => ops.concat(ops.matmul(inThrees(x), square, { transposed: random.below(2) === 1 })),
    // This has no kernel, so it splits the program into phases.
    (x) => ops.matmul(ops.slice(any(), 0, 3), ops.reshape(x, [3, x.width / 3])),
  ];
  while (made.length < 17) {
    const next = random.pick(makers)(any());
    if (next.width % 3 === 0) made.push(next);
  }
  const logits = ops.linear("logit", ops.concat(...made.slice(-4)), 2);
  return withBinaryLoss(ops, random.pick([logits, ops.slice(logits, 1, 1), ops.concat(logits, any())]));
}

nativeTest(
  "fused instructions and shared buffers give what separate ones give, and what the references give",
  async () => {
    const [random, rows] = [seeded(5), 50];
    for (const turn of range(200)) {
      const graph = randomGraph(random);
      const examples = randomExamples(graph, rows);
      const [network, plain] = [natives[turn % 2], twin].map((kernels) => compile(graph, kernels, rows));
      const [{ gradients }, expected] = [await backwardOf(network, examples), await backwardOf(plain, examples)];
      const separate = new Map((await network.capture(rows)).map(({ name, values }) => [name, values]));
      expect(Object.values(gradients).flat().some(Boolean)).toBe(true);
      for (const [name, values] of Object.entries(gradients)) {
        const captured = separate.get(`weight_gradient/${name}`) ?? separate.get(`gradient/${name}`);
        expectClose(values, captured, 1e-7, `${turn}: ${name}, captured`);
        expectClose(values, expected.gradients[name], 1e-6, `${turn}: ${name}`);
      }
      expectClose(await outputOf(network, examples), await outputOf(plain, examples), 1e-5, `${turn}: scores`);
    }
  },
);
