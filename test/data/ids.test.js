import { expect, test } from "vitest";
import { hashed, readCells } from "./support.js";

test("a whole number is its own id, to 64 bits", async () => {
  const ids = await readCells(["42", "42.0", '"42"', "0", "-1", "9007199254740993", "18446744073709551615"], {
    type: "id",
  });
  expect(ids.flat()).toEqual([42n, 42n, 42n, 0n, 2n ** 64n - 1n, 2n ** 53n + 1n, 2n ** 64n - 1n]);
});

test("other text is hashed with XXH64, and a missing value as the empty text", async () => {
  const texts = ["007", "4.2.5", "18446744073709551616", "né"];
  const ids = await readCells(["abc", "", "NA", ...texts], { type: "id" });
  // The first three are XXH64's published values.
  expect(ids.flat()).toEqual([0x44bc2cf5ad770999n, 0xef46db3751d8e999n, 0xef46db3751d8e999n, ...texts.map(hashed)]);
});

test("a hex column is unsigned, with missing as 0", async () => {
  const ids = await readCells(["10", "FFFFFFFF", "", "1234567890abcdef"], { encoding: "hex" });
  expect(ids.flat()).toEqual([16n, 0xffffffffn, 0n, 0x1234567890abcdefn]);
});

test.each(["|", ";", ",", " ", ", "])("a list is split at %j, whether or not its type is set", async (separator) => {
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

test("a column of type ids finds a separator that few rows have", async () => {
  const lists = await readCells([...Array(30).fill("a"), "b, c"], { type: "ids" });
  expect(lists.at(-1)).toEqual([hashed("b"), hashed("c")]);
});
