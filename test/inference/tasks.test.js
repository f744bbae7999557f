// Regression, multi-class and mixed models give the same predictions by every way of asking.
import { readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { evaluate, exportModel, inspect, predict, train } from "../../dist/index.js";
import { randomNumbers } from "../checkpoint/clicks.js";
import { onRanks } from "../cluster/support.js";
import { sharedScratch } from "../export/support.js";
import { post, startServer } from "../serve/support.js";
import { CLI, recloom } from "../support/run.js";

const file = sharedScratch();
/** In the model's order. CSV has to quote two of them, and a spreadsheet would run one. */
const CLASSES = ["plain", 'say "hi"', "a,b", "=1+1"];
const CLASS_COLUMNS = 'kind,kind=plain,"kind=say ""hi""","kind=a,b",kind==1+1';

/** The item decides the class and mostly the click. The price, in the millions, follows from the item and the size. */
function examples(count, seed) {
  const random = randomNumbers(seed);
  return Array.from({ length: count }, () => {
    const [item, size] = [Math.floor(12 * random()), Math.round(100 * random()) / 100];
    const price = Math.round(1e6 * (5 + item + 4 * size + 0.2 * random()));
    return { item: `i${item}`, size, price, kind: CLASSES[item % 4], click: Number(random() < (item < 6 ? 0.9 : 0.1)) };
  });
}

const jsonLines = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");
const ROWS = examples(50, 2);
const INSTANCES = ROWS.map(({ item, size }) => ({ item, size }));
const [DATA, PROBE] = [file("train.jsonl", jsonLines(examples(2000, 1))), file("probe.jsonl", jsonLines(ROWS))];
const MODELS = { regression: ["price"], multiclass: ["kind"], mixed: ["price", "kind", "click"] };

beforeAll(async () => {
  for (const [name, label] of Object.entries(MODELS)) {
    const ignored = MODELS.mixed.filter((one) => !label.includes(one)).map((one) => [one, { type: "ignore" }]);
    const config = {
      data: { train: DATA, label },
      labels: label.includes("kind") ? { kind: { classes: CLASSES } } : {},
      features: {
        item: { type: "id" },
        size: { type: "number", transform: "standardize" },
        ...Object.fromEntries(ignored),
      },
      model: { type: "widedeep", embedding_dim: 4, hidden: [16] },
      optimizer: { dense: { name: "adam", lr: 0.01 }, sparse: { name: "lazy_adam", lr: 0.05 } },
      train: { batch_size: 50, epochs: 4 },
    };
    await train(config, { out: file(name), threads: 1 });
    await exportModel({ modelDir: file(name), exportDir: file(`${name}-export`) });
  }
});

/** A library result as plain arrays by label. */
const byLabel = ({ probabilities, values, classes }) =>
  Object.fromEntries([...values, ...classes, ...probabilities].map(([label, column]) => [label, [...column]]));

async function predicted(model, data = PROBE, options = {}) {
  for await (const batch of predict(model, data, { threads: 1, ...options })) return batch;
}

test.for(Object.entries(MODELS))("%s: the run, its export, a Predictor and HTTP agree", async ([name, labels]) => {
  const expected = byLabel(await predicted(file(name)));
  expect(Object.keys(expected)).toEqual(labels);
  expect(byLabel(await predicted(file(`${name}-export`)))).toEqual(expected);

  const server = await startServer(file(`${name}-export`));
  expect(byLabel(await server.predictor.predict({ instances: INSTANCES }))).toEqual(expected);
  const inputs = { item: ROWS.map(({ item }) => item), size: ROWS.map(({ size }) => size) };
  const perInstance = ROWS.map((_, at) => Object.fromEntries(labels.map((label) => [label, expected[label][at]])));
  const only = labels.length === 1 ? expected[labels[0]] : undefined;
  // Sent together, so that they can share a batch.
  const [byRow, byColumn, ranked] = await Promise.all([
    post(server, { instances: INSTANCES }),
    post(server, { inputs }),
    post(server, { context: { size: ROWS[7].size }, instances: [{ item: ROWS[7].item }] }),
  ]);
  expect(byRow.predictions).toEqual(only ?? perInstance);
  expect(byColumn.outputs).toEqual(only ?? expected);
  expect(ranked.predictions).toEqual([(only ?? perInstance)[7]]);
});

test("each label is in the field for its task, in its own unit, and the metrics are those of the predictions", async () => {
  const { probabilities, values, classes } = await predicted(file("mixed"));
  expect([probabilities, values, classes].map((map) => [...map.keys()])).toEqual([["click"], ["price"], ["kind"]]);
  const mean = (of) => ROWS.reduce((sum, row, at) => sum + of(row, at), 0) / ROWS.length;
  const rmse = Math.sqrt(mean(({ price }, at) => (values.get("price")[at] - price) ** 2));
  // The prices' deviation is 3.6 million.
  expect(rmse).toBeLessThan(6e5);
  expect(classes.get("kind").map((one) => one.class)).toEqual(ROWS.map(({ kind }) => kind));
  for (const one of classes.get("kind"))
    expect(Object.values(one.probabilities).reduce((a, b) => a + b)).toBeCloseTo(1, 5);

  const { tasks } = await evaluate(file("mixed-export"), PROBE, { threads: 1, dump: file("dump") });
  expect(tasks.price.rmse / rmse).toBeCloseTo(1, 5);
  expect(tasks.kind.logloss).toBeCloseTo(
    mean(({ kind }, at) => -Math.log(classes.get("kind")[at].probabilities[kind])),
    5,
  );
  const dumped = (name, shape) => {
    const bytes = readFileSync(file(`dump/${name}_0.npy`));
    expect(bytes.toString("latin1", 0, 100)).toContain(`'shape': (${shape.join(", ")}`);
    const first = bytes.length - 4 * shape[0] * shape[1];
    return Array.from({ length: shape[1] }, (_, column) => bytes.readFloatLE(first + 4 * column));
  };
  const [{ price, kind, click }] = ROWS;
  expect(dumped("label", [50, 3])).toEqual([Math.fround(price), CLASSES.indexOf(kind), click]);
  expect(dumped("pred", [50, 6])).toEqual([
    values.get("price")[0],
    ...Object.values(classes.get("kind")[0].probabilities),
    probabilities.get("click")[0],
  ]);
});

test("the CSV quotes class names, keeps every digit, and leaves a skipped row's cells empty", async () => {
  const rows = [...ROWS.slice(0, 20), { ...ROWS[0], size: "huge" }];
  const data = file("skipping.jsonl", jsonLines(rows));
  const flags = ["--keep", "price", "--set", "data.bad_rows=skip", "--threads", "1"];
  const { stdout, stderr } = await recloom(["predict", file("mixed"), data, ...flags]);
  const [header, ...lines] = stdout.trimEnd().split("\n");
  expect(header, stderr).toBe(`price_input,price,${CLASS_COLUMNS},click`);
  expect(lines.pop()).toMatch(/^\d*,{7}$/);

  const { price, kind, click } = byLabel(
    await predicted(file("mixed"), data, { config: { data: { bad_rows: "skip" } } }),
  );
  expect([price[20], kind[20], click[20]]).toEqual([Number.NaN, null, Number.NaN]);
  const cells = ["plain", '"say ""hi"""', '"a,b"', "'=1+1"];
  for (const [at, line] of lines.entries()) {
    const [before, after] = line.split(`,${cells[CLASSES.indexOf(rows[at].kind)]},`);
    const numbers = `${before},${after}`.split(",").slice(1).map(Math.fround);
    expect(numbers).toEqual([price[at], ...Object.values(kind[at].probabilities), click[at]]);
  }
});

test("the metadata names the outputs as predict does", async () => {
  const { url } = await startServer(file("mixed-export"));
  const { metadata } = await (await fetch(`${url}/v1/models/default/metadata`)).json();
  const { outputs } = metadata.signature_def.signature_def.serving_default;
  expect(Object.values(outputs).map(({ name, dtype }) => [name, dtype])).toEqual([
    ["price", "DT_FLOAT"],
    ["kind", "DT_STRING"],
    ...CLASSES.map((name) => [`kind=${name}`, "DT_FLOAT"]),
    ["click", "DT_FLOAT"],
  ]);
});

test("an answer with too many probabilities is refused", async () => {
  const classes = [...CLASSES, ...Array.from({ length: 996 }, (_, number) => `other${number}`)];
  const config = {
    data: { train: PROBE, label: "kind" },
    labels: { kind: { classes } },
    train: { steps: 1, batch_size: 50 },
  };
  await train({ ...config, model: { type: "dcnv2", hidden: [4] } }, { out: file("wide"), threads: 1 });
  const server = await startServer(file("wide"));
  expect(await post(server, { instances: Array(4001).fill({ item: "i1" }) })).toMatchObject({
    status: 413,
    error: expect.stringMatching(/with 1,000 classes.*send at most 4,000 instances/),
  });
});

test("an answer of as many probabilities for binary labels is given", { tags: ["slow"] }, async () => {
  const label = Array.from({ length: 41 }, (_, number) => `y${number}`);
  const rows = ROWS.map(({ item, click }) => ({ item, ...Object.fromEntries(label.map((name) => [name, click])) }));
  const out = file("many-labels");
  await train({ data: { label }, model: { hidden: [2], embedding_dim: 2 }, train: { steps: 1 } }, { rows, out });
  const { predictor } = await startServer(out, { maxInstances: 100_000 });
  const { probabilities } = await predictor.predict({ inputs: { item: Array(100_000).fill("i1") } });
  expect(probabilities.get("y40")).toHaveLength(100_000);
});

test("inspecting an export names each label's task, as inspecting its run does", async () => {
  const { tasks } = await inspect(file("mixed-export"));
  expect(tasks).toEqual((await inspect(file("mixed"))).tasks);
  expect((await recloom(["inspect", file("mixed-export")])).stdout).toMatch(/^Label price: regression/m);
});

test("ranks predict and evaluate a mixed model as one process does", { tags: ["slow"] }, async (context) => {
  const alone = await recloom(["predict", file("mixed"), DATA, "--threads", "1"]);
  const together = await onRanks(context, 2, [CLI, "predict", file("mixed"), DATA, "--threads", "1"]);
  expect(together.stdout.split("\n"), together.stderr).toHaveLength(2002);
  expect(together.stdout).toBe(alone.stdout);
  const { tasks } = await evaluate(file("mixed"), DATA, { threads: 1 });
  const shared = JSON.parse(
    (await onRanks(context, 2, [CLI, "eval", file("mixed-export"), DATA, "--json", "--threads", "1"])).stdout,
  );
  expect(shared.tasks.price.rmse / tasks.price.rmse).toBeCloseTo(1, 6);
  expect(shared.tasks.kind.logloss).toBeCloseTo(tasks.kind.logloss, 6);
  expect(shared.tasks.click.auc).toBeCloseTo(tasks.click.auc, 6);
});
