// Tasks at the edges of their names and numbers.
import { expect, test } from "vitest";
import { train } from "../../dist/index.js";
import { tasksOf } from "../../dist/tasks/tasks.js";
import { fit, SITES, siteTable } from "./support.js";

test("a label named __proto__ goes on learning when its run is resumed", async () => {
  const text = siteTable("__proto__", (site, uniform) => Number(uniform() < site / SITES), { rows: 512 });
  const run = (epochs) => fit(text, { data: { label: "__proto__" }, train: { epochs, batch_size: 128 } });
  const [stopped, whole] = [await run(1), await run(2)];
  await train({ train: { epochs: 2 } }, { out: stopped.out, resume: true, threads: 1 });
  expect(await stopped.bySite()).toEqual(await whole.bySite());
});

test.each([{ loss: "poisson" }, { loss: "tweedie", tweediePower: 1.5 }])(
  "the $loss loss of a label of 0 is 0 where the prediction has underflowed to 0",
  (spec) => {
    const [task] = tasksOf([{ kind: "regression", name: "y", weight: 1, mean: 2, deviation: 3, ...spec }]);
    expect(task.loss(Float32Array.of(0), 0, 0)).toBeCloseTo(0, 9);
  },
);
