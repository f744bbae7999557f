import { expect, test } from "vitest";
import { evaluate, predict, train } from "../../dist/index.js";
import { configFor, csv, events } from "../inference/events.js";
import { scratch } from "../support/run.js";
import { callsOn } from "./support.js";

test("2 ranks hold out the same latest rows as one process, count, slice and explain alike, and warn alike", {
  tags: ["slow"],
}, async (context) => {
  const { file } = scratch();
  const config = configFor(file("train.csv", csv(events(400, 1))));
  config.data.timestamp = "when";
  delete config.features.when;
  config.train.holdout = 0.2;
  const rows = events(300, 2).map((row) => ({ ...row, item: row.item.toUpperCase() }));
  const later = file("later.csv", csv(rows));
  const alone = await train(config, { out: file("one"), threads: 1 });
  const sliced = await evaluate(file("one"), later, { threads: 1, by: "zip" });
  // One rank has a row more than the other.
  const few = file("few.csv", csv(rows.slice(0, 3)));
  const explanations = [];
  for await (const batch of predict(file("one"), few, { explain: true }))
    explanations.push(...batch.explanations.get("click"));

  const ranks = await callsOn(context, 2, {
    trained: ["train", config, { out: file("two") }],
    evaluated: ["evaluate", file("one"), later, { by: "zip" }],
    explained: ["explain", file("one"), few],
    resumed: ["train", { data: { train: later } }, { out: file("two"), resume: true }],
  });
  expect(ranks.map(({ explained }) => explained)).toEqual([explanations, []]);
  for (const { trained, evaluated, resumed } of ranks) {
    expect(trained).toMatchObject({ steps: alone.steps, eval: { rows: 80, features: alone.eval.features } });
    expect(trained.eval.logloss).toBeCloseTo(alone.eval.logloss, 4);
    expect(evaluated).toEqual(sliced);
    expect(resumed.said).toMatch(/100% of the values of "item" are unknown.* in lower case/);
  }
});
