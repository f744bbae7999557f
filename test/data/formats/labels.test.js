// Every kind of label means the same, and is refused alike, in every format and with either kernels.
import { dirname } from "node:path";
import { gzipSync } from "node:zlib";
import { parquetWriteBuffer } from "hyparquet-writer";
import { describe, expect, test } from "vitest";
import { countClasses } from "../../../dist/data/count-classes.js";
import { openKnownData, schemaInputs } from "../../../dist/data/dataset.js";
import { npyParts } from "../../../dist/data/formats/npy/npy.js";
import { emptyBatch, START } from "../../../dist/data/loader/batch.js";
import { Batcher } from "../../../dist/data/loader/batcher.js";
import { Encoder } from "../../../dist/features/encoder.js";
import { referenceKernels } from "../../../dist/native/kernels.js";
import { loadKernels } from "../../../dist/native/load.js";
import { numberFeature, schemaOf } from "../../features/support.js";
import { example, framed } from "../../support/examples.js";
import { scratch } from "../../support/run.js";
import { lines, range, refusal, saved } from "../support.js";

const BACK_ENDS = [loadKernels({ threads: 1 }), referenceKernels];
const ORDER = { seed: 1, shuffleRows: 0, shuffleBlocks: false, epochs: 1, dropRemainder: false, from: START };

const csv = (rows, delimiter = ",") =>
  lines([Object.keys(rows[0]), ...rows.map(Object.values)].map((cells) => cells.join(delimiter)));

function exampleFeature(value) {
  if (value === null) return {};
  if (typeof value === "string") return { bytes: [value] };
  return Number.isInteger(value) ? { ints: [value] } : { floats: [value] };
}

function parquet(rows) {
  const columnData = Object.keys(rows[0]).map((name) => ({ name, data: rows.map((row) => row[name]) }));
  return Buffer.from(parquetWriteBuffer({ columnData }));
}

function libsvm({ label, ...others }) {
  return [label, ...Object.entries(others).map(([name, value]) => `${name.slice(1)}:${value ?? "NaN"}`)].join(" ");
}

function npyDay(rows) {
  const folder = scratch();
  const save = (part, values) => folder.file(`day_0_${part}.npy`, Buffer.concat(npyParts(values, [rows.length, 1])));
  save("dense", new Int32Array(rows.length));
  return dirname(save("labels", Float64Array.from(rows.map(({ label }) => label ?? Number.NaN))));
}

const toExample = (row) =>
  example(Object.fromEntries(Object.entries(row).map(([name, value]) => [name, exampleFeature(value)])));

/** How each format holds rows, and how a message names the second one. */
const FORMATS = {
  csv: [(rows) => [saved(csv(rows))], "line 3"],
  "tsv.gz": [(rows) => [saved(gzipSync(csv(rows, "\t")))], "line 3"],
  jsonl: [(rows) => [saved(lines(rows.map((row) => JSON.stringify(row))))], "line 2"],
  libsvm: [(rows) => [saved(lines(rows.map(libsvm)))], "line 2"],
  parquet: [(rows) => [saved(parquet(rows))], "row 2"],
  tfrecord: [(rows) => [saved(framed(...rows.map(toExample)))], "record 2"],
  objects: [(rows) => rows, "row 2"],
  npy: [(rows) => [npyDay(rows)], "row 2"],
};

/** The columns are named as libsvm's are. */
function schemaWith(labels, feature = "f9") {
  const schema = schemaOf([numberFeature(feature)], { labels });
  const amounts = labels.flatMap(({ outOf, weightColumn }) => [outOf ?? [], weightColumn ?? []].flat());
  return { ...schema, header: [...new Set([...schema.header, ...amounts])] };
}

async function readLabels(data, schema, kernels, { use = "train", badRows = "error", decimal } = {}) {
  const files = await openKnownData(data, schema, { decimal }, () => {});
  const order = use === "train" ? ORDER : undefined;
  const job = { schema, inputs: schemaInputs(files, schema, use), batchSize: 10_000, badRows, order };
  const [batcher, batch] = [new Batcher(job, new Encoder(schema, kernels), kernels, () => {}), emptyBatch()];
  await batcher.next(batch).finally(() => batcher.close());
  const [labels, weights] = [batch.labels, batch.labelWeights].map((all) => [
    ...all.subarray(0, batch.rows * schema.labels.length),
  ]);
  return { labels, weights, skipped: batcher.skipped };
}

