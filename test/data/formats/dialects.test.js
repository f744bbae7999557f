import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { drain, hashed, lines, open, openToScore, RAW, range, read, readCells, refusal, saved } from "../support.js";

const HEADER = ["label", "city", "user_id", "price"];
const BODY = [
  ["1", "Zürich", "260", "1.5"],
  ["0", "Cœur €", "7", "-20.25"],
  ["1", "", "9007199254740993", ""],
];
const EXPECTED = [
  [1, 1.5, [hashed("Zürich")], [260n]],
  [0, -20.25, [hashed("Cœur €")], [7n]],
  [1, 0, [hashed("")], [9007199254740993n]],
];
const CONFIG = { features: { price: RAW } };

const table = (delimiter = ",", cell = (value) => value, rows = [HEADER, ...BODY]) =>
  lines(rows.map((row) => row.map(cell).join(delimiter)));
const CLEAN = table();
const labelled = (yes, no) => CLEAN.replace(/^1/gm, yes).replace(/^0/gm, no);
const windows1252 = (text) => Buffer.from(text.replaceAll("œ", "\x9c").replaceAll("€", "\x80"), "latin1");

const DIALECTS = {
  commas: CLEAN,
  tabs: table("\t"),
  bars: table("|"),
  "semicolons with decimal commas": table(";", (cell) => cell.replace(".", ",")),
  "quoted decimal commas": table(",", (cell) => `"${cell.replace(".", ",")}"`),
  "spaces after separators": table(", "),
  "a separator after each row": CLEAN.replaceAll("\n", ",\n"),
  CRLF: CLEAN.replaceAll("\n", "\r\n"),
  CR: CLEAN.replaceAll("\n", "\r"),
  "LF after the header only": CLEAN.replaceAll("\n", "\r").replace("\r", "\n"),
  "a title that ends in CR above rows that end in LF": `Clicks\r${CLEAN}`,
  "no last line end": CLEAN.trimEnd(),
  "blank lines": `\n${CLEAN.replaceAll("\n", "\n\n  \n")},,,\n`,
  "a byte-order mark": `\ufeff${CLEAN}`,
  "UTF-16": Buffer.from(`\ufeff${table("\t")}`, "utf16le"),
  "UTF-16, big-endian and unmarked": Buffer.from(CLEAN, "utf16le").swap16(),
  "Windows-1252 under a title": windows1252(`Données d'été €\n${CLEAN}`),
  "a spreadsheet's title": `Clicks in May,,,\n,,,\n${CLEAN}`,
  "a sep= line": `sep=;\r\n${table(";")}`,
  "a header in another case": CLEAN.replace(HEADER.join(), "Label,CITY,User ID,Price"),
  "260.0 for 260": CLEAN.replace("260", "260.0"),
  "words for missing": CLEAN.replace(",,", ",\\N,").replace(/,\n$/, ",NA\n"),
  "true and false": labelled("True", "FALSE"),
  "yes and no": labelled("yes", "no"),
  "1 and -1": labelled("+1", "-1"),
  "labels with exponents": labelled("1.000000000000000000e+00", "0.00E+00"),
  "a repeated header": CLEAN.replace("\n0", `\n${HEADER}\n0`),
  gzip: gzipSync(CLEAN),
};

const valuesOf = ({ rows }) => rows.map(Object.values);
const featuresOf = (rows) => rows.map((row) => row.slice(1));
async function score(content) {
  const { schema } = await open(saved(CLEAN), CONFIG);
  return featuresOf(valuesOf(await drain(await openToScore(saved(content), schema))));
}

test.each(Object.entries(DIALECTS))("%s: the same values in training and in scoring", async (_, content) => {
  expect(valuesOf(await read(saved(content), CONFIG))).toEqual(EXPECTED);
  expect(await score(content)).toEqual(featuresOf(EXPECTED));
});

