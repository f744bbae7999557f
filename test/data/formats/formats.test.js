import { gzipSync } from "node:zlib";
import { parquetWriteBuffer } from "hyparquet-writer";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { InputError } from "../../../dist/base/errors.js";
import { openKnownData, openNewData, schemaInputs } from "../../../dist/data/dataset.js";
import { RowSource } from "../../../dist/data/loader/row-source.js";
import { Records } from "../../../dist/data/records.js";
import { fixedWords } from "../../../dist/data/schema/record-words.js";
import { testFolders } from "../../../dist/data/tables/find-files.js";
import { loadKernels } from "../../../dist/native/load.js";
import { seeded } from "../../native/support.js";
import { example, framed } from "../../support/examples.js";
import { scratch } from "../../support/run.js";
import { drain, hashed, lines, open, openToScore, RAW, range, read, refusal, saved } from "../support.js";

const PADDING = "p".repeat(150);
const single = (x, more) =>
  example({ label: { ints: [1] }, x: typeof x === "string" ? { bytes: [x] } : { floats: [x] }, ...more });
const packed = (xs, ids = 26 * xs.length) =>
  example({
    label: { ints: xs.map(() => 1) },
    dense_feature: { floats: xs.flatMap((x) => range(13, () => x)) },
    sparse_feature: { ints: range(ids, (id) => 2 ** 30 + id) },
  });
const chunks = (xs, size) => range(Math.ceil(xs.length / size), (at) => xs.slice(at * size, (at + 1) * size));
const parquet = (columns, rowGroupSize) =>
  Buffer.from(
    parquetWriteBuffer({ columnData: Object.entries(columns).map(([name, data]) => ({ name, data })), rowGroupSize }),
  );
const jsonl = (xs) => lines(xs.map((x) => JSON.stringify({ label: 1, x, pad: PADDING })));

/** Each format's file of the given numbers, and the column that holds them. */
const WRITERS = {
  csv: [
    (xs) =>
      lines([
        "label,x,pad",
        ...xs.map((x) => `1,${x},${x % 50 ? PADDING : '"a\nb"'}${x % 999 ? "" : "\nlabel,x,pad"}`),
      ]),
    "x",
  ],
  jsonl: [jsonl, "x"],
  "jsonl.gz": [(xs) => gzipSync(jsonl(xs)), "x"],
  libsvm: [(xs) => lines(["# made by hand", ...xs.map((x) => `1 1:${x} 7:1 # ${PADDING}`)]), "f1"],
  tfrecord: [(xs) => framed(...xs.map((x) => single(x, { pad: { bytes: [PADDING] } }))), "x"],
  "packed tfrecord": [(xs) => framed(...chunks(xs, 64).map((some) => packed(some))), "I1"],
  "packed tfrecord.gz": [(xs) => gzipSync(framed(...chunks(xs, 64).map((some) => packed(some)))), "I1"],
  parquet: [(xs) => parquet({ label: xs.map(() => 1), x: xs }, 700), "x"],
};

