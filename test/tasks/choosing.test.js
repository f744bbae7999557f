// Which task a label gets, and what is said of one that gets none.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { evaluate, InputError, inspect, readConfig, train } from "../../dist/index.js";
import { fit, siteTable } from "./support.js";

const ONE_STEP = { train: { steps: 1 } };
const column = (draw, rows = 1000) => siteTable("y", (_, uniform, row) => draw(uniform(), row), { rows });
const cycle = (...values) => column((_, row) => values[row % values.length]);

test.each([
  ["0 and 1", cycle(0, 1), "binary"],
  ["several spellings of them", cycle(0, "yes", "1.0", "False"), "binary"],
  ["a 2 among them", column((u, row) => (row === 7 ? 2 : Number(u < 0.1))), "binary"],
  ["some text among them", column((u) => (u < 0.05 ? "error" : Number(u < 0.5))), "binary"],
  ["ratings", cycle(1, 2, 3, 4, 5), "regression"],
  ["-1, 0 and 1", cycle(-1, 0, 1), "regression"],
  ["small counts", column((u) => (u < 0.75 ? 0 : u < 0.96 ? 1 : 2)), "regression"],
  ["an amount that is nearly always 0", column((u, row) => (row % 125 === 0 ? 10 + 100 * u : 0)), "regression"],
  ["fractions", cycle(0, 0.25, 1), "a probability"],
  ["words", cycle("yes", "no", "maybe"), "multi-class"],
  ["numbers and words", cycle(1, 2, "3+"), "multi-class"],
])("a label of %s gets its task", async (_, text, kind) => {
  const { said } = await fit(text, { ...ONE_STEP, data: { label: "y", bad_rows: "skip" } });
  expect(said).toMatch(new RegExp(`label \\(${kind}.*: y$`, "m"));
});

test.each([
  ["an amount", "y", (row) => 700.5 * (row % 7)],
  ["an amount that is nearly always 0", "y", (row) => (row % 400 ? 0 : 1200.5 + row)],
  ["a rule on an amount", "y>1000", (row) => 700.5 * (row % 7)],
])("%s is learned alike in plain digits and as dollars", async (_, label, amountAt) => {
  const inDollars = (amount) => `"$${amount.toLocaleString("en-US", { minimumFractionDigits: 2 })}"`;
  const predictions = [];
  for (const write of [String, inDollars]) {
    const text = column((_, row) => write(amountAt(row)));
    predictions.push((await (await fit(text, { ...ONE_STEP, data: { label } })).bySite()).values);
  }
  expect(predictions[1]).toEqual(predictions[0]);
});

const pair = siteTable("click,buy", (_, __, row) => [row % 2, Number(row % 4 === 1 || row === 100)], { rows: 200 });

