import { expect, test } from "vitest";
import { hashed, open, read, readCells, refusal, saved } from "./support.js";

test("a whole number is its own id, to 64 bits", async () => {
  const ids = await readCells(["42", "42.0", '"42"', "0", "-1", "9007199254740993", "18446744073709551615"], {
    type: "id",
  });
  expect(ids.flat()).toEqual([42n, 42n, 42n, 0n, 2n ** 64n - 1n, 2n ** 53n + 1n, 2n ** 64n - 1n]);
});

test("other text is hashed with XXH64, and a missing value as the empty text", async () => {
  const texts = ["007", "42.5", "18446744073709551616", "né"];
  const ids = await readCells(["abc", "", "NA", ...texts], { type: "id" });
  // The first three are XXH64's published values.
  expect(ids.flat()).toEqual([0x44bc2cf5ad770999n, 0xef46db3751d8e999n, 0xef46db3751d8e999n, ...texts.map(hashed)]);
});

test("a hex column is unsigned, with missing as 0", async () => {
  const ids = await readCells(["10", "FFFFFFFF", "", "1234567890abcdef"], { encoding: "hex" });
  expect(ids.flat()).toEqual([16n, 0xffffffffn, 0n, 0x1234567890abcdefn]);
});

test.each(["|", ";", ",", " ", ", "])("a list is split at %j, stated to be one or not", async (separator) => {
  const cells = [[1, 22, 3].join(separator), "", "4"];
  for (const feature of [{ type: "ids" }, undefined]) {
    expect(await readCells(cells, feature)).toEqual([[1n, 22n, 3n], [], [4n]]);
  }
});

test.each([
  ["[1, 22]", [1n, 22n]],
  ["[ 1 22]", [1n, 22n]],
  ["['a b', 'c']", [hashed("a b"), hashed("c")]],
  ['["a","7"]', [hashed("a"), 7n]],
])("%s is a list, as Python or JSON writes it", async (cell, ids) => {
  expect(await readCells([cell, "[]", "[4]"])).toEqual([ids, [], [4n]]);
});

test("a stated list finds a separator that few rows have", async () => {
  const lists = await readCells([...Array(30).fill("a"), "b, c"], { type: "ids" });
  expect(lists.at(-1)).toEqual([hashed("b"), hashed("c")]);
});

const FILE = "label,item,history\n1,5,7|8\n0,6,\n";

test("features that name one table share it and its width", async () => {
  const { schema } = await open(saved(FILE), {
    features: { item: { dim: 6 }, history: { table: "item", pooling: "mean" } },
  });
  expect(schema.features).toMatchObject([
    { name: "item", table: "item", dim: 6, pooling: "sum" },
    { name: "history", table: "item", dim: 6, pooling: "mean", kind: "list" },
  ]);
});

test("a second look-up has its column's ids, after the buckets", async () => {
  const features = { again: { column: "history", table: "other" }, item: { buckets: [6] } };
  expect((await read(saved(FILE), { features })).rows).toEqual([
    { label: 1, history: [7n, 8n], item: [0n], again: [7n, 8n] },
    { label: 0, history: [], item: [1n], again: [] },
  ]);
});

test.each([
  [{ item: { dim: 6 }, history: { table: "item", dim: 8 } }, /share the table "item", but have dim 6 and 8/],
  [{ again: { column: "histroy" } }, /features.again.column is "histroy".*did you mean "history"/],
  [{ again: { column: "label" } }, /not read as ids/],
  [{ item: { column: "history" } }, /the data has a column "item"/],
  [{ item: { type: "id", transform: "log" } }, /features.item.transform does not apply to a column of type id/],
  [{ item: { dim: 2 }, Item: { dim: 3 } }, /features.Item describes the column "item" a second time/],
  [{ label: { type: "id" } }, /is the label, so it cannot be a feature/],
])("%j is refused", async (features, message) => {
  expect(await refusal(open(saved(FILE), { features }))).toMatch(message);
});