describe.each(Object.entries(WRITERS))("%s", (name, [write, column]) => {
  const config = { features: { [column]: RAW } };
  const xs = range(3000);
  const numbers = (rows) => rows.map((row) => row[column]);
  const content = write(xs);

  test("is read in order, shuffled without loss, and resumed", async () => {
    const data = await open(saved(content, "data"), config);
    expect(data.files[0].blocks > 1).toBe(!name.endsWith(".gz"));
    expect(Math.abs(data.files[0].rows - 3000)).toBeLessThan(300);
    expect(numbers((await drain(data)).rows)).toEqual(xs);
    const order = { shuffleRows: 500, batchSize: 170 };
    const { batches, rows } = await drain(data, order);
    expect(numbers(rows).sort((a, b) => a - b)).toEqual(xs);
    const resumed = await drain(data, { ...order, from: batches[9].position });
    expect(numbers(resumed.rows)).toEqual(numbers(rows).slice(1700));
  });

  test("skips the rows that it would read, and keeps a column's text", async () => {
    const { files, schema } = await open(saved(content, "data"), config);
    const inputs = schemaInputs(files, schema, "train").map((input) => ({
      ...input,
      keep: [files[0].columns.indexOf(column)],
    }));
    const records = new Records(fixedWords(schema));
    const source = new RowSource({ inputs, badRows: "error" }, records, loadKernels({ threads: 1 }), () => {});
    await source.seek(undefined, 0, 0);
    while ((await source.skip(97)) === 97) await source.read(records.rows + 3);
    expect(records.notes.map(({ kept }) => Number(kept[0]))).toEqual(xs.filter((x) => x % 100 >= 97));
    let rows = 0;
    for (const block of range(source.blockCount)) {
      await source.seek(5, block, 0, block + 1);
      rows += await source.skip(1e6);
    }
    expect(rows).toBe(3000);
  });

  test("is read or refused, whatever bytes are changed", async () => {
    const random = seeded(8);
    const valid = Buffer.from(write(range(12)));
    const { file } = scratch();
    for (const _ of range(name === "parquet" ? 300 : 40)) {
      const bytes = Buffer.from(valid.subarray(0, random.below(6) ? undefined : random.below(valid.length)));
      for (const _ of range(1 + random.below(3))) bytes[random.below(bytes.length || 1)] = random.word();
      const outcome = await read(file("data", bytes), config).catch((error) => error);
      if (outcome instanceof Error && !(outcome instanceof InputError)) throw outcome;
    }
  });
});

