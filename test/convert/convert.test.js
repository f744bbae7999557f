import { existsSync, readdirSync, readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { synthText } from "../../dist/datasets/synth/synth.js";
import { convert, evaluate, multihot, readConfig, train } from "../../dist/index.js";
import { criteoRows, readNpz, refusal, SAMPLE_TABLES, SMALL_MODEL, tsv } from "../datasets/support.js";
import { expectClose, range } from "../native/support.js";
import { python } from "../support/python.js";
import { probabilities, recloom, scratch, sharedPath, start } from "../support/run.js";

const TYPED = ["jsonl", "parquet", "tfrecord"];
const ODD_ROWS = [
  "click,user_id,note,price,views,tags",
  '1,9007199254740993,"say ""hi"",\nthen go",1.5,3,a|b',
  "0,-7,é 🙂,NA,260.0,",
  "1,,007,0.1,,c",
].join("\n");

async function fit(file, data) {
  await train({ ...SMALL_MODEL, data: { train: data } }, { out: file("run"), threads: 1 });
  return file("run");
}

test("a model of Criteo's text scores every conversion of it the same, and the text comes back byte for byte", async (context) => {
  const { file } = scratch();
  const lines = readFileSync(sharedPath(context, "formats/text/rows.tsv"), "utf8").split(/(?<=\n)/, 512);
  const text = file("criteo.tsv", lines.join(""));
  const model = await fit(file, text);
  const expected = await probabilities(model, text);
  for (const ending of [...TYPED, "csv", "tsv.gz", "tfrecord.gz"]) {
    const result = await convert(text, file(`rows.${ending}`));
    expect([result.rows, result.not_carried_over]).toEqual([512, []]);
    expectClose(await probabilities(model, result.path), expected, 0, ending);
    await convert(result.path, file("back"), { to: "criteo", overwrite: true });
    expect(readFileSync(file("back")).equals(readFileSync(text)), ending).toBe(true);
  }
  for (const [name, options] of [
    ["days", { to: "npy" }],
    ["dlrm.tfrecord", { layout: "dlrm", linePerSample: 256 }],
  ]) {
    const { not_carried_over } = await convert(text, file(name), options);
    expect(not_carried_over.join()).toMatch(/missing number as 0/);
    expectClose(await probabilities(model, file(name)), expected, 1e-6, name);
    // Here the ids are integers, and must be hex again in text.
    for (const ending of ["csv", "jsonl"]) {
      const { path } = await convert(file(name), file(`${name}.${ending}`));
      expectClose(await probabilities(model, path), expected, 1e-6, path);
    }
  }
});

test("lists, text ids and fractions score the same after a chain of conversions", async () => {
  const { file } = scratch();
  let path = file("clicks.csv", [...synthText({ rows: 400 })].join(""));
  const model = await fit(file, path);
  const expected = await probabilities(model, path);
  for (const ending of ["jsonl.gz", "parquet", "tfrecord", "tsv"]) {
    ({ path } = await convert(path, file(`clicks.${ending}`)));
    expectClose(await probabilities(model, path), expected, 0, ending);
  }
});

test("TensorFlow, Arrow, NumPy and Python's JSON read what is written", { tags: ["slow"] }, async (context) => {
  const { file, folder } = scratch();
  const [odd, rows] = [file("odd.csv", ODD_ROWS), criteoRows(6)];
  for (const ending of [...TYPED, "tfrecord.gz"])
    await convert(odd, file(`odd.${ending}`), { config: { features: { note: { type: "id" } } } });
  const criteo = file("criteo.tsv", tsv(rows));
  await convert(criteo, file("dlrm.tfrecord"), { layout: "dlrm", linePerSample: 3 });
  await convert(criteo, file("widedeep.tfrecord"), { layout: "widedeep" });
  await convert(criteo, file("day_4"));
  const read = JSON.parse(await python(context)(fileURLToPath(new URL("read_converted.py", import.meta.url)), folder));
  const table = {
    click: ["1", "0", "1"],
    user_id: ["9007199254740993", "-7", null],
    note: ['say "hi",\nthen go', "é 🙂", "007"],
    price: ["1.5", null, "0.1"],
    views: ["3", "260", null],
    tags: [["a", "b"], null, ["c"]],
  };
  for (const name of ["jsonl", "parquet", "tfrecord", "tfrecord.gz"]) expect(read[name], name).toEqual(table);
  expect(read.types).toEqual(["int64", "int64", "string", "double", "int64", "list<element: string>"]);
  const criteoTable = {
    label: rows.map(([label]) => Number(label)),
    dense: rows.flatMap((cells) => cells.slice(1, 14).map(Number)),
    sparse: rows.flatMap((cells) => cells.slice(14).map((id) => Number(`0x0${id}`))),
  };
  for (const name of ["dlrm", "widedeep", "npy"]) expect(read[name], name).toEqual(criteoTable);
});

test("multi-hot days pass through RecSDK's layout and Parquet unchanged", async () => {
  const { file } = scratch();
  await convert(file("rows.tsv", tsv(criteoRows(64))), file("days/day_0"));
  await multihot(file("days"), file("multi"), { ...SAMPLE_TABLES, copyLabelsAndDense: true });
  await convert(file("multi"), file("multi.tfrecord"), { layout: "multihot", linePerSample: 16 });
  await convert(file("multi.tfrecord"), file("multi.parquet"));
  await convert(file("multi.parquet"), file("back"), { to: "npy" });
  const name = "day_0_sparse_multi_hot.npz";
  expect(await readNpz(file(`back/${name}`))).toEqual(await readNpz(file(`multi/${name}`)));
  expect(readFileSync(file("back/day_0_dense.npy")).equals(readFileSync(file("multi/day_0_dense.npy")))).toBe(true);
});

test("libsvm comes back as it was, and other rows say what they lose", async () => {
  const { file } = scratch();
  const text = "1 1:0.5 3:1 70:1\n0 1:2 2:-3.25 9:1\n1 2:4 3:1\n";
  await convert(file("in.libsvm", text), file("rows.parquet"));
  await convert(file("rows.parquet"), file("back.libsvm"));
  expect(readFileSync(file("back.libsvm"), "utf8")).toBe(text);
  const { not_carried_over } = await convert(
    file("in.csv", "click,price,site\nyes,1.5,a\nno,,b\nno,2.5,a\n"),
    file("out.svm"),
  );
  expect(readFileSync(file("out.svm"), "utf8")).toMatch(/^1 1:1.5 (\d+):1\n0 (?!\1)\d+:1\n0 1:2.5 \1:1\n$/);
  expect(not_carried_over.join()).toMatch(/keeps no names: price.*site are hashed/);
});

/** Rows long enough that the last lies beyond those by which types are first chosen. */
const lateChange = (last) =>
  `${["click,item_id,views,note", ...range(5000).map((row) => `${row % 2},${row % 9},${row % 7},${"x".repeat(1000)}`), last].join("\n")}\n`;

test("a column that needs a wider type far into a file gets it", { tags: ["slow"] }, async () => {
  const { file } = scratch();
  const features = { item_id: { type: "id" }, views: { type: "number" } };
  await convert(file("in.csv", lateChange("1,sku-1,0.5,x")), file("out.jsonl.gz"), { config: { features } });
  const lines = gunzipSync(readFileSync(file("out.jsonl.gz")))
    .toString()
    .trimEnd()
    .split("\n");
  expect([lines[1], lines[5000]].map(JSON.parse)).toMatchObject([
    { item_id: "1", views: 1 },
    { item_id: "sku-1", views: 0.5 },
  ]);
  const { code, stderr } = await recloom(["convert", "-", file("piped.jsonl")], { input: lateChange("1,sku-1,0.5,x") });
  expect([code, stderr]).toEqual([2, expect.stringMatching(/row 5001 \("item_id"\): the type changes here/)]);
  expect(readdirSync(file(".")).sort()).toEqual(["in.csv", "out.jsonl.gz"]);
});

test.for([
  ["in.csv", () => lateChange("1,2,many,x"), "out.parquet", {}, /in.csv, row 5001 \("views"\): "many" is not a number/],
  ["in.csv.gz", () => gzipSync(lateChange("")).subarray(0, -30), "out.tfrecord", {}, /cut-off or damaged gzip/],
  ["in.csv", () => lateChange("1,2"), "out.tsv", {}, /in.csv, line 5002/],
  ["in.csv", () => "label,tags\n1,[1 2]\n0,[1 ... 9]\n", "out.jsonl", {}, /row 2 \("tags"\).*tolist/],
  ["in.csv", () => "label,price,site\n1,2.5,abc\n", "out", { to: "npy" }, /row 1: the id in "site" is text/],
  ["in.csv", () => ODD_ROWS, "out", { to: "criteo" }, /I1 is absent/],
  ["in.csv", () => ODD_ROWS, "out.tfrecord", { layout: "dlrm" }, /has 1 label, 13 numbers and 26 id columns/],
  [
    "in.tsv",
    () => tsv(criteoRows(10)),
    "out.tfrecord",
    { layout: "dlrm", linePerSample: 4 },
    /`linePerSample: 2`, or `dropRemainder`/,
  ],
  ["in.tsv", () => tsv(criteoRows(10)), "out.tfrecord", { layout: "multihot" }, /the multihot layout has 3,2,1/],
  ["in.csv", () => ODD_ROWS, "out.xlsx", {}, /which format.*`to`/],
  ["in.csv", () => ODD_ROWS, "out.parquet.gz", {}, /cannot be gzipped/],
  ["in.csv", () => ODD_ROWS, "out.csv", { checkpoint: 3 }, /`checkpoint` has no effect on rows/],
])("refusal %# leaves no output", async ([name, content, output, options, message]) => {
  const { file, folder } = scratch();
  await expect(convert(file(name, content()), file(output), options)).rejects.toMatchObject(refusal(message));
  expect(readdirSync(folder, { recursive: true }).filter((path) => path !== "out")).toEqual([name]);
});

test("nothing is replaced unasked, and what is dropped is told", async () => {
  const { file } = scratch();
  const [input, output] = [file("in.tsv", tsv(criteoRows(10))), file("out.tfrecord", "precious")];
  const options = { layout: "dlrm", linePerSample: 4, dropRemainder: true };
  await expect(convert(input, output, options)).rejects.toMatchObject(refusal(/exists; add `overwrite`/));
  await expect(convert(input, input, { overwrite: true })).rejects.toMatchObject(refusal(/also the input/));
  expect(readFileSync(output, "utf8")).toBe("precious");
  const updates = [];
  const result = await convert(input, output, {
    ...options,
    overwrite: true,
    onProgress: (update) => updates.push(update),
  });
  expect([result.rows, result.not_carried_over[0]]).toEqual([8, expect.stringMatching(/Dropped the last 2 rows/)]);
  expect(updates.at(-1)).toEqual({ task: "Converting", done: 10, total: 10, unit: "row" });
  await convert(input, file("day_0"));
  await expect(convert(input, file("day_0_dense.npy"))).rejects.toMatchObject(refusal(/exists; add `overwrite`/));
});

test("files with other columns are joined by name", async () => {
  const { file } = scratch();
  file("parts/1.csv", "label;price\n1;1,5\n0;2,25\n");
  file("parts/2.csv", "site,PRICE,label\n=cmd(),3,1\n");
  const { not_carried_over } = await convert(file("parts"), file("all.csv"));
  expect(readFileSync(file("all.csv"), "utf8")).toBe("label,price,site\n1,1.5,\n0,2.25,\n1,3,=cmd()\n");
  expect(not_carried_over).toEqual([expect.stringMatching(/1 value of site: a spreadsheet would run/)]);
});

test("Ctrl-C leaves no half file", async () => {
  const { file, folder } = scratch();
  const child = start(["convert", "-", file("out.csv")]);
  const rows = "1,some-site\n".repeat(2000);
  child.stdin.write(`click,site\n${rows}`);
  const feeding = setInterval(() => child.stdin.write(rows), 20);
  while (readdirSync(folder).length === 0 && child.exitCode === null) await setTimeout(10);
  child.kill("SIGINT");
  const { signal } = await child.done.finally(() => clearInterval(feeding));
  expect([signal, readdirSync(folder)]).toEqual(["SIGINT", []]);
});

test("a pipeline.config becomes the same config in TOML", async (context) => {
  const [input, { file }] = [sharedPath(context, "formats/easyrec/dlrm_on_criteo.config"), scratch()];
  await expect(convert(input, file("out.csv"))).rejects.toMatchObject(refusal(/becomes TOML/));
  expect((await convert(input, file("out.toml"))).format).toBe("toml");
  expect([await readConfig(file("out.toml")), existsSync(file("out.csv"))]).toEqual([await readConfig(input), false]);
});

/** 300 rows whose label `target` takes these values in turn. */
const labelled = (values) =>
  `target,item,price\n${range(300)
    .map((row) => `${values[row % values.length]},i${row % 7},${(37 * row) % 101}.25\n`)
    .join("")}`;

test.each([
  ["regression", [1.5, -2.25, 30, 4]],
  ["multi-class", ["red", "green", "blue"]],
])("a %s label keeps its type and its meaning, and a day refuses it", async (_, values) => {
  const { file } = scratch();
  const input = file("rows.csv", labelled(values));
  const model = await fit(file, input);
  const expected = await evaluate(model, input);
  for (const ending of [...TYPED, "tsv"])
    expect(await evaluate(model, (await convert(input, file(`rows.${ending}`))).path), ending).toEqual(expected);
  const lines = readFileSync(file("rows.jsonl"), "utf8").split("\n", values.length);
  expect(lines.map((line) => JSON.parse(line).target)).toEqual(values);
  await expect(convert(input, file("day_0"))).rejects.toMatchObject(refusal(/"target" has more than two values/));
});

test("libsvm takes a label of numbers, but not one of named classes", async () => {
  const { file } = scratch();
  await convert(file("numbers.csv", labelled([1.5, -2.25, 30])), file("numbers.libsvm"));
  expect(readFileSync(file("numbers.libsvm"), "utf8").match(/^\S+/gm).slice(0, 3)).toEqual(["1.5", "-2.25", "30"]);
  await expect(convert(file("classes.csv", labelled(["a", "b", "c"])), file("classes.libsvm"))).rejects.toMatchObject(
    refusal(/row 1 \("target"\): libsvm needs a number/),
  );
});

test("a label that training would refuse is still copied", async () => {
  const { file } = scratch();
  const manyClasses = range(30_000).map((row) => `c${row % 5000},${row % 7}\n`);
  for (const [name, text, rows] of [
    ["constant", labelled([7]), 300],
    ["many", `target,item\n${manyClasses.join("")}`, 30_000],
  ])
    expect(await convert(file(`${name}.csv`, text), file(`${name}.jsonl`))).toMatchObject({ rows });
});
