import { execFileSync, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { crc32, deflateSync, gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { frameRecord } from "../../../dist/data/formats/tfrecord/record-frame.js";
import { scratch } from "../../support/run.js";
import { lines, open, RAW, range, read, refusal, saved } from "../support.js";

const CONFIG = { features: { n: RAW, note: { type: "ignore" } } };
const ROWS = 6000;
const note = (n) => range(12, (at) => crc32(`${n} ${at}`).toString(36)).join("");
const table = (rows) => lines(["label,n,note", ...range(rows, (n) => `${n % 2},${n},${note(n)}`)]);
const [LARGE, SMALL] = [table(ROWS), table(3)];
const numbersIn = async (path) => (await read(path, CONFIG)).rows.map(({ n }) => n);

const zstd = (input, ...flags) => execFileSync("zstd", ["-c", ...flags], { input });

/** An archive of these files, written by Info-ZIP. */
function zip(files, ...flags) {
  const { folder, file } = scratch();
  for (const [name, content] of Object.entries(files)) file(name, content);
  execFileSync("zip", ["-qr", ...flags, "packed.zip", "."], { cwd: folder });
  return readFileSync(file("packed.zip"));
}

const flipped = (bytes, at) => bytes.map((byte, index) => (index === at ? byte ^ 1 : byte));

test.each([
  ["zstd", () => zstd(LARGE)],
  ["zstd frames that part within a row", () => Buffer.concat([zstd(LARGE.slice(0, 99)), zstd(LARGE.slice(99))])],
  ["zstd after a skippable frame", () => Buffer.concat([Buffer.from("502a4d18020000000102", "hex"), zstd(LARGE)])],
  ["zlib", () => deflateSync(LARGE)],
  ["zlib whose header reads as x^", () => deflateSync(LARGE, { level: 3 })],
  ["a deflated zip", () => zip({ "a.csv": LARGE })],
  ["a stored zip", () => zip({ "a.csv": LARGE }, "-0")],
  ["zip64", () => zip({ "a.csv": LARGE }, "-fz")],
  ["a zip of gzip", () => zip({ "a.gz": gzipSync(LARGE) })],
  ["a zip of UTF-16", () => zip({ "a.csv": Buffer.from(`\ufeff${LARGE}`, "utf16le") })],
  [
    "a zip from macOS",
    () => zip({ "d/a.csv": LARGE, "__MACOSX/d/._a.csv": "x", "d/.DS_Store": "x", "README.txt": "x" }),
  ],
])("%s gives every row, and a fair estimate of them", async (_, pack) => {
  const path = saved(pack());
  expect(await numbersIn(path)).toEqual(range(ROWS));
  expect((await open(path, CONFIG)).files[0].rows / ROWS).toBeCloseTo(1, 1);
});

test("zstd is read from a pipe", async () => {
  const path = scratch().file("pipe");
  execFileSync("mkfifo", [path]);
  spawn("cp", [saved(zstd(LARGE)), path]);
  expect(await numbersIn(path)).toEqual(range(ROWS));
});

test("a zlib TFRecord file is read", async () => {
  const field = (tag, ...bytes) => [tag, bytes.length, ...bytes];
  const feature = (name, value) => field(10, ...field(10, ...Buffer.from(name)), ...field(18, ...field(26, 8, value)));
  const records = range(5, (n) => frameRecord(Buffer.from(field(10, ...feature("label", n % 2), ...feature("n", n)))));
  const { rows } = await read(saved(deflateSync(Buffer.concat(records))), { features: { n: RAW } });
  expect(rows).toEqual(range(5, (n) => ({ label: n % 2, n })));
});

test("text that starts as zlib does stays text", async () => {
  expect(await numbersIn(saved("x^2,label,n,note\n4,1,2,é\n9,0,3,b\n"))).toEqual([2, 3]);
});

describe.each([
  ["short", SMALL],
  ["long", LARGE],
])("a %s file is refused even where bad rows are skipped, if it is", (_, text) => {
  test.each([
    ["zstd that is cut", () => zstd(text).subarray(0, -30), "zstd"],
    ["zstd without its checksum's last byte", () => zstd(text).subarray(0, -1), "zstd"],
    ["zstd with a flipped bit", () => flipped(zstd(text), zstd(text).length - 40), "zstd"],
    ["zstd with text after it", () => Buffer.concat([zstd(text), Buffer.from("1,2,three\n")]), "zstd"],
    ["zlib that is cut", () => deflateSync(text).subarray(0, -2), "zlib"],
    ["zlib joined to another", () => Buffer.concat([deflateSync(text), deflateSync(text)]), "zlib"],
    ["a zip that is cut", () => zip({ "a.csv": text }).subarray(0, -30), "zip"],
    ["a zip with a flipped bit", () => flipped(zip({ "a.csv": text }, "-0"), 200), "zip"],
  ])("%s", async (_, pack, kind) => {
    const reading = read(saved(pack()), CONFIG, { badRows: "skip" });
    expect(await refusal(reading)).toContain(`is a cut-off or damaged ${kind} file`);
  });
});

test.each([
  [
    "several tables",
    () => zip({ "train.csv": SMALL, "test.csv": SMALL }),
    /several tables: t\w+\.csv, t\w+\.csv; unpack/,
  ],
  ["no table", () => zip({ "README.md": "x", LICENSE: "x" }), /without a table/],
  ["a workbook", () => zip({ "xl/workbook.xml": "<x/>", "[Content_Types].xml": "<x/>" }), /workbook \(\.xlsx.*as CSV/],
  ["a password", () => zip({ "a.csv": SMALL }, "-P", "word"), /"a\.csv" is encrypted/],
  ["Parquet in a zip", () => zip({ "a.parquet": "PAR1\x15 PAR1" }), /"a\.parquet" is Parquet.*unpacked/],
  ["a zip in gzip", () => gzipSync(zip({ "a.csv": SMALL })), /zip archive.*plain file/],
  ["bzip2", () => "BZh51AY&SY...", /compressed with bzip2; .*bzip2 -dc/],
  ["xz", () => Buffer.from("fd377a585a000004", "hex"), /compressed with xz/],
  ["LZ4", () => Buffer.from("04224d186440", "hex"), /compressed with LZ4/],
  ["tar.gz", () => execFileSync("tar", ["-czP", saved(SMALL)]), /tar archive; .*tar -xf/],
  ["ORC", () => "ORC\x11\0\0\x0a\x06", /is ORC/],
])("refused by name: %s", async (_, pack, message) => {
  expect(await refusal(read(saved(pack())))).toMatch(message);
});

describe("a bomb is refused", () => {
  const rows = "1,2,3\n".repeat(2 ** 20);
  const repeated = (pack) => Buffer.concat([pack("label,n,note\n"), ...Array(200).fill(pack(rows))]);

  test.each([
    ["gzip", gzipSync],
    ["zstd", zstd],
  ])("as it is opened: %s", async (_, pack) => {
    expect(await refusal(open(saved(repeated(pack))))).toMatch(/unpacks past the limit of 128 MiB and 500 times/);
  });

  test.each([
    [2 ** 31, /unpacks past the limit/],
    [10, /unpacks to more than its stated size/],
  ])("by a zip's stated size of %i, or for passing it", async (size, message) => {
    const archive = zip({ "a.csv": SMALL });
    archive.writeUInt32LE(size, archive.lastIndexOf("PK\x01\x02") + 24);
    expect(await refusal(open(saved(archive)))).toMatch(message);
  });
});