describe("bad input", () => {
  const records = range(3000, (x) => single(x, { pad: { bytes: [PADDING] } }));
  const whole = framed(...records);
  const size = whole.length / 3000;
  const flipped = (at) => Buffer.from(whole).fill(whole[at] ^ 1, at, at + 1);
  const firstOfBlock = Math.ceil(2 ** 18 / size);
  const late = range(3000, (x) => (x === 2500 ? "many" : String(x)));
  const huge = framed(Buffer.alloc(0));
  huge.writeUInt32LE(2 ** 31);
  huge.set(framed(huge.subarray(0, 8)).subarray(20), 8);

  test.each([
    ["a cut-off TFRecord", whole.subarray(0, -3), /record 3000: the file is cut off/],
    ["a cut-off gzip", gzipSync(whole).subarray(0, -200), /cut-off or damaged gzip/],
    ["a wrong checksum", flipped(2000 * size + 40), /record 2001: its checksum is wrong/],
    ["the same in a gzip", gzipSync(flipped(2000 * size + 40)), /record 2001: its checksum is wrong/],
    [
      "a damaged length where a block starts",
      flipped(firstOfBlock * size),
      `record ${firstOfBlock + 1}: the checksum of its length`,
    ],
    ["a record past the limit", Buffer.concat([whole, huge]), /record 3001: .* limit of 64 MiB/],
    ["a record that is no Example", framed(records[0], Buffer.from("text")), /record 2: it is not a tf.Example/],
    [
      "a record of the wrong length",
      framed(packed([1, 2]), packed([3, 4], 51)),
      /record 2: .*sparse_feature holds 51 values where 2 rows would have 52/,
    ],
    [
      "a late word in a TFRecord",
      framed(...late.map((x) => single(x))),
      /record 2501, column "x": "many" is not a number/,
    ],
    ["a late word in JSON", jsonl(late), /line 2501, column "x": "many" is not a number/],
    [
      "a late word in Parquet",
      parquet({ label: late.map(() => 1), x: late }, 700),
      /row 2501, column "x": "many" is not a number/,
    ],
    ["a late list", jsonl([...range(50), [1, 2]]), /line 51, column "x": there is a list of 2 values/],
    ["a cut-off line", jsonl(range(9)).slice(0, -9), /line 9, column \d+: this is not JSON: expected a closing quote/],
    ["a remark above JSON", `// clicks\n${jsonl([1, 2])}`, /line 1, column 1: this is not JSON/],
    ["a deep nest", `${jsonl([1])}{"x":${"[".repeat(1e5)}`, /line 2, column 69: .* limit of 64/],
    ["a long list", `{"label":1,"x":1,"tags":[${range(65_537)}]}`, /line 1, column "tags": .* limit of 65,536 ids/],
    ["a cut-off Parquet file", parquet({ label: [1], x: [1] }).subarray(0, -9), /cut-off Parquet file/],
    ["a word in libsvm", "1 2:0.5\n0 2:1\n1 2:x\n", /line 3, column 3: "2:x" is not index:value/],
  ])("%s is refused, with its place", async (name, content, message) => {
    const features = /wrong length|libsvm/.test(name) ? {} : { x: RAW };
    const path = saved(content, "data");
    const text = await refusal(read(path, { features }));
    expect(text).toContain(path);
    expect(text).toMatch(message);
  });

  test("a stated line_per_sample must fit", async () => {
    const path = saved(framed(packed([1, 2, 3, 4]), packed([5, 6, 7, 8])));
    expect((await read(path, { data: { line_per_sample: 4 } })).rows).toHaveLength(8);
    expect(await refusal(read(path, { data: { line_per_sample: 2 } }))).toMatch(/record 1: .*wrong length for 2 rows/);
  });

  test("infinity in a packed record is missing", async () => {
    const data = await open(saved(framed(packed([1, Number.POSITIVE_INFINITY, 3]))), { features: { I1: RAW } });
    const { rows, notices } = await drain(data);
    expect(rows.map((row) => row.I1)).toEqual([1, 0, 3]);
    expect(notices).toContainEqual(expect.stringMatching(/"I1" has infinite numbers/));
  });

  test.each([
    ["jsonl", jsonl(["1", "many", "3"]), "x"],
    ["parquet", parquet({ label: [1, 1, 1], x: ["1", "many", "3"] }), "x"],
  ])("a bad row of %s can be skipped, or keep its place", async (_, content, column) => {
    const data = await open(saved(content), { features: { [column]: RAW } });
    const { rows, skipped } = await drain(data, { badRows: "skip" });
    expect([rows.map((row) => row[column]), skipped]).toEqual([[1, 3], 1]);
    const { batches } = await drain(data, { badRows: "blank" });
    expect(batches[0].notes.map((note) => note.skipped)).toEqual([false, true, false]);
  });
});

test("a JSON value is the id that its text would be", async () => {
  const cells = [
    "42",
    "42.0",
    '"42"',
    "4.2e1",
    "18446744073709551615",
    "-1",
    '"007"',
    "2.50",
    "true",
    "null",
    '"caf\\u00e9"',
    "[7]",
  ];
  const { rows } = await read(
    saved(`\ufeff${lines([...cells.map((x) => `{"label":1,"x":${x}}`), "", '{"label":false}'], "\r\n")}`),
    { features: { x: { type: "id" } } },
  );
  const twoAndAHalf = 0x7ff0000040200000n;
  const others = [hashed("007"), twoAndAHalf, 1n, hashed(""), hashed("café")];
  expect(rows.flatMap(({ x }) => x)).toEqual([
    42n,
    42n,
    42n,
    42n,
    2n ** 64n - 1n,
    2n ** 64n - 1n,
    ...others,
    7n,
    hashed(""),
  ]);
});

test("a key that is absent or new in another file is named in a warning", async () => {
  const { schema } = await open(saved('{"label":1,"a":"x","b":"y"}\n'));
  const { rows, notices } = await drain(await openToScore(saved('{"A":5}\n'), schema));
  expect(rows).toMatchObject([{ a: [5n], b: [hashed("")] }]);
  expect(notices).toEqual([expect.stringMatching(/no sampled row of .* has b;/)]);
  const late = await read(saved(gzipSync(`${'{"label":1,"a":"x"}\n'.repeat(33_000)}{"label":1,"c":2}\n`)));
  expect(late.notices).toEqual([expect.stringMatching(/has "c" in rows other than those sampled/)]);
});

