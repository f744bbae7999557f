// A whole model's files, judged by ONNX Runtime and TensorFlow. Starting Python is slow, so one process does all jobs.
/** @module-tag slow */
import { readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { beforeAll, expect, test } from "vitest";
import { evaluate, exportModel } from "../../../dist/index.js";
import { isRecommender, MODEL_TYPES, modelEntry } from "../../../dist/models/catalog.js";
import { fit, readJson } from "../../checkpoint/support.js";
import { python } from "../../support/python.js";
import { predictedRows, relativeGap, sharedScratch } from "../support.js";
import { columnsFor, csvOf, FEATURES, logRows, MORE_FEATURES, SEQUENCES, sideTables } from "./log.js";

const file = sharedScratch();
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const [ROWS, UNSEEN] = [logRows(200, 1), logRows(120, 2)];
const RANKERS = MODEL_TYPES.filter((type) => !isRecommender(type) && type !== "custom");
const RATES = {
  by_item: { type: "rate", columns: ["item"] },
  by_tag_and_age: { type: "rate", columns: ["tags", "age"] },
};
const LABELS = {
  click: {},
  sale: { after: "click" },
  genre: {},
  spent: { loss: "huber", huber_delta: 50 },
  visits: { loss: "tweedie" },
};
const SMALL = { embedding_dim: 4, hidden: [8] };

const [jobs, expected] = [{}, {}];

async function exported(name, options) {
  const exportDir = file(`${name}-out`);
  return (await exportModel({ modelDir: file(name), exportDir, gate: false, ...options })).path;
}

/** Returns the columns of its files. */
async function trained(name, { data, features, labels = { click: {} }, more = [], ...config }) {
  const columns = columnsFor({ ...features, ...Object.fromEntries(more.map((one) => [one])) }, Object.keys(labels));
  const train = file(`${name}.csv`, csvOf(ROWS, columns));
  const usual = { optimizer: { dense: { lr: 0.02 }, sparse: { lr: 0.1 } }, train: { batch_size: 50, epochs: 2 } };
  await fit({ ...usual, ...config, data: { train, ...data }, features, labels }, file(name));
  return columns;
}

async function addScoring(name, options, data, more) {
  const path = await exported(name, { wholeModel: true, savedModel: true, ...options });
  const key = options?.quantize ?? more?.key ?? name;
  jobs[key] = { do: "score", export: path, data, eager: more?.eager };
  expected[key] = await predictedRows(path, data);
}

async function addModel(name, config, options, more) {
  const unseen = file(`${name}-unseen.csv`, csvOf(UNSEEN, await trained(name, config)));
  await addScoring(name, options, unseen, more);
  return unseen;
}

const modelOf = (type, more) => ({ type, ...(type !== "lr" && SMALL), ...more });

/** Names that are no identifiers or that the files use themselves, times as numbers, and ids without a weight. */
async function addAwkwardJob() {
  const rowsOf = (rows) =>
    rows.map(({ click, user, item, price, likes, tags, born }, at) => ({
      click,
      用户: user,
      "1st": item,
      position: 1 + at,
      "prix €": price,
      logits: `l1:0.5|l2:nan|${likes || "l3:1.5"}`,
      name: tags,
      global_step: born && 1000 * Date.parse(born.replace(/^\d+/, "2004")),
    }));
  const features = {
    "prix €": FEATURES.price,
    logits: MORE_FEATURES.likes,
    name: FEATURES.tags,
    global_step: { type: "time", parts: ["hour"] },
    crossed: { columns: ["logits", "1st"], pooling: "mean" },
  };
  const roles = { user: "用户", item: "1st", timestamp: "position" };
  const data = { train: file("awkward.csv", csvOf(rowsOf(ROWS))), label: "click", ...roles };
  const train = { batch_size: 50, epochs: 2, holdout: 0 };
  await fit({ data, features, history: { length: 4 }, model: modelOf("dcn"), train }, file("awkward"));
  await addScoring("awkward", {}, file("awkward-unseen.csv", csvOf(rowsOf(UNSEEN))), { eager: true });
}

async function addScoringJobs() {
  for (const type of RANKERS) {
    const { user, item, price } = FEATURES;
    const features = { user, item, price, ...(modelEntry(type).needsSequence && SEQUENCES) };
    const labels = { click: {}, sale: {} };
    const groups = type === "twotower" && { groups: { item: ["item", "price"] }, group_hidden: { item: [8] } };
    await addModel(type, { features, labels, model: modelOf(type, groups) });
  }
  const all = { ...FEATURES, ...SEQUENCES, ...MORE_FEATURES };
  const data = { timestamp: "time" };
  const model = modelOf("mmoe", { members: 2, wide: true, batch_norm: true });
  const embedding = { precision: "bf16" };
  await addModel("features", { data, features: { ...all, ...RATES }, labels: LABELS, model, embedding });
  const { taste, views, class: keyword, "shop code": spaced } = all;
  const few = { taste, views, class: keyword, "shop code": spaced, tags: all.tags };
  const unseen = await addModel(
    "buckets",
    { features: few, model: modelOf("deepfm") },
    { asText: true },
    { eager: true },
  );
  for (const quantize of ["fp16", "int8"]) await addScoring("buckets", { quantize }, unseen);
  const bare = UNSEEN.slice(0, 3).map((row) => ({ ...row, tags: "" }));
  await addScoring("buckets", {}, file("bare.csv", csvOf(bare)), { key: "lists without a column" });
  await addModel("joined", {
    data: { ...data, user: "user", item: "item", join: sideTables(file) },
    features: { class: keyword, shape: { type: "vector", width: 2 }, added: { parts: ["month"] } },
    more: ["user", "item", "time", "brand"],
    history: { length: 4, attributes: ["country", "class"] },
    model: modelOf("din"),
  });
  // The released model has learned `True` and `2024-01-01`, and scores their other spellings alike.
  const spellings = "member,day,version,price\ntrue,2024-01-03T00:00:00.000Z,1.10,3\nno,1704326400000,1.1,\nx,,7,40\n";
  const modelDir = here("../../fixtures/spellings-v1/run");
  await addScoring("released", { modelDir }, file("spellings.csv", spellings));
}

const STEPS = { before: 3, after: 3 };
const TRAININGS = {
  transformer: {
    features: { item: FEATURES.item, ...SEQUENCES },
    model: modelOf("bst", { members: 2 }),
    // Where a gradient is only rounding errors, as that of the keys' bias is, Adam would blow them up.
    optimizer: { dense: { name: "adam", lr: 0.02, eps: 1e-4 }, sparse: { name: "adagrad", eps: 1e-4 } },
  },
  "batch norm": {
    features: { item: FEATURES.item, likes: MORE_FEATURES.likes, price: FEATURES.price },
    model: modelOf("dlrm", { bottom: [4], batch_norm: true, wide: true }),
    optimizer: {
      dense: { name: "momentum", nesterov: true, lr: 0.1, weight_decay: 0.01 },
      sparse: { name: "lazy_adam", lr: 0.05 },
      wide: { name: "ftrl", l1: 0.001, l2: 0.1, lr: 0.5 },
    },
    train: { clip_norm: 0.1 },
  },
  tasks: {
    data: { weight: "weight" },
    features: { item: FEATURES.item },
    more: ["weight"],
    labels: { ...LABELS, age: { loss: "poisson" }, views: { loss: "squared" } },
    model: modelOf("mmoe", { experts: 2, expert_hidden: [4] }),
    optimizer: { dense: { name: "sgd", lr: 1 }, sparse: { name: "sgd", lr: 20 } },
  },
};

const numbersOf = (rows) =>
  Object.fromEntries(
    Object.keys(rows[0]).map((name) => [
      name,
      rows.map(({ [name]: cell }) =>
        name === "genre" ? ["jazz", "pop", "rock"].indexOf(cell) : Number.parseFloat(cell),
      ),
    ]),
  );

/** Each step takes all rows, so that TensorFlow can take the run's last steps too. */
async function addTrainingJobs() {
  for (const [name, { train, ...config }] of Object.entries(TRAININGS)) {
    const steps = STEPS.before + STEPS.after;
    const checkpoint = { delta_every_steps: 1, max_to_keep: 0 };
    await trained(name, { ...config, checkpoint, train: { ...train, batch_size: ROWS.length, steps, holdout: 0 } });
    const [data, numbers] = [file(`${name}.csv`), numbersOf(ROWS)];
    const path = await exported(name, { checkpoint: STEPS.before, savedModelModes: ["serve", "train"] });
    jobs[name] = { do: "train", export: path, data, numbers, steps: STEPS.after };
    expected[name] = { before: await predictedRows(path, data), after: await predictedRows(file(name), data) };
  }
  const features = { item: FEATURES.item, price: FEATURES.price };
  const data = file(
    "modes-unseen.csv",
    csvOf(UNSEEN, await trained("modes", { features, model: modelOf("dcn", { dropout: 0.2 }) })),
  );
  const path = await exported("modes", { savedModelModes: ["eval", "train"] });
  jobs.modes = { do: "eager_modes", export: path, data, numbers: numbersOf(UNSEEN), steps: 30 };
  expected.modes = {
    scores: await predictedRows(path, data),
    logloss: (await evaluate(path, data, { threads: 1 })).logloss,
  };
}

let judged;
const results = (context) => {
  const run = python(context);
  judged ??= run(here("judge.py"), file("jobs.json", JSON.stringify(jobs))).then(JSON.parse);
  return judged;
};

beforeAll(async () => {
  await addScoringJobs();
  await addAwkwardJob();
  await addTrainingJobs();
});

test("every ranking model and every feature gives predict's scores, for unknown ids and missing values too", async (context) => {
  for (const [name, scores] of Object.entries(await results(context))) {
    if (jobs[name].do !== "score") continue;
    expect(new Set(expected[name].flat()).size, name).toBeGreaterThan(2);
    for (const runtime of ["onnx", "tensorflow"])
      expect.soft(relativeGap(scores[runtime], expected[name]), `${name} in ${runtime}`).toBeLessThan(1e-5);
  }
});

test("TensorFlow goes on training as the run itself did", async (context) => {
  const all = await results(context);
  for (const name of Object.keys(TRAININGS)) {
    const [{ scores, step }, { before, after }] = [all[name], expected[name]];
    expect.soft(relativeGap(before.flat(), after), name).toBeGreaterThan(0.01);
    expect.soft(relativeGap(scores, after), name).toBeLessThan(1e-5);
    expect(step).toBe(STEPS.before + STEPS.after);
  }
  const { trainable } = all["batch norm"];
  expect(trainable).toContain("tables/item/values");
  expect(trainable.filter((name) => !/^network\/.*\.(weight|bias)$|^tables\/\w+\/values$/.test(name))).toEqual([]);
});

test("TensorFlow 2 evaluates, takes gradients and trains", async (context) => {
  const { eval: outputs, without_gradient, dropped, losses } = (await results(context)).modes;
  expect(Object.keys(outputs).sort()).toEqual(["loss", "predictions/logits", "predictions/probabilities"]);
  expect(outputs.loss[0]).toBeCloseTo(expected.modes.logloss, 5);
  expect(relativeGap(outputs["predictions/probabilities"], expected.modes.scores)).toBeLessThan(1e-5);
  expect(without_gradient).toEqual([]);
  expect(dropped[0]).not.toBe(dropped[1]);
  expect(losses.at(-1)).toBeLessThan(0.9 * losses[0]);
});

test("an input's name suits both runtimes, and a position in the log has its unit", () => {
  const { inputs } = readJson(jobs.awkward.export, "signature.json");
  const inputFor = (name) => inputs.find(({ column }) => column === name);
  const names = ["用户", "1st", "prix €", "logits"].map((column) => inputFor(column).name);
  expect(names).toEqual(["用户", "column_1st", "prix__", "logits_1"]);
  expect(inputFor("position").unit).toMatch(/position in the log times 1,000,000/);
  expect(inputFor("global_step").unit).toBe("Unix microseconds");
});

test("the export describes its inputs, and how text becomes their ids", () => {
  const path = jobs.buckets.export;
  expect(readdirSync(path)).toEqual(expect.arrayContaining(["saved_model.pbtxt", "variables"]));
  expect(readdirSync(path)).not.toContain("saved_model.pb");
  const { inputs, outputs, encodings } = readJson(path, "signature.json");
  expect(inputs).toMatchObject([
    { name: "views", holds: "number", type: "float32", shape: [-1] },
    { name: "shop_code", column: "shop code", holds: "id", encoding: "hex", missing: "0" },
    // XXH64 of no bytes is 0xef46db3751d8e999.
    { name: "class_1", column: "class", missing: String(BigInt.asIntN(64, 0xef46db3751d8e999n)) },
    { name: "tags", holds: "ids", type: "int64", shape: [-1, -1] },
    { name: "tags_lengths", column: "tags", holds: "lengths", shape: [-1] },
    { name: "taste", holds: "vector", shape: [-1, 3] },
  ]);
  expect(outputs[0]).toEqual({ name: "probabilities", type: "float32", shape: [-1, 1], columns: ["click"] });
  expect(encodings.auto.examples).toContainEqual({ text: "18446744073709551615", ids: ["-1"] });
  const joined = readJson(jobs.joined.export, "signature.json").inputs.map(({ name }) => name);
  expect(joined.sort()).toEqual(["brand", "class_1", "item", "time", "user"]);
});
