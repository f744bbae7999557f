// Every model and every task scores the same from its run, from its export, and in ONNX Runtime and TensorFlow.
// test/serve/stores.test.js takes each model through HTTP, and their tables through Redis and a bucket.
import { fileURLToPath } from "node:url";
import { beforeAll, expect, test } from "vitest";
import { predict } from "../../dist/inference/predict.js";
import { isRecommender, MODEL_TYPES, modelEntry } from "../../dist/models/catalog.js";
import { exportModel } from "../../dist/tools/export.js";
import { randomNumbers } from "../checkpoint/clicks.js";
import { fit } from "../checkpoint/support.js";
import { tasksCsv } from "../report/support.js";
import { python } from "../support/python.js";
import { allScores, largestGap, predictedRows, relativeGap, sharedScratch } from "./support.js";

const file = sharedScratch();

function rows(count, seed) {
  const random = randomNumbers(seed);
  const below = (size) => Math.floor(size * random());
  const orMissing = (value) => (random() < 0.15 ? ["", "NA"][below(2)] : value);
  const lines = Array.from({ length: count }, () => {
    // Text of every length up to 70 takes every path of the hash.
    const user = orMissing(
      [`é${"u".repeat(below(70))}`, `${below(30) - 9}`, `${below(9)}.0`, `00${below(9)}`, "18446744073709551615"][
        below(5)
      ],
    );
    const item = below(20 + 5 * seed);
    const tags = Array.from({ length: below(4) }, () => orMissing(`t${below(9)}`)).join("|");
    const numbers = [(100 * random() - 20).toFixed(2), below(9000) - 4, below(60), random().toFixed(3)].map(orMissing);
    return `${[Number(random() < (item % 2 ? 0.8 : 0.2)), below(2), user, orMissing(item.toString(16)), tags, ...numbers]}\n`;
  });
  return `click,buy,user,item,tags,price,views,age,share\n${lines.join("")}`;
}

const [data, unseen] = [file("train.csv", rows(600, 1)), file("unseen.csv", rows(150, 2))];

const FEATURES = {
  user: { type: "id" },
  item: { type: "id", encoding: "hex" },
  tags: { type: "ids", separator: "|", pooling: "mean" },
  tags_again: { column: "tags" },
  price: { type: "number", transform: "standardize" },
  views: { type: "number", transform: "log" },
  age: { type: "number", buckets: 4 },
  share: { type: "number", transform: "none", missing: "own" },
};
const SEQUENCE = { tags: { type: "sequence", separator: "|", max_length: 2, candidate: "user" } };
const RATES = {
  by_item: { type: "rate", columns: ["item"] },
  by_tag_and_age: { type: "rate", columns: ["tags", "age"] },
};
const WITH_RATES = ["bst", "mmoe"];
const TWO_MEMBERS = ["widedeep", "bst", "custom"];
const NORMALIZED = ["dcnv2", "bst", "mmoe", "multitower"];
const GROUPED = ["multitower", "multitask", "twotower"];
const TWO_LABELS = ["mmoe", "ple", "deepfm", "multitask", "dbmtl"];

/** Has the operations that no built-in model has on such inputs. */
const CUSTOM = {
  build(ops, { dense, embeddings, labelCount }) {
    const gate = ops.sigmoid(ops.linear("gate", ops.concat(dense, ops.constant(2, 3)), 4, { bias: false }));
    const rest = ops.linear("rest", ops.slice(embeddings, 0, 0), 4, { relu: true });
    const joined = ops.concat(ops.multiply(gate, ops.slice(embeddings, 3, 4)), rest, ops.softmax(dense));
    return ops.add(ops.linear("logit", ops.dropout(joined, 0.2), labelCount), ops.bias("prior", labelCount));
  },
};

const MODELS = MODEL_TYPES.filter((type) => !isRecommender(type));
const [expected, exports] = [{}, {}];

beforeAll(async () => {
  for (const type of MODELS) {
    const label = TWO_LABELS.includes(type) ? ["click", "buy"] : "click";
    const config = {
      data: { train: data, label, ...(type === "dcn" && { negative_sample_rate: 0.5 }) },
      features: {
        ...FEATURES,
        ...(modelEntry(type).needsSequence && SEQUENCE),
        ...(WITH_RATES.includes(type) && RATES),
        ...(label === "click" && { buy: { type: "ignore" } }),
      },
      model: {
        type,
        ...(type !== "lr" && { embedding_dim: 5, hidden: [8], dropout: 0.1 }),
        ...(NORMALIZED.includes(type) && { batch_norm: true }),
        ...(GROUPED.includes(type) && { groups: { item: ["item", "price"] }, group_hidden: { item: [8] } }),
        ...(TWO_MEMBERS.includes(type) && { members: 2 }),
      },
      optimizer: { dense: { lr: 0.02 }, sparse: { lr: 0.1 } },
      train: { batch_size: 50, epochs: 2 },
    };
    await fit(config, file(type), { model: type === "custom" ? CUSTOM : undefined });
    exports[type] = await exported(type);
    expected[type] = await predictedRows(file(type), unseen);
    const scores = expected[type].flat();
    expect(Math.max(...scores) - Math.min(...scores)).toBeGreaterThan(0.02);
  }
});

