// A table means the same whichever tool wrote it, in whichever format, and as a request or a program's rows.
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { openKnownData, schemaInputs } from "../../../dist/data/dataset.js";
import { emptyBatch } from "../../../dist/data/loader/batch.js";
import { Batcher } from "../../../dist/data/loader/batcher.js";
import { Encoder } from "../../../dist/features/encoder.js";
import { denseFeatures, tableUses } from "../../../dist/features/schema.js";
import { convert } from "../../../dist/index.js";
import { loadKernels } from "../../../dist/native/load.js";
import { RequestEncoder } from "../../../dist/serve/request/encoder.js";
import { seeded } from "../../native/support.js";
import { python } from "../../support/python.js";
import { scratch } from "../../support/run.js";
import { open, range } from "../support.js";

const ROWS = 120;
const DAY = 86_400_000;
const kernels = loadKernels({ threads: 1 });
const random = seeded(21);
const orNull = (draw) => () => (random.below(6) === 0 ? null : draw());
const several = (draw) => () => range(random.below(4), draw);

/** By column: its type in write_table.py, and how to draw a value. */
const COLUMNS = {
  click: ["whole", () => random.below(2)],
  is_new: ["boolean", () => random.below(2) === 1],
  opted_in: ["boolean", orNull(() => random.below(2) === 1)],
  item_id: ["whole", orNull(() => 12_345_678 + 1000 * random.below(9))],
  user_id: ["whole", () => 2n ** 60n + BigInt(random.below(9))],
  price: ["float64", orNull(() => random.below(1e6) / 100)],
  bid: ["float32", orNull(() => random.below(30) / 10)],
  rate: ["decimal", orNull(() => random.below(30) / 100)],
  region: ["string", orNull(() => random.pick(["NA", "EU", "APAC"]))],
  shop: ["string", () => random.pick(["café", "語😀", '5"-disk', "007", "1e5"])],
  day: ["date", () => new Date(Date.UTC(2024, 1, 25 + random.below(9)))],
  born: ["date", orNull(() => new Date(DAY * (random.below(20_000) - 10_000)))],
  shown_at: ["time", () => new Date(Date.UTC(2024, 2, 5) + random.below(14 * DAY))],
  opens_at: ["time of day", orNull(() => random.pick(["00:00:00", "09:30:05", "23:59:59"]))],
  tags: ["strings", several(() => `t${random.below(20)}`)],
  seen: ["wholes", several(() => random.below(5000))],
  topics: ["strings", several(() => `k${random.below(20)}:${random.below(100) / 8}`)],
  embedding: ["floats", () => range(4, () => (random.below(2000) - 1000) / 1000)],
  title: ["string", () => range(4, () => random.pick(["red", "Shoes,", "for", "the", "road"])).join(" ")],
  profile: ["struct", () => ({ country: random.pick(["FR", "NO", "JP"]), member: random.below(2) === 1 })],
};
const CONFIG = {
  data: { label: "click", timestamp: "shown_at" },
  features: {
    ...Object.fromEntries(["opted_in", "bid", "rate", "day", "shop"].map((name) => [name, { type: "id" }])),
    shown_at: { zone: "America/New_York" },
    born: { parts: ["age", "year", "day"] },
    title: { type: "text" },
  },
};

/** By feature, each row's values as text, so that a difference is named. */
function contentsOf({ rows, dense, offsets, ids, idWeights }, schema) {
  const contents = {};
  const denseColumns = denseFeatures(schema);
  for (const [at, { name }] of denseColumns.entries())
    contents[`${name} ${at}`] = range(rows, (row) => dense[row * denseColumns.length + at]).join();
  for (const [at, { name, weighted }] of tableUses(schema).entries()) {
    const [first, end] = [offsets[at * rows], offsets[(at + 1) * rows]];
    const parts = [
      offsets.subarray(at * rows, (at + 1) * rows).map((offset) => offset - first),
      ids.subarray(2 * first, 2 * end),
    ];
    contents[name] = [...parts, weighted ? idWeights.subarray(first, end) : []].join(" ");
  }
  return contents;
}

async function readData(data, schema) {
  const inputs = schemaInputs(await openKnownData(data, schema, {}, expect.fail), schema, "predict");
  const job = { schema, inputs, batchSize: ROWS, badRows: "error" };
  const [batcher, batch] = [new Batcher(job, new Encoder(schema, kernels), kernels, expect.fail), emptyBatch()];
  await batcher.next(batch);
  await batcher.close();
  return contentsOf(batch, schema);
}

async function readRequest(encode, schema) {
  const { words, starts } = await encode(
    new RequestEncoder(schema, { limits: { maxInstances: ROWS } }, kernels, expect.fail),
  );
  const batch = emptyBatch();
  new Encoder(schema, kernels).encode(words, starts, batch, "predict");
  return contentsOf(batch, schema);
}

test(
  "a random table gives the same batches from every writer, format and request",
  { tags: ["slow"] },
  async (context) => {
    const rows = range(ROWS, () =>
      Object.fromEntries(Object.entries(COLUMNS).map(([name, [, draw]]) => [name, draw()])),
    );
    const types = Object.fromEntries(Object.entries(COLUMNS).map(([name, [type]]) => [name, type]));
    const described = JSON.stringify({ types, rows }, (_, value) => (typeof value === "bigint" ? `${value}` : value));
    const { folder } = scratch();
    const script = fileURLToPath(new URL("write_table.py", import.meta.url));
    await python(context)(script, scratch().file("table.json", described), folder);
    const at = (name) => join(folder, name);
    for (const source of ["arrow.parquet", "pandas-numpy.csv"])
      for (const format of ["csv", "jsonl", "parquet", "tfrecord"])
        await convert(at(source), at(`converted-${source.slice(0, 5)}.${format}`), { config: CONFIG });
    const files = readdirSync(folder).map(at);
    expect(files).toHaveLength(16);
    const body = `{"instances": [${readFileSync(at("pandas-iso.jsonl"), "utf8").trim().split("\n")}]}`;

    let expected;
    for (const trainedOn of ["arrow.parquet", "pandas-python.csv", "pandas-iso.jsonl"]) {
      const { schema } = await open(at(trainedOn), CONFIG);
      const given = await readData(rows, schema);
      expected ??= given;
      expect(given, `trained on ${trainedOn}`).toEqual(expected);
      expect(schema.columns).toHaveLength(Object.keys(COLUMNS).length);
      for (const file of files) expect(await readData([file], schema), basename(file)).toEqual(expected);
      expect(await readRequest((encoder) => encoder.fromJson(Buffer.from(body)), schema)).toEqual(expected);
      expect(await readRequest((encoder) => encoder.fromValues({ instances: rows }), schema)).toEqual(expected);
    }
  },
  60_000,
);