test("libsvm's indices are numbers if they have values, and else ids", async () => {
  const data = await open(saved("+1 qid:4 1:0.5 20:1 31:1\n-1 qid:4 20:1 9:0\n1 qid:5\n"), { features: { f1: RAW } });
  expect((await drain(data)).rows).toEqual([
    { label: 1, f1: 0.5, features: [20n, 31n] },
    { label: 0, f1: 0, features: [20n] },
    { label: 1, f1: 0, features: [] },
  ]);
  const { rows, notices } = await drain(await openToScore(saved("1:1 31:2\n"), data.schema));
  expect(rows).toMatchObject([{ f1: 1, features: [31n] }]);
  expect(notices).toEqual([expect.stringMatching(/index 31 is read as an id/)]);
});

test("libffm's fields are columns", async () => {
  const { rows } = await read(saved("1 0:0:0.5 1:7:1 2:9:1 1:8:1\n0 0:0:2 2:5:1\n"), { features: { f0: RAW } });
  expect(rows).toEqual([
    { label: 1, f0: 0.5, field_1: [7n, 8n], field_2: [9n] },
    { label: 0, f0: 2, field_1: [], field_2: [5n] },
  ]);
});

test("a folder of train and test folders is never trained on whole", async () => {
  const { file, folder } = scratch();
  const [train, test] = ["train", "test"].map((half) => file(`${half}/part.tfrecord`, framed(packed([1, 2]))));
  const { files, schema } = await open(folder);
  expect(files.map(({ path }) => path)).toEqual([train]);
  expect(await testFolders([folder, train])).toEqual([file("test")]);
  expect(await openKnownData([folder], schema, {}, () => {}, { split: "test" })).toMatchObject([{ path: test }]);
});

test("a repeated header is no row, even where every column is an id", async () => {
  const { schema } = await open(saved("label,user,item\n1,a,b\n"));
  const { rows } = await drain(await openToScore(saved('user,item\n1,2\n\ufeffuser,"item"\nuser,3\n'), schema));
  expect(rows.map(({ item }) => item)).toEqual([[2n], [3n]]);
});

test("a model's own names for Criteo's columns hold for a file without a header", async () => {
  const path = saved(`${["1", ...range(13), ...range(26, () => "68fd1e64")].join("\t")}\n`);
  const columns = range(40, (column) => (column === 0 ? "label" : `F${column}`));
  const { schema } = await open(path, { data: { columns } });
  expect((await openToScore(path, schema)).files[0].columns).toEqual(columns);
});

test.each(["jsonl", "libsvm", "tfrecord"])("finding the columns of %s leaves few rows to slow code", async (name) => {
  const scan = { jsonl: "scanJson", libsvm: "scanLibsvm", tfrecord: "scanExamples" }[name];
  const [write, column] = WRITERS[name];
  const path = saved(write(range(6000)));
  const spy = vi.spyOn(loadKernels({ threads: 1 }), scan);
  onTestFinished(() => spy.mockRestore());
  const [file] = await openNewData([path], {}, () => {});
  expect(file.columns).toContain(column);
  expect(file.blocks).toBeGreaterThan(2);
  // The scanner is called again after each row that it stops at.
  expect(spy.mock.calls.length).toBeGreaterThan(0);
  expect(spy.mock.calls.length).toBeLessThan(100);
});

test("a short gzip file that is cut off is refused with the place of the cut", async () => {
  // Stored and not packed, so that the cut falls in the last row: past the 8 bytes that end a gzip file.
  const cut = (content) => saved(gzipSync(content, { level: 0 }).subarray(0, -10));
  expect(await refusal(read(cut(jsonl(range(5)))))).toMatch(/cut-off.*in line 5\)/);
  expect(await refusal(read(cut(framed(single(1), single(2), single(3)))))).toMatch(/cut-off.*in record 3\)/);
});
