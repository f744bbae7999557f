// Writes test/fixtures/schema-v1 with the code of version 0.1.0: random configs, the schema that it inferred for each,
// and a digest of the batches that it encoded. See write-released-fixtures.js for the checkout.
//   node scripts/write-schema-fixtures.js ../released OUT
import { mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { digestBatches } from "../test/features/digest.js";

const CASES = 40;
const [checkout, folder] = process.argv.slice(2);
const load = (path) => import(pathToFileURL(resolve(checkout, "dist", path)));
const { emptyBatch } = await load("data/batch.js");
const { Batcher } = await load("data/batcher.js");
const { lazySample, openNewData, schemaInputs } = await load("data/dataset.js");
const { inferSchema } = await load("data/infer.js");
const { denseCount, tableUses } = await load("data/schema.js");
const kernels = (await load("kernels/load.js")).loadKernels({ threads: 1 });

let state = 7;
function below(size) {
  state = (state * 48_271) % 2_147_483_647;
  return state % size;
}
const pick = (...choices) => choices[below(choices.length)];
const orMissing = (value) => (below(6) === 0 ? "" : value);

const CELLS = {
  price: () => orMissing((below(2000) - 300) / 10),
  user: () => orMissing(`u${below(9)}`),
  label: () => below(2),
  views: () => orMissing(2 ** below(12) - 2),
  tags: () => Array.from({ length: below(4) }, () => below(9)).join("|"),
  share: () => (1 + below(9)) / 10,
  item: () => (160 + below(16)).toString(16),
  at: () => 1.7e9 + below(1000),
};
const rows = Array.from({ length: 50 }, () => Object.values(CELLS).map((cell) => cell()));
const data = join(folder, "data.csv");
mkdirSync(folder);
writeFileSync(data, [Object.keys(CELLS), ...rows].map((row) => `${row}\n`).join(""));

const ignored = { type: "ignore" };
const table = () => pick({}, {}, { dim: 3 }, { table: "shared" }, { table: "shared", dim: 6 }, { pooling: "mean" });

function number() {
  const transform = pick({}, { transform: "log" }, { transform: "none" }, { transform: "standardize" });
  const scale = transform.transform === "standardize" ? pick({}, { mean: 1 }, { mean: -2, deviation: 0.5 }) : {};
  const buckets = pick({}, {}, { buckets: 4, ...table() }, { buckets: [0, 0.3, 30] });
  return {
    type: "number",
    ...transform,
    ...scale,
    ...buckets,
    ...pick({}, {}, { missing: "own" }, { missing: "zero" }),
  };
}

function randomConfig() {
  const own = {
    price: pick(number(), number(), undefined, ignored),
    user: pick(table(), table(), ignored),
    views: pick(number(), number(), undefined),
    tags: pick(table(), table(), ignored),
    share: pick(number(), undefined, ignored),
    item: pick(table(), { encoding: "hex", ...table() }, ignored),
  };
  const repeats = ["item", "tags", "user", "tags"]
    .filter((column) => own[column] !== ignored && below(3) === 0)
    .map((column, at) => [`again_${at}`, { column, ...pick({}, { table: `own_${at}`, dim: 2 }, { pooling: "mean" }) }]);
  return {
    data: { timestamp: pick("at", undefined), weight: pick("share", undefined), group: pick("user", undefined) },
    features: Object.fromEntries([...repeats, ...Object.entries(own).filter(([, feature]) => feature)]),
  };
}

const lines = [];
while (lines.length < CASES) {
  const [config, bucketsOnly] = [randomConfig(), below(4) === 0];
  const files = await openNewData([data], config, console.error);
  const input = { file: files[0], config, labels: ["label"], sample: lazySample(files, kernels), dim: 4 };
  const { schema, features } = await inferSchema({ ...input, bucketsNumbers: bucketsOnly });
  const job = { schema, inputs: schemaInputs(files, schema, "train"), batchSize: 16, badRows: "error" };
  const lookups = tableUses(schema).map(({ name, table, dim, pooling }) => `${name} ${table} ${dim} ${pooling}`);
  const shape = { denseCount: denseCount(schema), lookups: lookups.length };
  const digest = await digestBatches(new Batcher(job, kernels, console.error), emptyBatch(), shape);
  lines.push(`${JSON.stringify({ config, bucketsOnly, features, schema, lookups, digest })}\n`);
}
writeFileSync(join(folder, "cases.jsonl"), lines.join(""));
