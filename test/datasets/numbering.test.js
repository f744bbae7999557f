import { expect, test } from "vitest";
import { criteoNpy, evaluate, train } from "../../dist/index.js";
import { scratch } from "../support/run.js";
import { criteoRows, tsv } from "./support.js";

test("a day whose contiguous ids come from another call gets a warning, unless that call kept the numbers", async () => {
  const { file } = scratch();
  const [first, second] = [0, 1].map((day) => file(`day_${day}`, tsv(criteoRows(40, day + 1))));
  for (const [out, days] of Object.entries({ first: [first], second: [second], both: [first, second] }))
    await criteoNpy(days, file(out), { contiguous: true });
  const warningsOf = async (call) => {
    const lines = [];
    await call({ out: file("run"), threads: 1, log: (line) => lines.push(line) });
    return lines.filter((line) => line.includes("another call of criteo-npy"));
  };
  const config = { data: { train: [file("first"), file("second")] }, model: { type: "lr" }, train: { steps: 1 } };
  expect(await warningsOf((options) => train(config, options))).toEqual([
    expect.stringMatching(/second.day_\d got its contiguous ids from another call of criteo-npy than .*first.day_0/),
  ]);
  expect(await warningsOf((options) => evaluate(file("run"), file("second"), options))).toHaveLength(1);
  expect(await warningsOf((options) => evaluate(file("run"), file("both"), options))).toEqual([]);
});
