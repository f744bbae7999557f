// Version 0.1.0 wrote the fixtures, for random configs: see scripts/write-schema-fixtures.js.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { openKnownData, schemaInputs } from "../../dist/data/dataset.js";
import { lazySample } from "../../dist/data/infer/sample.js";
import { binaryLabel } from "../../dist/data/label.js";
import { emptyBatch } from "../../dist/data/loader/batch.js";
import { Batcher } from "../../dist/data/loader/batcher.js";
import { Encoder } from "../../dist/features/encoder.js";
import { inferSchema } from "../../dist/features/infer.js";
import { denseCount, tableUses } from "../../dist/features/schema.js";
import { readSchema } from "../../dist/features/upgrade.js";
import { loadKernels } from "../../dist/native/load.js";
import { digestBatches } from "./digest.js";
import { idFeature, numberFeature, schemaOf } from "./support.js";

const fixture = (name) => fileURLToPath(new URL(`../fixtures/schema-v1/${name}`, import.meta.url));
const CASES = readFileSync(fixture("cases.jsonl"), "utf8").trim().split("\n").map(JSON.parse);
const kernels = loadKernels({ threads: 1 });
const openData = (schema) => openKnownData([fixture("data.csv")], schema, {}, expect.fail);

test.each(CASES)("an upgraded schema gives the same tables and batches, bit for bit (%#)", async (saved) => {
  const schema = readSchema(saved.schema);
  const lookups = tableUses(schema).map(({ name, table, dim, pooling }) => `${name} ${table} ${dim} ${pooling}`);
  expect(lookups).toEqual(saved.lookups);
  const job = {
    schema,
    inputs: schemaInputs(await openData(schema), schema, "train"),
    batchSize: 16,
    badRows: "error",
  };
  const batcher = new Batcher(job, new Encoder(schema, kernels), kernels, expect.fail);
  const shape = { denseCount: denseCount(schema), lookups: lookups.length };
  expect(await digestBatches(batcher, emptyBatch(), shape)).toBe(saved.digest);
  expect(readSchema(JSON.parse(JSON.stringify(schema)))).toEqual(schema);
});

test.each(CASES)("the same config still gives the same schema (%#)", async ({ config, bucketsOnly, ...saved }) => {
  const upgraded = readSchema(saved.schema);
  const files = await openData(upgraded);
  const input = { file: files[0], sample: lazySample(files, kernels), labels: [binaryLabel("label")], dim: 4 };
  const { schema, features } = await inferSchema({
    ...input,
    roles: config.data,
    // That version left a column of times out.
    features: { ...(config.data?.timestamp === undefined && { at: { type: "ignore" } }), ...config.features },
    bucketsOnly,
  });
  // The fixtures' schemas were written before the mean weight was added to them.
  // They also say nothing of what a column's values mean.
  const columns = schema.columns.map(({ holds, missingWords, ...column }) => column);
  expect({ ...schema, columns, valueEncoding: 1, meanWeight: undefined }).toEqual(upgraded);
  expect(Object.entries(features)).toEqual(Object.entries(saved.features));
});

test("a log bucket that was saved without `missing` reads a missing number as 0", () => {
  const numbers = [{ name: "x", table: "x", dim: 2, pooling: "sum", edges: "log" }];
  const { features } = readSchema({ columns: ["x"], labels: [], numbers, ids: [], repeats: [] });
  expect(features).toMatchObject([{ kind: "bucket", edges: "log", missing: "zero" }]);
});

test.each([
  [{ version: 3 }, /"version"/],
  [{ features: [{ ...idFeature("user"), kind: "hologram" }] }, /"kind"/],
  [{ features: [idFeature("user", { dim: 0 })] }, /"dim"/],
  [{ features: [idFeature("user", { inputs: ["gone"] })] }, /gone.* is not among the columns of type id/],
  [{ features: [numberFeature("user")] }, /user.* is not among the columns of type number/],
])("a saved schema with %j is refused", (change, message) => {
  expect(() => readSchema({ ...schemaOf([idFeature("user")]), ...change })).toThrow(message);
});