const number = (range, more) => ({ name: "label", values: { kind: "number", ...range }, ...more });
const classes = (...names) => ({ name: "label", values: { kind: "class", classes: names } });
const binary = (name, more) => ({ name, values: { kind: "binary" }, ...more });
const ratio = (more) => number({ min: 0, max: 1 }, { outOf: "f1", ...more });
const column = (...values) => values.map((label) => ({ label }));
const table = (...rows) =>
  rows.map(([label, ...others]) => ({ label, ...Object.fromEntries(others.map((one, at) => [`f${at + 1}`, one])) }));

const READINGS = {
  numbers: [[number()], column(1e9, -2.5, 0, 123456), { labels: [1e9, -2.5, 0, 123456], weights: [] }],
  probabilities: [[number({ min: 0, max: 1 })], column(0, 0.25, 1), { labels: [0, 0.25, 1] }],
  "numeric classes": [[classes("3.0", "-1", "0.10", "7")], column(7, 3, 0.1, -1), { labels: [3, 0, 2, 1] }],
  "text classes": [[classes("AA", "é", "7")], column("é", "7.0", "AA"), { labels: [1, 2, 0] }],
  "clicks out of impressions, with a weight": [
    [ratio({ weightColumn: "f2" })],
    table([1, 4, 0.5], [0, 0, 2], [3, 3, null]),
    { labels: [0.25, Number.NaN, 1], weights: [2, 0, 3] },
  ],
  "a funnel, in which one label is the total of the next": [
    [ratio(), ratio({ name: "f2", outOf: "label", after: "label" })],
    table([4, 8, 1], [0, 5, 0]),
    { labels: [0.5, 0.25, 0, Number.NaN], weights: [8, 4, 5, 0] },
  ],
  "a conversion after its click": [
    [binary("label"), binary("f1", { after: "label", optional: true })],
    table([1, 1], [1, 0], [0, 0], [0, null]),
    { labels: [1, 1, 1, 0, 0, 0, 0, Number.NaN] },
  ],
};