test.each([
  ["another order", [HEADER, ...BODY].map((row) => row.toReversed())],
  ["an extra column", [HEADER, ...BODY].map((row) => [...row, "note"])],
  ["no header", BODY],
  ["no header and no label", BODY.map((row) => row.slice(1))],
])("a file to score may have %s", async (_, rows) => {
  expect(await score(table(",", undefined, rows))).toEqual(featuresOf(EXPECTED));
});

test.each([",,", ",,2", "Bern,,"])("a first row %s without a header is scored, not taken for a title", async (row) => {
  expect(await score(lines([row, "Bern,1,2", "Bern,3,4"]))).toHaveLength(3);
});

test("lines above the table are announced", async () => {
  const { notices } = await open(saved(`Clicks in May\n${CLEAN}`));
  expect(notices).toEqual([expect.stringMatching(/passing over 1 line above the table, from "Clicks in May"/)]);
});

test("data.columns names a file whose first row is all words", async () => {
  const { rows } = await read(saved("yes,a\nno,b\n"), { data: { columns: ["label", "x"] } });
  expect(rows).toEqual([
    { label: 1, x: [hashed("a")] },
    { label: 0, x: [hashed("b")] },
  ]);
});

test("bytes that Windows-1252 lacks keep ids apart, and UTF-8 lines among others stay UTF-8", async () => {
  const content = Buffer.concat([Buffer.from("label,x\n1,a\x81\x80\n1,a\x9d\x80\n", "latin1"), Buffer.from("1,é€\n")]);
  const { rows } = await read(saved(content), { features: { x: { type: "id" } } });
  expect(rows.map(({ x }) => x[0])).toEqual(["a\x81€", "a\x9d€", "é€"].map(hashed));
});

test("data.positive picks one of any two values", async () => {
  const { rows } = await read(saved(labelled("Bought", "left")), { data: { positive: "bought" } });
  expect(rows.map((row) => row.label)).toEqual([1, 0, 1]);
});

test("quotes hold delimiters, quotes and line ends, and a zero byte is a part of its value", async () => {
  const values = await readCells(['"a\tb"', '"say ""hi"""', '"x\r\ny"', '5" disk', "z\0"], { type: "id" });
  expect(values).toEqual(["a\tb", 'say "hi"', "x\ny", '5" disk', "z\0"].map((text) => [hashed(text)]));
});

describe("the decimal mark", () => {
  test.each([
    ["commas", ["7", "1,234"]],
    ["points among small whole numbers", ["998", ...range(5, (at) => `1.00${at}`)]],
  ])("has to be stated where %s may group thousands", async (_, cells) => {
    expect(await refusal(readCells(cells, RAW))).toMatch(/line 3, column 2: "1.\d+" may be a fraction.*data.decimal/);
    expect((await readCells(cells, RAW, { decimal: cells[1][1] }))[1]).toBeLessThan(2);
  });

  test("is not taken from a column of lists", async () => {
    expect(await readCells(["100,200", "7"], { type: "ids" })).toEqual([[100n, 200n], [7n]]);
    const { rows } = await read(saved("label;tags;price\n1;1,2,3;2,5\n0;4,5;1\n"), CONFIG);
    expect(rows[0]).toEqual({ label: 1, price: 2.5, tags: [1n, 2n, 3n] });
  });
});

describe("Criteo text", () => {
  const row = (label) => [label, "", -3, ...range(11), "", ...range(25, (at) => `ffffff${(at + 16).toString(16)}`)];

  test.each([
    ["as published", lines([row(1).join("\t"), row(0).join("\t")])],
    ["with a tab after each row", lines([row(1).join("\t"), row(0).join("\t")], "\t\r\n")],
    ["with commas", lines([row(1).join(), row(0).join()])],
  ])("%s", async (_, content) => {
    const { rows } = await read(saved(content));
    expect(rows.map(({ label }) => label)).toEqual([1, 0]);
    expect(rows[0]).toMatchObject({ I1: Math.fround(Math.log(3)), I2: 0, I13: Math.fround(Math.log(13)) });
    expect(rows[0]).toMatchObject({ C1: [0n], C2: [0xffffff10n], C26: [0xffffff28n] });
  });
});
