import { expect, test } from "vitest";
import { ruleAt, slotStarts } from "../../dist/optim/optimizer.js";
import { OPTIMIZERS, resolveOptimizer } from "../../dist/optim/settings.js";
import { backwardOf, compile, modelGraph, parametersOf, randomExamples } from "../graph/support.js";
import { backEnds, expectClose, nameOf } from "../native/support.js";

// From a weight of 1, with the gradients 0.3 and then -0.4, at a rate of 0.1.
test.each([
  [{ name: "sgd", weight_decay: 0.5 }, [0.92, 0.914]],
  [{ name: "momentum" }, [0.97, 0.983]],
  [{ name: "momentum", nesterov: true }, [0.943, 0.9947]],
  [{ name: "adagrad" }, [0.9, 0.98]],
  [{ name: "adam" }, [0.9, 0.919351]],
  [{ name: "ftrl", initial_accumulator: 0.16, l1: 0.2, l2: 0.5 }, [0.083333, 0.137365]],
])("%o takes the steps worked out by hand", (given, expected) => {
  const optimizer = resolveOptimizer({ ...given, lr: 0.2 }, "dense");
  for (const kernels of backEnds) {
    const [weights, slots] = [Float32Array.of(1), Float32Array.from(slotStarts(optimizer))];
    const path = [0.3, -0.4].map((slope, step) => {
      kernels.updateDense({
        rule: ruleAt(optimizer, { step, factor: 0.5, scale: 1 }),
        weights,
        gradient: Float32Array.of(slope),
        slots,
      });
      return weights[0];
    });
    expectClose(path, expected, 2e-6, nameOf(kernels));
  }
});

test.each(OPTIMIZERS)("%s stays finite at and after a rate of 0, which a warm-up starts with", async (name) => {
  const graph = modelGraph({ type: "widedeep" });
  for (const kernels of backEnds) {
    const network = compile(graph, kernels, 8, { optimizer: resolveOptimizer({ name }, "dense") });
    const before = await parametersOf(network);
    await backwardOf(network, randomExamples(graph, 8));
    network.update({ step: 0, factor: 0, scale: 1 });
    expect(await parametersOf(network)).toEqual(before);
    network.update({ step: 1, factor: 1e-9, scale: 1 });
    network.update({ step: 2, factor: 1, scale: 1 });
    expect(await parametersOf(network)).not.toEqual(before);
    for (const slot of [undefined, ...network.slots])
      expect(
        Object.values(await parametersOf(network, slot))
          .flat()
          .every(Number.isFinite),
      ).toBe(true);
  }
});
