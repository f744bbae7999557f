// Files that other tools wrote, judged by those tools.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { openNewData } from "../../../dist/data/dataset.js";
import { recsdkLayoutOf } from "../../../dist/data/formats/tfrecord/packing.js";
import { idColumns, numberColumns } from "../../../dist/data/schema/data-schema.js";
import { convert, train } from "../../../dist/index.js";
import { parseId } from "../../../dist/native/scan/values/ids.js";
import { listFeature, numberFeature, schemaOf } from "../../features/support.js";
import { python } from "../../support/python.js";
import { probabilities, scratch, sharedPath } from "../../support/run.js";
import { drain, open, valuesIn } from "../support.js";

const PACKED = { label: /^label/, dense_feature: /^I/, sparse_feature: /^C/ };

/** As dump_values.py prints a cell. */
const asTexts = (value) =>
  [value]
    .flat()
    .filter((item) => item !== null && item !== undefined && !Number.isNaN(item))
    .map((item) => (item instanceof Date ? item.toJSON() : String(item)));

/** A schema that reads each column as it stands: fractions as numbers, all else as lists of ids. */
function plainSchema(file, isNumber) {
  const features = file.columns.map((name) => (isNumber(name) ? numberFeature(name) : listFeature(name)));
  const schema = schemaOf(features, { labels: [] });
  return {
    ...schema,
    columns: schema.columns.map((one) => (one.type === "ids" ? { ...one, separator: "\x01" } : one)),
  };
}

test(
  "every TFRecord and Parquet file gives the values that TensorFlow and Arrow read",
  { tags: ["slow"] },
  async (context) => {
    const script = fileURLToPath(new URL("dump_values.py", import.meta.url));
    const judged = JSON.parse(await python(context)(script, scratch().folder, sharedPath(context, "formats")));
    expect(Object.keys(judged)).toHaveLength(16);
    for (const [path, { count, stride, rows }] of Object.entries(judged)) {
      const judgedOf = (all) => {
        expect(all.length, path).toBe(count);
        return all.filter((_, at) => at % stride === 0);
      };
      const [file] = await openNewData([path], {}, () => {});
      const names = recsdkLayoutOf(file) ? Object.keys(PACKED) : file.columns;
      expect(names.toSorted(), path).toEqual([...new Set(rows.flatMap(Object.keys))].sort());
      const featureOf = new Map(
        file.columns.map((column) => [
          column,
          recsdkLayoutOf(file) ? names.find((name) => PACKED[name].test(column)) : column,
        ]),
      );
      const columnsOf = new Map(
        names.map((name) => [name, file.columns.filter((column) => featureOf.get(column) === name)]),
      );
      const floats = new Set(names.filter((name) => rows.some((row) => typeof row[name]?.[0] === "number")));
      const outline = (some, cellOf) => some.map((row) => names.map((name) => cellOf(row, name)).join(";"));
      const gathered = (convert) => (row, name) => columnsOf.get(name).flatMap((column) => convert(row[column]));

      expect(outline(judgedOf(await valuesIn(file)), gathered(asTexts)), path).toEqual(
        outline(rows, (row, name) => row[name] ?? []),
      );

      const schema = plainSchema(file, (column) => floats.has(featureOf.get(column)));
      const encoded = await drain({ schema, files: [file], notices: [], use: "predict" }, { batchSize: 333 });
      const expected = (row, name) =>
        floats.has(name)
          ? (row[name]?.length ? row[name] : [0]).map(Math.fround)
          : (row[name] ?? []).filter(Boolean).map((text) => parseId(text.trim()));
      expect(
        outline(
          judgedOf(encoded.rows),
          gathered((cell) => cell),
        ),
        path,
      ).toEqual(outline(rows, expected));
    }
  },
  180_000,
);

test("every text file gives the cells that splitting its lines does", async (context) => {
  const folder = sharedPath(context, "formats/text");
  for (const name of readdirSync(folder)) {
    const bytes = readFileSync(join(folder, name));
    const [file] = await openNewData([join(folder, name)], {}, () => {});
    const lines = String(name.endsWith(".gz") ? gunzipSync(bytes) : bytes).match(/[^\r\n]+/g);
    const read = (await valuesIn(file)).map((row) => Object.values(row).join());
    expect(read, name).toEqual(lines.slice(file.format === "criteo" ? 0 : 1).map((line) => line.replaceAll("\t", ",")));
  }
});

test.for([
  ["dlrm", ["label"], 13, 26],
  ["multihot", ["label"], 13, 26],
  ["widedeep", ["label"], 0, 39],
  ["mmoe", ["label_1", "label_2"], 11, 29],
])("RecSDK's %s layout is known without a config", async ([layout, labels, numbers, ids], context) => {
  const { files, schema } = await open(sharedPath(context, `formats/tfrecord/${layout}.tfrecord`));
  expect(recsdkLayoutOf(files[0])).toBe(layout);
  expect([schema.labels.map(({ name }) => name), numberColumns(schema).length, idColumns(schema).length]).toEqual([
    labels,
    numbers,
    ids,
  ]);
});

test("a model trained on text scores the same rows alike in every format", async (context) => {
  const shared = (name) => sharedPath(context, `formats/${name}`);
  const { file } = scratch();
  const text = shared("text/rows.tsv");
  const model = { type: "dlrm", embedding_dim: 4, bottom: [4], hidden: [8] };
  await train(
    { data: { train: text }, model, train: { epochs: 1, batch_size: 128 } },
    { out: file("run"), threads: 1 },
  );
  const scores = (path) => probabilities(file("run"), path, { threads: 1 });
  const expected = await scores(text);
  expect(new Set(expected).size).toBeGreaterThan(2000);
  for (const name of ["rows.jsonl", "rows.tfrecord"]) await convert(text, file(name));
  for (const path of [shared("parquet/rows.zstd.parquet"), file("rows.jsonl"), file("rows.tfrecord")])
    expect(await scores(path), path).toEqual(expected);
  for (const name of ["tfrecord/dlrm.tfrecord", "tfrecord/dlrm.tfrecord.gz", "npy/day_0_dense.npy"]) {
    const gaps = (await scores(shared(name))).map((score, row) => Math.abs(score - expected[row]));
    expect(gaps, name).toHaveLength(2048);
    expect(Math.max(...gaps), name).toBeLessThan(1e-6);
  }
}, 120_000);

test("a run knows a day, which is three files, as one that it has read", async (context) => {
  const data = { train: sharedPath(context, "formats/npy") };
  const config = { data, model: { type: "widedeep", hidden: [4] }, train: { epochs: 1 } };
  const options = { out: scratch().file("run"), threads: 1, resume: true };
  expect([(await train(config, options)).rows, (await train(config, options)).rows]).toEqual([2048, 0]);
});
