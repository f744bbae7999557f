import { expect, test } from "vitest";
import { Network } from "../../dist/backend/cpu/network.js";
import { encodeCalls, Flag, Op, Scope } from "../../dist/native/dense/plan.js";
import { resolveOptimizer } from "../../dist/optim/settings.js";
import { backEnds, expectClose, natives } from "../kernels/support.js";
import { recloom, scratch, sets } from "../support/run.js";
import { modelGraph, randomRows, setRows } from "./support.js";

test.each(backEnds)(
  "mixed precision on $name, $threads threads: scores stay float32, and gradients near it",
  (kernels) => {
    const graph = modelGraph({ type: "dcnv2", embedding_dim: 9, cross_rank: 17, hidden: [70, 33] });
    const rows = randomRows(graph, 301);
    const [plain, mixed] = [false, true].map((mixed) => {
      const network = new Network(graph, kernels, {
        maxRows: rows.length,
        optimizer: resolveOptimizer({}, "dense"),
        mixed,
      });
      network.initialize(1);
      setRows(network, rows);
      network.backward(rows.length);
      network.forward(rows.length);
      return network;
    });
    expectClose(mixed.logits, plain.logits);
    const norm = (values) => Math.sqrt(values.reduce((total, value) => total + value * value, 0));
    const error = norm(mixed.gradient.map((value, at) => value - plain.gradient[at])) / norm(plain.gradient);
    expect(error > 1e-4).toBe(kernels.multipliesBf16);
    expect(error).toBeLessThan(kernels.multipliesBf16 ? 0.05 : Number.MIN_VALUE);
  },
);

test("kernels without bf16 refuse a call that asks for it", () => {
  const operands = [0, 1, 2].map((offset) => ({ scope: Scope.shared, offset, stride: 1 }));
  const calls = encodeCalls([{ op: Op.product, width: 1, depth: 1, flags: Flag.mixed, operands }]);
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
