// Arrow's files, and Parquet's decimals and checksums, as pyarrow, pandas and polars wrote them.
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { parquetWriteBuffer } from "hyparquet-writer";
import { expect, test } from "vitest";
import { InputError } from "../../../dist/base/errors.js";
import { drain, lines, open, openToScore, RAW, range, read, refusal, saved } from "../support.js";
import { filesOf, tableRows, unpacked } from "../tables/support.js";

const ARROW_FILES = filesOf("arrow").filter(([name]) => !name.endsWith(".parquet"));

test("Arrow's types give their exact values", async () => {
  const { rows } = await tableRows(unpacked("arrow").file("lz4.feather"));
  expect(rows[0]).toMatchObject({
    uint32: 2 ** 32 - 1,
    int64: 2n ** 53n + 1n,
    uint64: 2n ** 64n - 1n,
    text: "é",
    bytes: "ab",
    category: "x",
    decimal: 2n ** 60n + 1n,
    date: new Date("2024-05-31"),
    nanos: new Date("2024-05-31T23:59:01.250Z"),
    words: ["a", "b"],
    "user.home.city": "Oslo",
    "items.kind": ["a", "b"],
  });
  expect(rows[1]).toMatchObject({ text: null, category: null, decimal: null, "user.age": null });
  expect(rows[11]).toMatchObject({ decimal: -0.25, date: new Date("1969-12-31"), nanos: new Date(-1) });
});

test.each(ARROW_FILES)("%s gives the values and batches of the same table in Parquet", async (name) => {
  const { file } = unpacked("arrow");
  const [arrow, parquet] = [await tableRows(file(name)), await tableRows(file("same.parquet"))];
  const { columns } = arrow.files[0];
  expect(arrow.rows).toEqual(
    parquet.rows.map((row) => Object.fromEntries(columns.map((column) => [column, row[column]]))),
  );
  const typeOf = (column) => (["float", "double", "int8"].includes(column) ? RAW : { type: "ids" });
  const features = Object.fromEntries(columns.slice(1).map((column) => [column, typeOf(column)]));
  const { schema } = await open(file(name), { features });
  const [own, judged] = [await openToScore(file(name), schema), await openToScore(file("same.parquet"), schema)];
  expect((await drain({ ...own, use: "train" })).rows).toEqual((await drain({ ...judged, use: "train" })).rows);
});

test("a struct that the config names is one weighted list, and a map whose keys it names is two lists", async () => {
  const { file } = unpacked("arrow");
  const config = { features: { user: { type: "ids" }, "weights.key": { type: "ids" } } };
  const [arrow, parquet] = [
    await tableRows(file("zstd.feather"), config),
    await tableRows(file("same.parquet"), config),
  ];
  expect(arrow.rows[0]).toEqual(parquet.rows[0]);
  expect(arrow.rows[0]).toMatchObject({
    user: [
      ["age", 30n],
      ["home.city", "Oslo"],
    ],
    "weights.key": ["a", "b"],
  });
});

test("long Arrow files are read in blocks, each with the dictionary that holds there", async () => {
  const { file } = unpacked("long");
  for (const name of ["deltas.arrow", "replaced.arrow"]) {
    const { rows, files } = await tableRows(file(name));
    expect(range(8, (at) => rows[10_000 * at].word)).toEqual(range(8, (at) => `w${at >> 1}`));
    expect([files[0].rows, files[0].blocks]).toEqual([80_000, name === "deltas.arrow" ? 1 : 2]);
  }
  expect((await tableRows(file("long.feather"))).rows.every(({ n }, at) => n === at % 100)).toBe(true);
});

test("a folder of Hugging Face's gives its Arrow files alone", async () => {
  const { file } = unpacked("arrow");
  for (const name of ["data-00000-of-00001.arrow", "cache-0f3a9c1d2e4b5a67.arrow"])
    file(`set/${name}`, readFileSync(file("stream.arrow")));
  for (const name of ["dataset_info.json", "state.json"]) file(`set/${name}`, '{\n  "a": 1\n}');
  expect((await tableRows(file("set"))).rows).toHaveLength(12);
});

