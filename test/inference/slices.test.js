// The figures of new users and items, and of a column's slices, are those of their rows alone.
import { expect, test } from "vitest";
import { describeEvaluation } from "../../dist/cli/describe-evaluation.js";
import { evaluate, predict, train } from "../../dist/index.js";
import { probabilities, scratch } from "../support/run.js";
import { aucOf, configFor, csv, events } from "./events.js";

const TRAINED = events(300, 1);
/** It has two columns that the model has never met. */
const LATER = events(400, 2).map((row, at) => ({
  ...row,
  arm: ["1", "2.0", "1.0", ""][at % 4],
  visit: `v${at % 150}`,
}));

test("a binary label is measured apart for newcomers, values, ranges and days", async () => {
  const { file } = scratch();
  const [run, later] = [file("run"), file("later.csv", csv(LATER))];
  await train(configFor(file("train.csv", csv(TRAINED))), { out: run, threads: 1 });
  const scores = await probabilities(run, later, { threads: 1 });
  const figuresOf = (isIn) => {
    const labels = LATER.filter(isIn).map(({ click }) => click);
    const auc = aucOf(
      labels,
      scores.filter((_, row) => isIn(LATER[row])),
    );
    return { rows: labels.length, auc: expect.closeTo(auc, 3) };
  };
  const result = await evaluate(run, later, { threads: 1, by: ["ARM", "price", "when", "visit"] });
  const users = new Set(TRAINED.map(({ user }) => user));
  expect(result.new_users).toMatchObject(figuresOf(({ user }) => !users.has(user)));
  expect(result.known_users).toMatchObject(figuresOf(({ user }) => users.has(user)));
  expect([result.new_items.rows, result.new_items.auc, result.known_items.auc]).toEqual([0, null, result.auc]);

  expect(result.by.ARM).toMatchObject([
    { value: "1", ...figuresOf(({ arm }) => arm.startsWith("1")) },
    { value: "2.0", ...figuresOf(({ arm }) => arm === "2.0") },
    { value: "", ...figuresOf(({ arm }) => arm === "") },
  ]);
  expect(result.by.price).toHaveLength(11);
  const [from, to] = JSON.parse(result.by.price[3].value.replace(")", "]"));
  expect(result.by.price[3]).toMatchObject(figuresOf(({ price }) => price !== "" && price >= from && price < to));
  expect(result.by.when.map(({ value }) => value)).toEqual(["2023-11-14", "2023-11-15", "2023-11-16", "2023-11-17"]);
  expect(result.by.when[0]).toMatchObject(figuresOf(({ when }) => when < Date.UTC(2023, 10, 15) / 1000));
  // The first hundred visits have three rows each, and the others two.
  expect(result.by.visit.map(({ rows }) => rows)).toEqual([...Array(100).fill(3), 100]);
  expect(result.by.visit.at(-1).value).toBeNull();
  expect(describeEvaluation(result).join("\n")).toMatch(
    /new users +\d+ +0\.\d{4}.*\n +\(missing\) +100 .*\(other\) +100 /s,
  );
  await expect(evaluate(run, later, { by: "arms" })).rejects.toThrow(/no column is named "arms", which `by` asks for/);
});

test("a derived feature is not mistaken for a column that the file lacks", async () => {
  const { file } = scratch();
  const [run, data] = [file("run"), file("train.csv", csv(TRAINED))];
  await train(configFor(data, { features: { when: { parts: ["hour"] } } }), { out: run, threads: 1 });
  await expect(evaluate(run, data, { threads: 1, by: "when.hour" })).rejects.toThrow(/derives from when/);
});

test("slices read decimal commas, and a word such as NA that is an id to the model", async () => {
  const { file } = scratch();
  const rows = TRAINED.map(({ click }, at) => ({
    click,
    region: ["NA", "EU", ""][at % 3],
    price: ((37 * at) % 300) + 0.25,
  }));
  const [run, data] = [file("run"), file("rows.csv", csv(rows))];
  await train({ data: { train: data }, model: { type: "lr" }, train: { epochs: 1 } }, { out: run, threads: 1 });
  const german = file("german.csv", csv(rows).replaceAll(",", ";").replaceAll(".", ","));
  const slicesOf = async (path) => (await evaluate(run, path, { threads: 1, by: ["region", "price"] })).by;
  const by = await slicesOf(german);
  expect(by.region).toMatchObject(["EU", "NA", ""].map((value) => ({ value, rows: 100 })));
  expect(by).toEqual(await slicesOf(data));
});

test("each of several labels of other tasks is measured in each slice", async () => {
  const { file } = scratch();
  const rows = TRAINED.map(({ item, zip, price }, at) => ({ item, price, zip, half: at % 2 }));
  const [run, data] = [file("run"), file("rows.csv", csv(rows))];
  const labels = { price: { type: "regression" }, zip: { type: "multiclass" } };
  await train({ data: { train: data }, labels, model: { type: "lr" }, train: { epochs: 1 } }, { out: run, threads: 1 });
  const { tasks } = (await evaluate(run, data, { threads: 1, by: "half" })).by.half[1];
  for await (const { values, classes } of predict(run, data, { threads: 1 })) {
    const mean = (term) =>
      rows
        .flatMap((row, at) => (row.half ? term(row, at) : []))
        .reduce((total, one, _, all) => total + one / all.length, 0);
    expect(tasks.price.mae).toBeCloseTo(
      mean(({ price }, at) => (price === "" ? [] : Math.abs(price - values.get("price")[at]))),
      3,
    );
    expect(tasks.zip.accuracy).toBeCloseTo(
      mean(({ zip }, at) => Number(classes.get("zip")[at].class === zip)),
      9,
    );
  }
});
