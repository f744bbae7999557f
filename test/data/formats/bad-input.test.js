import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { inspect, train } from "../../../dist/index.js";
import { scratch } from "../../support/run.js";
import { drain, lines, open, openToScore, RAW, range, read, refusal, saved } from "../support.js";

const CONFIG = {
  labels: { label: { type: "binary" } },
  features: { n: RAW, code: { encoding: "hex" }, note: { type: "id" } },
};
const HEADER = "label,n,code,note";
const valid = (n) => `${n % 2},${n},ab,${"x".repeat(200)}`;

const FAULTS = [
  ["a short row", "1,2", /column 3 \("code"\): the row has 2 fields where 4 are expected; mend it/],
  ["a long row", "1,2,ab,c,d", /column 5: the row has 5 fields where 4/],
  ["a third label", "2,2,ab,c", /column 1 \("label"\): the label is "2".*data.positive/],
  ["-1 among zeros", "-1,2,ab,c", /column 1 \("label"\): the label is "-1"/],
  ["no label", ",2,ab,c", /column 1 \("label"\): the label is missing/],
  ["text for a number", "1,many,ab,c", /column 2 \("n"\): "many" is not a number.*features.n.type/],
  ["a number past float32", "1,1e39,ab,c", /column 2 \("n"\): "1e39" is not a number/],
  ["text for hex", "1,2,xyz,c", /column 3 \("code"\): "xyz" is not an id of up to 16 hex digits/],
  ["an open quote", '1,2,ab,"c', /column 4 \("note"\): a quote opens here/],
];

describe.each([
  ["a small file", 4, (text) => text],
  ["a large shuffled file", 2500, (text) => text],
  ["a large file with CRLF", 2500, (text) => text.replaceAll("\n", "\r\n")],
  ["gzip", 2500, gzipSync],
])("in %s", (_, before, encode) => {
  test.each(FAULTS)("%s is reported with its line and column", async (_, row, message) => {
    // A title, a blank line and a cell of two lines set lines apart from rows.
    const above = lines(["Clicks", HEADER, '0,0,ab,"two\nlines"', "", ...range(before, valid)]);
    const path = saved(encode(above + lines([row, ...range(before / 2, valid)])));
    const refused = await refusal(read(path, CONFIG, { shuffleRows: 100 }));
    expect(refused).toContain(`${path}, line ${before + 6}, column`);
    expect(refused).toMatch(message);
    // Skipping rows by their label would bias the model.
    expect(refused.includes('data.bad_rows = "skip"')).toBe(!refused.includes("the label"));
  });
});

test.each([
  ["empty", "", /line 1: the file is empty/],
  ["blank", "\n \n", /the file is empty/],
  ["only a header", `${HEADER}\n`, /line 2: the file has a header but no rows/],
  ["a workbook", Buffer.from("d0cf11e0a1b11ae1", "hex"), /workbook.*save it as CSV/],
  ["JSON", '[{"label": 1}]\n', /is JSON/],
  ["binary", Buffer.from([7, 1, 10, 0, 0, 2]), /is not text/],
])("a file that is %s is refused by name", async (_, content, message) => {
  const path = saved(content);
  const refused = await refusal(read(path));
  expect(refused).toContain(path);
  expect(refused).toMatch(message);
});

test("training on a file without a label asks for its name", async () => {
  const training = train({ data: { train: saved("a,b\n1,2\n") } }, { out: scratch().file("run") });
  expect(await refusal(training)).toMatch(/data\.csv: which column is the label\? Name one with `data.label`: a, b/);
});

test("inspect fails when no row can be read", async () => {
  const path = saved("label,a,b\n1,2\n0,3\n");
  expect(await refusal(inspect(path))).toMatch(/no row can be read: .*line 2, column 3.*2 fields where 3 are expected/);
});

test("a missing file and an empty folder are refused", async () => {
  const { folder, file } = scratch();
  expect(await refusal(read(file("absent.csv")))).toMatch(/absent\.csv: there is no such file/);
  expect(await refusal(read(folder))).toMatch(/holds no data files/);
});

test("a later file that lacks a column is refused", async () => {
  const paths = [saved(lines([HEADER, valid(1)])), saved("label,n,note\n1,2,c\n", "later.csv")];
  expect(await refusal(read(paths, CONFIG))).toMatch(/later\.csv, line 1: no column is named "code"/);
});

describe("skipping bad rows", () => {
  const isBad = (n) => n % 7 === 6;
  const text = lines([HEADER, ...range(3000, (n) => (isBad(n) ? FAULTS[n % 8][1] : valid(n))), FAULTS[8][1]]);
  const kept = range(3000).filter((n) => !isBad(n));

  test.each([
    ["plain", text],
    ["gzip", gzipSync(text)],
  ])("counts each once, however many epochs: %s", async (_, content) => {
    const { rows, skipped, notices } = await read(saved(content), CONFIG, {
      badRows: "skip",
      shuffleRows: 500,
      epochs: 2,
    });
    expect(skipped).toBe(3001 - kept.length);
    expect(rows.map((row) => row.n).sort((a, b) => a - b)).toEqual(kept.flatMap((n) => [n, n]));
    expect(notices).toEqual(range(3, () => expect.stringMatching(/^Skipping .*, line \d+, column \d/)));
  });

  test("does not disturb resuming", async () => {
    const data = await open(saved(text), CONFIG);
    const order = { badRows: "skip", shuffleRows: 300 };
    const { batches } = await drain(data, order);
    expect((await drain(data, { ...order, from: batches[17].position })).batches).toEqual(batches.slice(18));
  });

  test("keeps their places when scoring", async () => {
    const { schema } = await open(saved(text), CONFIG);
    const data = await openToScore(saved(lines([HEADER, valid(1), "1,many,ab,c", valid(3)])), schema);
    const [{ rows, notes }] = (await drain(data, { badRows: "blank" })).batches;
    expect(rows.map((row) => row.n)).toEqual([1, 0, 3]);
    expect(notes.map((note) => note.skipped)).toEqual([false, true, false]);
  });

  test("does not pass for training when none is left", async () => {
    const path = saved(lines([HEADER, "2,1,ab,c", "3,1,ab,c"]));
    expect(await refusal(read(path, CONFIG, { badRows: "skip" }))).toMatch(/no usable row among 2 bad rows/);
  });
});