test("an Arrow file that is cut, packed or damaged gets a message, and never another error", async () => {
  const { lz4, stream } = Object.fromEntries(ARROW_FILES.map(([name, bytes]) => [name.split(".")[0], bytes]));
  expect(await refusal(tableRows(saved(lz4.subarray(0, -3))))).toMatch(/cut off/);
  expect(await refusal(tableRows(saved(stream.subarray(0, -30))))).toMatch(/cut off/);
  expect((await tableRows(saved(stream.subarray(0, -8)))).notices).toEqual([expect.stringMatching(/may be cut off/)]);
  expect(await refusal(tableRows(saved(gzipSync(stream))))).toMatch(/Arrow.*plain file/);
  for (const bytes of [lz4, stream]) {
    for (let at = 8; at < bytes.length; at += 701) {
      const damaged = bytes.map((byte, place) => (place === at ? byte ^ 0x55 : byte));
      await tableRows(saved(damaged)).catch((error) => expect(error, `byte ${at}`).toBeInstanceOf(InputError));
    }
  }
});

test.each(["bytes", "integers"])("decimals stored as %s are exact as ids, numbers and labels", async (kind) => {
  const path = unpacked("parquet").file(`decimal-${kind}.parquet`);
  const text = lines([
    "int32,int64,wide,click",
    `7010,123456789012,${2n ** 60n + 1n},1`,
    "-0.05,0.000001,-0.123456789012345678,0",
    ",,,1",
  ]);
  const as = (feature, from = path) => read(from, { features: { int32: feature, int64: feature, wide: feature } });
  const [ids, numbers] = [(await as({ type: "id" })).rows, (await as(RAW)).rows];
  expect(ids[0]).toEqual({ click: 1, int32: [7010n], int64: [123456789012n], wide: [2n ** 60n + 1n] });
  expect(ids).toEqual((await as({ type: "id" }, saved(text))).rows);
  expect(numbers).toEqual((await as(RAW, saved(text))).rows);
  expect(numbers[0].int32).toBe(7010);
});

test("a released model reads a decimal id as it did in training, rounded", async () => {
  const opened = await open(unpacked("parquet").file("decimal-bytes.parquet"), { features: { wide: { type: "id" } } });
  const { rows } = await drain({ ...opened, schema: { ...opened.schema, valueEncoding: 1 } });
  expect(rows[0].wide).toEqual([2n ** 60n]);
});

test("decimals of varying length are exact too", async () => {
  const column = {
    name: "id",
    type: "BYTE_ARRAY",
    converted_type: "DECIMAL",
    scale: 2,
    precision: 30,
    repetition_type: "REQUIRED",
  };
  const data = [(2n ** 60n + 1n) * 100n, -150n];
  const bytes = parquetWriteBuffer({
    columnData: [{ name: "id", data }],
    schema: [{ name: "root", num_children: 1 }, column],
  });
  expect((await tableRows(saved(Buffer.from(bytes)))).rows).toEqual([{ id: 2n ** 60n + 1n }, { id: -1.5 }]);
});

test.each(["v1", "v2", "dictionary"])("a flipped bit in a %s page is refused by its checksum", async (kind) => {
  const path = unpacked("parquet").file(`crc-${kind}.parquet`);
  expect((await tableRows(path)).rows).toEqual(range(20, (at) => ({ item: 7001 + at })));
  const bytes = readFileSync(path);
  bytes[bytes.indexOf(Buffer.from(Int32Array.of(7010).buffer)) + 2] ^= 1;
  expect(await refusal(tableRows(saved(bytes)))).toMatch(/row group 1, column "item": .*does not match its checksum/);
});
