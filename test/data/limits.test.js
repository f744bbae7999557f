import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { lines, open, range, read, readCells, refusal, saved } from "./support.js";

const TOO_LONG = "x".repeat(17 * 2 ** 20);

test.each([
  ["the only line", () => TOO_LONG, 1],
  ["a plain file", () => `label,x\n1,a\n0,${TOO_LONG}\n1,b\n`, 3],
  ["gzip", () => gzipSync(`label,x\n1,a\n0,${TOO_LONG}\n1,b\n`, { level: 1 }), 3],
])("a row over 16 MiB is refused: %s", async (_, content, line) => {
  expect(await refusal(read(saved(content())))).toContain(`line ${line}: a row is longer than the limit of 16 MiB`);
});

test("a list may hold 65,536 ids and no more", async () => {
  const readList = (length) => readCells(["1", range(length).join("|")], { type: "ids" });
  expect((await readList(65_536))[1]).toEqual(range(65_536, BigInt));
  expect(await refusal(readList(65_537))).toMatch(/line 3, column 2 \("x"\): .*limit of 65,536 ids/);
});

test("a file may have 10,000 columns and no more", async () => {
  const wide = (columns) =>
    saved(lines([`label,${range(columns - 1, (at) => `x${at}`)}`, `${range(columns, () => 1)}`]));
  expect((await open(wide(10_000))).schema.features).toHaveLength(9999);
  for (const columns of [10_001, 200_000]) {
    expect(await refusal(open(wide(columns)))).toMatch(/line 1: .*limit of 10,000 columns/);
  }
});

test.each([
  ["JSON Lines, in one row", () => [`{"label":1,${range(20_000, (at) => `"k${at}":1`)}}`]],
  ["JSON Lines, one in each row", () => range(20_000, (at) => `{"label":1,"k${at}":1}`)],
  ["libffm's fields", () => range(20_000, (at) => `1 ${at}:1:1`)],
])("too many keys are refused: %s", async (_, rows) => {
  expect(await refusal(open(saved(lines(rows()))))).toMatch(/more than the limit of 10,000 columns/);
});

test("keys beyond those that the search's scanner learns are all found", async () => {
  const { files } = await open(saved(lines(range(600, (at) => `{"label":${at % 2},"k${at}":1}`))));
  expect(files[0].columns).toEqual(["label", ...range(600, (at) => `k${at}`)]);
});