test.each([
  ["unique text", column((_, row) => `review ${row}`), {}, /column 2 \("y"\): the label fits no task.*labels\.y\.type/],
  ["two unusual values", cycle("good", "bad"), {}, /line 2.*"good".*name the positive one.*data\.positive/],
  ["a class that reads as missing", cycle("a", "b", "c", "None"), {}, /line 5.*counts as missing.*rename it/],
  ["one value", cycle(5), {}, /fits no task, as every sampled row has the value "5"/],
  ["one class", cycle("a"), { y: { type: "multiclass" } }, /only the class "a"/],
  ["too many classes", column((_, row) => row, 5000), { y: { type: "multiclass" } }, /over 4,096 classes/],
  ["a class listed twice", cycle(1, 2, 3), { y: { classes: [1, 2, 3, "3.0"] } }, /has "3.0" twice/],
  ["a class that is not listed", cycle("a", "b", "c"), { y: { classes: ["a", "b"] } }, /line 4.*"c"/],
  ["a negative count", cycle(1, 2, 3, -4), { y: { loss: "poisson" } }, /line 5.*-4.*"squared"/],
  ["a key of another kind", cycle(1, 2, 3), { y: { type: "multiclass", loss: "huber" } }, /loss is for regression/],
  [
    "a key of another loss",
    cycle(1, 2, 3),
    { y: { loss: "huber", tweedie_power: 1.2 } },
    /does not apply to the Huber/,
  ],
  ["a count out of itself", cycle(1, 2, 3), { y: { out_of: "y" } }, /out_of names the label itself/],
  ["a misspelt name", cycle(0, 1), { yy: {} }, /did you mean "y"/],
  ["a conversion without its click", pair, { click: {}, buy: { after: "click" } }, /line 102.*"click"/],
  ["an earlier event that is no label", pair, { buy: { after: "click" } }, /"click", which is no label/],
  ["a circle of events", pair, { buy: { after: "click" }, click: { after: "buy" } }, /circle of buy, click/],
  [
    "an event after a number",
    pair,
    { buy: { after: "click" }, click: { loss: "squared" } },
    /does not have two values/,
  ],
])("%s gets one message, which does not advise skipping rows", async (_, text, labels, message) => {
  const data = Object.keys(labels).length === 0 ? { label: "y" } : {};
  const error = await fit(text, { data, labels, train: { epochs: 1 } }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toMatch(message);
  expect(error.message).not.toMatch(/bad_rows|skip/);
});

test("a class first seen at evaluation is named, unless it was listed in advance", async () => {
  const text = cycle("a", "b", "c");
  const found = await fit(text, { ...ONE_STEP, data: { label: "y" } });
  const later = found.file("later.csv", "site,y\ns1,a\ns2,d\n");
  await expect(evaluate(found.out, later)).rejects.toThrow(/later\.csv, line 3.*"d".*labels\.y\.classes/);
  const listed = await fit(text, { ...ONE_STEP, labels: { y: { classes: ["d", "c", "b", "a"] } } });
  expect((await evaluate(listed.out, later)).rows).toBe(2);
});

test("a rare class is found though the sample misses it", async () => {
  const text = column((_, row) => (row === 12_345 ? "rare" : "abc"[row % 3]), 40_000);
  const { bySite } = await fit(text, { ...ONE_STEP, data: { label: "y" } });
  expect(Object.keys((await bySite()).classes.get("y")[0].probabilities)).toEqual(["a", "b", "c", "rare"]);
});

test("sampled negatives are refused beside a regression", async () => {
  const config = { data: { label: "y", negative_sample_rate: 0.5 } };
  await expect(fit(cycle(1, 2, 3), config)).rejects.toThrow(/corrects only binary labels/);
});

test("a positive value is refused where no label is binary", async () => {
  const text = siteTable("a,b", (site) => [site, site % 5], { rows: 200 });
  await expect(fit(text, { data: { label: ["a", "b"], positive: 4 } })).rejects.toThrow(
    'data.positive is for binary labels, and there is none; remove it, or set labels.a.type = "binary"',
  );
});

test("the saved config trains the same model, and a resumed run may not change a task", async () => {
  const text = siteTable("a,b", (site, uniform) => [site + uniform(), "xyz"[site % 3]], { rows: 500 });
  const first = await fit(text, { data: { label: ["a", "b"] }, train: { epochs: 1 } });
  const again = first.file("again");
  await train(await readConfig(first.file("run/config.toml")), { out: again, threads: 1 });
  expect(await evaluate(again, first.data)).toEqual(await evaluate(first.out, first.data));
  await expect(train({ labels: { a: { loss: "huber" } } }, { out: first.out, resume: true })).rejects.toThrow(
    /cannot resume: labels\.a\.loss/,
  );
});

test("a warm start keeps the source's scale and classes, which its weights depend on", async () => {
  const labels = { a: {}, b: {} };
  const source = await fit(
    siteTable("a,b", (site) => [site, "xyz"[site % 3]]),
    { labels },
  );
  const later = siteTable("a,b", (site) => [100 + 9 * site, "yz"[site % 2]], { rows: 100 });
  const still = { dense: { name: "sgd", lr: 1e-12 }, sparse: { name: "sgd", lr: 1e-12 } };
  const warm = await fit(later, { ...ONE_STEP, labels, optimizer: still, checkpoint: { warm_start: source.out } });
  const [before, after] = await Promise.all([source, warm].map(({ out }) => evaluate(out, source.data)));
  expect(after.tasks.a.rmse).toBeCloseTo(before.tasks.a.rmse, 4);
  expect(after.tasks.b.logloss).toBeCloseTo(before.tasks.b.logloss, 2);
});

const funnel = siteTable("click,buy", (_, __, row) => [row % 2, Number(row % 4 === 1)], { rows: 400 });

test("with sampled negatives, the dump of held-out rows has the predictions that their metrics were taken of", async () => {
  const run = await fit(funnel, {
    data: { negative_sample_rate: 0.1 },
    labels: { click: {}, buy: { after: "click" } },
    train: { steps: 1, holdout: 0.25, dump_predictions: "dump" },
  });
  const { rows, tasks } = run.eval;
  const dumped = (name, row, task) => {
    const bytes = readFileSync(`${run.out}/dump/numpy_1/${name}_0.npy`);
    return bytes.readFloatLE(bytes.length - 8 * (rows - row) + 4 * task);
  };
  for (const [task, name] of ["click", "buy"].entries()) {
    let loss = 0;
    for (let row = 0; row < rows; row++)
      loss -= Math.log(1 - Math.abs(dumped("label", row, task) - dumped("pred", row, task))) / rows;
    expect(loss).toBeCloseTo(tasks[name].logloss, 5);
  }
});

const mixed = siteTable("click,spend", (site, _, row) => [row % 2, site + 0.5], { rows: 200 });

test("a run with a label that only [labels] names resumes under the same config, and not without that label", async () => {
  const { out, data } = await fit(mixed, { ...ONE_STEP, data: { label: "click" }, labels: { spend: {} } });
  const resume = (config) =>
    train({ data: { train: data, label: "click" }, train: { steps: 2 }, ...config }, { out, resume: true, threads: 1 });
  await expect(resume({})).rejects.toThrow(/cannot resume: data\.label is \["click","spend"\]/);
  expect((await resume({ labels: { spend: {} } })).steps).toBe(2);
});

test("a warm start keeps a mixed model's labels, and their order", async () => {
  const source = await fit(mixed, { ...ONE_STEP, data: { label: ["click", "spend"] } });
  const warm = await fit(mixed, { ...ONE_STEP, checkpoint: { warm_start: source.out } });
  expect(Object.keys((await inspect(warm.out)).tasks)).toEqual(["click", "spend"]);
  expect(warm.warm_start.not_loaded).toEqual([]);
  const named = await fit(mixed, {
    ...ONE_STEP,
    labels: { click: {}, spend: {} },
    checkpoint: { warm_start: source.out },
  });
  expect(Object.keys((await inspect(named.out)).tasks)).toEqual(["click", "spend"]);
});

test("ignoring the column that is taken for the label gives a warning, unless it is named as the label", async () => {
  const config = { ...ONE_STEP, features: { Click: { type: "ignore" } } };
  const warning = /Warning: "click" is to be ignored, but it is the label.*name another column with/;
  const { said, data } = await fit(mixed, config);
  expect(said).toMatch(warning);
  const lines = [];
  await inspect(data, { config, log: (line) => lines.push(line) });
  expect(lines.join("\n")).toMatch(warning);
  expect((await fit(mixed, { ...config, data: { label: "click" } })).said).not.toMatch(warning);
});

test("a warm start warns of labels and classes in another order than the source's", async () => {
  const text = siteTable("a,b,c", (site) => [site, -site, "xyz"[site % 3]], { rows: 100 });
  const source = await fit(text, { ...ONE_STEP, data: { label: ["a", "b", "c"] } });
  const saidWith = async (label, labels) =>
    (await fit(text, { ...ONE_STEP, data: { label }, labels, checkpoint: { warm_start: source.out } })).said;
  expect(await saidWith(["a", "b", "c"], {})).not.toContain("wrong weights");
  expect(await saidWith(["b", "a", "c"], {})).toContain("so b, a would start from the wrong weights");
  expect(await saidWith(["a", "b", "c"], { c: { classes: ["x", "z", "y"] } })).toContain('so "c=z", "c=y" would');
});

test("a huge outlier gets a warning unless the loss is Huber's, and a rare amount gets none", async () => {
  const saidOf = async (text, y) => (await fit(text, { ...ONE_STEP, labels: { y } })).said;
  const spoilt = column((u, row) => (row === 77 ? 1e9 : 10 * u));
  const amounts = column((u, row) => (row % 125 === 0 ? 10 + 100 * u : 0));
  expect(await saidOf(spoilt, {})).toMatch(/"y" has outliers, such as 1000000000.*labels\.y\.loss = "huber"/);
  expect(await saidOf(spoilt, { loss: "huber" })).not.toContain("outliers");
  expect(await saidOf(amounts, {})).not.toContain("outliers");
});

test("a label whose weights are all 0 gets a warning", async () => {
  const text = siteTable("y,w", (site) => [site, 0], { rows: 100 });
  const { said } = await fit(text, { ...ONE_STEP, labels: { y: { weight: "w" } } });
  expect(said).toMatch(/"w" is 0 in every sampled row.*labels\.y\.weight/);
});