/** The second of two rows is bad. */
const FAULTS = {
  "text for a number": [[number()], column("1", "many"), /the label is "many", which is not a number; write plain/],
  "a number beyond float32": [[number()], column("1", "1e39"), /"1e39", which is not a number.*float32's range/],
  "a negative count": [
    [number({ min: 0 })],
    column(2, -3),
    /is -3, but the Poisson.*; correct it, or train with labels.label.loss = "squared" or "huber"$/,
  ],
  "a probability above 1": [[number({ min: 0, max: 1 })], column(0.5, 1.5), /is 1.5, but a probability is from 0 to 1/],
  "a new class": [[classes("1", "2", "3")], column(2, 4), /"4", which is none of the model's classes \(1, 2, 3\)/],
  "a third value": [[binary("label")], column(1, 4), /"4", but a binary.*labels.label.type = "regression"$/],
  "more clicks than impressions": [
    [ratio()],
    table([1, 2], [5, 3]),
    /"label" is 5, but it counts a part of "f1", which is 3; correct one of the two$/,
  ],
  "negative impressions": [[ratio()], table([1, 2], [0, -3]), /the total of "label" is "-3", which is not a number/],
  "a conversion without its click": [
    [binary("label"), binary("f1", { after: "label" })],
    table([1, 1], [0, 1]),
    /"f1" is 1, but it can only follow "label", which is 0; .*without labels.f1.after$/,
  ],
};

describe.each(Object.entries(FORMATS))("%s", (format, [write, place]) => {
  const canHold = (rows) =>
    rows.every(({ label, f1 }) => {
      const isNumber = typeof label === "number";
      return format === "npy" ? isNumber && f1 === undefined : isNumber || format !== "libsvm";
    });
  const cases = (all) => Object.entries(all).filter(([, [, rows]]) => canHold(rows));
  const prepare = (labels, rows) => [
    write(rows.map((row) => ({ ...row, f9: 2.5 }))),
    schemaWith(labels, format === "npy" ? "I1" : "f9"),
  ];

  test.each(cases(READINGS))("reads %s", async (_, [labels, rows, expected]) => {
    for (const kernels of BACK_ENDS)
      expect(await readLabels(...prepare(labels, rows), kernels)).toMatchObject(expected);
  });

  test.each(cases(FAULTS))("refuses %s, and skips it if asked", async (_, [labels, rows, pattern]) => {
    for (const kernels of BACK_ENDS) {
      const message = await refusal(readLabels(...prepare(labels, rows), kernels));
      expect(message).toMatch(pattern);
      expect(message).toContain(place);
      expect(message).not.toMatch(/skip|pass over/);
      const skipping = await readLabels(...prepare(labels, rows), kernels, { badRows: "skip" });
      expect(skipping).toMatchObject({ skipped: 1, labels: { length: labels.length } });
    }
  });

  test("counts each class, the most common first", async () => {
    const values = range(3000, (row) => (row === 2900 ? 9 : row % 3 === 0 ? 2.5 : 7));
    const [data, schema] = prepare([number()], column(...values));
    const files = await openKnownData(data, schema, undefined, () => {});
    for (const kernels of BACK_ENDS) {
      expect(await countClasses(files, "label", 3, kernels)).toEqual([
        { name: "7", count: 1999 },
        { name: "2.5", count: 1000 },
        { name: "9", count: 1 },
      ]);
      expect(await countClasses(files, "label", 2, kernels)).toBeUndefined();
    }
  });
});

describe.each(BACK_ENDS)("with the $name kernels", (kernels) => {
  const semicolons = (...cells) => [saved(lines(["label;f9", ...cells.map((cell) => `${cell};0,5`)]))];

  test("numbers of equal value are one class, and codes that look like them are not", async () => {
    const cells = ["3", "3,0", "3.0", "+3", "3,000000e+00", "03", "4,50", "4.5", "1e2", "100", "-0,0"];
    const schema = schemaWith([classes("3", "03", "4.5", "1e2", "100", "0")]);
    const { labels } = await readLabels(semicolons(...cells), schema, kernels, { decimal: "," });
    expect(labels).toEqual([0, 0, 0, 0, 0, 1, 2, 2, 3, 4, 5]);
  });

  test("classes are counted as first spelled, without missing values and malformed rows", async () => {
    const data = semicolons("b", "4,50", "NA", "4,5", "", "z;z", "B", "4.5", "b");
    const files = await openKnownData(data, schemaWith([number()]), { decimal: "," }, () => {});
    expect(await countClasses(files, "label", 10, kernels)).toEqual([
      { name: "4.50", count: 3 },
      { name: "b", count: 2 },
      { name: "B", count: 1 },
    ]);
  });

  test("each of thousands of classes, across blocks, is counted and found", async () => {
    const names = range(5000, (at) => (at % 2 ? `item ${at}` : `${2500 - at}`));
    const data = [saved(csv(range(10_000, (row) => ({ label: names[row % 5000], f9: `${"0".repeat(60)}1` }))))];
    const schema = schemaWith([classes(...names)]);
    const files = await openKnownData(data, schema, undefined, () => {});
    expect(files[0].blocks).toBeGreaterThan(4);
    expect(await countClasses(files, "label", 5000, kernels)).toEqual(names.map((name) => ({ name, count: 2 })));
    expect((await readLabels(data, schema, kernels)).labels).toEqual(range(10_000, (row) => row % 5000));
  });

  test("evaluation weighs a label by its total alone, and needs no column of weights", async () => {
    const data = [saved(csv([{ label: 1, f1: 4, f9: 0 }]))];
    const read = await readLabels(data, schemaWith([ratio({ weightColumn: "f2" })]), kernels, { use: "evaluate" });
    expect(read).toMatchObject({ labels: [0.25], weights: [4] });
  });

  test("a label may weigh another, unless it is negative", async () => {
    const schema = schemaWith([binary("label", { weightColumn: "f1" }), number({}, { name: "f1" })]);
    const read = (f1) => readLabels([saved(csv([{ label: 1, f1, f9: 0 }]))], schema, kernels);
    expect(await read(30)).toMatchObject({ labels: [1, 30], weights: [30, 1] });
    expect(await refusal(read(-30))).toMatch(/is -30, but it is another label's total or weight too/);
  });

  test.each(["inf", "-Infinity", "1e400"])("a label of %s is refused", async (cell) => {
    expect(await refusal(readLabels(semicolons(cell), schemaWith([number()]), kernels))).toMatch(/is not a number/);
  });
});
