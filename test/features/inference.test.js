import { expect, test } from "vitest";
import { inspect, train } from "../../dist/index.js";
import { hashed, lines, open, range, read, refusal, saved } from "../data/support.js";
import { probabilities, scratch, sharedPath } from "../support/run.js";

const scattered = (row) => (row * 7919) % 10_007;
const few = (row) => scattered(row) % 5;
const column = (name, cell, rows = 200) =>
  lines([`label\t${name}`, ...range(rows, (row) => `${row % 2}\t${cell(row)}`)]);

test.each([
  ["user_id", "unique", scattered, "id"],
  ["userId", "ascending", (row) => row, "id"],
  ["productid", "small", few, "id"],
  ["item", "small", few, "id"],
  ["C14", "small", few, "id"],
  ["banner_pos", "small", few, "id"],
  ["hour", "small", few, "id"],
  ["order_id", "in exponent notation", (row) => `1.${few(row)}E+18`, "id"],
  ["postal", "zero-padded", (row) => `0${scattered(row)}`, "id"],
  ["cookie", "huge", (row) => 1e12 + scattered(row), "id"],
  ["word", "text", (row) => `w${few(row)}`, "id"],
  ["id", "repeating", few, "id"],
  ["views", "small", few, "number"],
  ["wage_per_hour", "small", few, "number"],
  ["num_types", "small", few, "number"],
  ["total_bytes", "huge", (row) => 1e12 + scattered(row), "number"],
  ["price", "fractional or missing", (row) => (few(row) ? scattered(row) / 100 : "NA"), "number"],
  ["age", "with one mistake", (row) => (row === 9 ? "old" : few(row)), "number"],
  ["genres", "rarely several", (row) => (row % 40 ? few(row) : "1|2"), "ids"],
  ["seq", "ascending", (row) => row + 1, "it numbers the rows"],
  ["seq", "ascending in parts", (row) => row % 100, "it numbers the rows"],
  ["id", "unique past 2^53", (row) => 2n ** 63n + BigInt(scattered(row)), "it numbers the rows"],
  ["id", "unique text", (row) => `r-${scattered(row)}`, "it numbers the rows"],
  ["Unnamed: 0", "small", few, "it numbers the rows"],
  ["created_at", "in seconds", (row) => 1.7e9 + scattered(row), "time"],
  ["when", "in dates", (row) => `1${few(row)}/03/2024 10:00`, "time"],
  ["", "small", few, "it has no name"],
])("%j, %s, is inferred", async (name, _, cell, expected) => {
  const { features, ignored } = await open(saved(column(name, cell)));
  expect(ignored[0]?.reason ?? features[name].type).toBe(expected);
});

test("a long tail gets a logarithm, and other numbers are standardized", async () => {
  const transformOf = async (cell) => (await open(saved(column("x", cell)))).features.x.transform;
  expect(await transformOf((row) => 10 ** few(row))).toBe("log");
  expect(await transformOf(scattered)).toBe("standardize");
});

test("the config overrides what would be inferred", async () => {
  const { features } = await open(saved(column("id", (row) => row)), { features: { ID: { type: "id" } } });
  expect(features).toEqual({ id: { type: "id" } });
});

test("the sample is drawn from all files, and past their first rows", async () => {
  const late = column("x", (row) => (row < 20_000 ? few(row) : `w${few(row)}`), 40_000);
  expect((await open([saved(column("x", few)), saved(late)])).features.x.type).toBe("id");
});

test("inspect counts distinct and missing cells", async () => {
  const report = await inspect(saved("label,x\n1,a\n0,\n1,b\n0,a\n1,NA\n"));
  expect(report).toMatchObject({ estimated_rows: 5, config: { features: { x: { type: "id" } } } });
  expect(report.columns[1]).toEqual({ name: "x", type: "id", distinct: 2, missing: 2 });
});

test.each(["__proto__", "constructor", "a.b", "né 名", "2024", 'say "x"'])("a column may be named %s", async (name) => {
  const { file } = scratch();
  const path = file(
    "data.tsv",
    column(name, (row) => `w${row % 2}`, 40),
  );
  const config = { features: { [name]: { dim: 3 } } };
  expect(Object.entries((await read(path, config)).rows[0])).toContainEqual([name, [hashed("w0")]]);
  await train({ ...config, data: { train: path } }, { out: file("run") });
  expect(Object.entries((await inspect(path, { config })).config.features)).toEqual([[name, { type: "id", dim: 3 }]]);
  expect(new Set(await probabilities(file("run"), path)).size).toBe(2);
});

test("two columns of one name are refused", async () => {
  expect(await refusal(read(saved("label,x,x\n1,a,b\n")))).toMatch(/line 1: columns 2 and 3 are both named "x"/);
});

test("Criteo's columns are the same under a header", async (context) => {
  const [bare, headed] = ["rows.tsv", "train.tiny.csv"].map((name) => sharedPath(context, `formats/text/${name}`));
  expect((await open(headed)).features).toEqual({ Id: { type: "ignore" }, ...(await open(bare)).features });
});