const exported = async (type, options) =>
  (await exportModel({ modelDir: file(type), exportDir: file(`${type}-out`), savedModel: true, ...options })).path;

test("from the export's files", async () => {
  for (const type of MODELS)
    expect(largestGap(await allScores(exports[type], unseen), expected[type].flat()), type).toBeLessThan(1e-6);
});

test("with the features' shares, which add up to the score", async () => {
  const few = file("few.csv", rows(3, 2));
  for (const type of MODELS) {
    for await (const { probabilities, explanations } of predict(exports[type], few, { threads: 1, explain: true })) {
      for (const [label, explained] of explanations) {
        const sums = explained.map(({ base, shares }) => Object.values(shares).reduce((sum, one) => sum + one, base));
        const sigmoids = sums.map((sum) => 1 / (1 + Math.exp(-sum)));
        expect(largestGap(sigmoids, [...probabilities.get(label)]), type).toBeLessThan(1e-6);
        expect(explained.filter(({ shares }) => shares.user !== 0).length, type).toBeGreaterThan(0);
      }
    }
  }
});

const SCORE_ALL = `
import json, runpy, sys, onnx, lean_tensorflow
example, *pairs = sys.argv[1:]
score = runpy.run_path(example)["score"]
results = []
for export, data in zip(pairs[::2], pairs[1::2]):
    onnx.checker.check_model(export + "/model.onnx", full_check=True)
    graph = onnx.load(export + "/model.onnx").graph
    scores = [score(export, data, runtime).ravel().tolist() for runtime in ("onnx", "tensorflow")]
    results.append({"names": [value.name for value in [*graph.input, *graph.output]], "scores": scores})
print(json.dumps(results))`;

const TASKS = {
  squared: { spent: {} },
  huber: { spent: { loss: "huber" } },
  poisson: { visits: { loss: "poisson" } },
  tweedie: { visits: { loss: "tweedie" } },
  multiclass: { genre: {} },
  esmm: { click: {}, sale: { after: "click" } },
  mixed: { sale: { after: "click" }, genre: {}, spent: {}, click: {} },
};

async function taskCase(name) {
  const labels = TASKS[name];
  const rows = file(`${name}.csv`, tasksCsv(200, Object.keys(labels)));
  const model = { type: name === "mixed" ? "mmoe" : "dcnv2", embedding_dim: 4, hidden: [8], wide: name === "mixed" };
  const optimizer = { dense: { lr: 0.02 } };
  await fit({ data: { train: rows }, labels, model, optimizer, train: { batch_size: 20, epochs: 1 } }, file(name));
  const scores = await predictedRows(file(name), rows);
  expect(new Set(scores.flat()).size).toBeGreaterThan(100);
  return { name, path: await exported(name), rows, scores };
}

test("in ONNX Runtime and TensorFlow, by the Python example", { tags: ["slow"] }, async (context) => {
  const run = python(context);
  const cases = MODELS.map((name) => ({ name, path: exports[name], rows: unseen, scores: expected[name] }));
  for (const quantize of ["fp16", "int8"]) {
    const path = await exported("deepfm", { quantize });
    cases.push({ name: quantize, path, rows: unseen, scores: await predictedRows(path, unseen) });
  }
  for (const name of Object.keys(TASKS)) cases.push(await taskCase(name));
  const example = fileURLToPath(new URL("../../examples/score-export.py", import.meta.url));
  const results = JSON.parse(await run("-c", SCORE_ALL, example, ...cases.flatMap(({ path, rows }) => [path, rows])));
  for (const [at, { name, scores }] of cases.entries())
    for (const theirs of results[at].scores) expect(relativeGap(theirs, scores), name).toBeLessThan(1e-5);
  expect(Object.fromEntries(cases.map(({ name }, at) => [name, results[at].names]))).toMatchObject({
    mmoe: ["dense", "counts", "embeddings", "probabilities", "logits"],
    dcnv2: ["dense", "embeddings", "probabilities", "logits"],
    deepfm: ["embeddings", "wide", "probabilities", "logits"],
    din: ["dense", "embeddings", "sequence_0", "sequence_0_lengths", "probabilities", "logits"],
    esmm: ["dense", "embeddings", "probabilities", "logits"],
    poisson: ["dense", "embeddings", "predictions"],
    mixed: ["dense", "embeddings", "wide", "predictions"],
  });
});
