import { expect, test } from "vitest";
import { Flag, Scope } from "../../dist/native/dense/constants.js";
import { encodeCalls } from "../../dist/native/dense/plan.js";
import { backwardOf, compile, modelGraph, outputOf, randomExamples } from "../graph/support.js";
import { backEnds, expectClose, natives } from "../native/support.js";
import { recloom, scratch, sets } from "../support/run.js";

test.each(backEnds)(
  "mixed precision on $name, $threads threads: scores stay float32, and gradients near it",
  async (kernels) => {
    const graph = modelGraph({ type: "dcnv2", embedding_dim: 9, cross_rank: 17, hidden: [70, 33] });
    const examples = randomExamples(graph, 301);
    const run = async (mixed) => {
      const network = compile(graph, kernels, examples.length, { mixed });
      const { gradients } = await backwardOf(network, examples);
      return { gradient: Object.values(gradients).flat(), scores: await outputOf(network, examples) };
    };
    const [plain, mixed] = [await run(false), await run(true)];
    expectClose(mixed.scores, plain.scores);
    const norm = (values) => Math.sqrt(values.reduce((total, value) => total + value * value, 0));
    const error = norm(mixed.gradient.map((value, at) => value - plain.gradient[at])) / norm(plain.gradient);
    expect(error > 1e-4).toBe(kernels.multipliesBf16);
    expect(error).toBeLessThan(kernels.multipliesBf16 ? 0.05 : Number.MIN_VALUE);
  },
);

test("kernels without bf16 refuse a call that asks for it", () => {
  const operands = [0, 1, 2].map((offset) => ({ scope: Scope.shared, offset, stride: 1 }));
  const calls = encodeCalls([{ kernel: "matmul", width: 1, depth: 1, flags: Flag.mixed, operands }]);
  const args = { arena: new Float32Array(3), calls, rows: 1, tileRows: 1, lanes: 1, workers: 1, laneSize: 0 };
  for (const kernels of natives.filter(({ multipliesBf16 }) => !multipliesBf16))
    expect(() => kernels.runPlan(args)).toThrow(/calls/);
});

test("where there is no bf16, a run says once that it trains in float32", async () => {
  const { file } = scratch();
  const data = file("clicks.csv", `label,ad\n${"0,a\n1,b\n".repeat(20)}`);
  const args = ["train", data, "--out", file("run"), ...sets("train.steps=2", "train.precision=mixed")];
  const { code, stderr } = await recloom(args, { env: { RECLOOM_KERNELS: "typescript" } });
  expect([code, stderr.match(/training in float32/g)?.length]).toEqual([0, 1]);
});
