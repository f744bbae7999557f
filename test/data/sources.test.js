import { execFileSync, spawn } from "node:child_process";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { recloom, scratch } from "../support/run.js";
import { lines, RAW, range, read, refusal, saved } from "./support.js";

const CONFIG = { features: { n: RAW } };
const part = (...numbers) => lines(["label,n", ...numbers.map((n) => `${n % 2},${n}`)]);
const numbersIn = async (paths) => (await read(paths, CONFIG)).rows.map((row) => row.n);
const MANY = range(30_000);

test("a folder is read in natural order, each file in its own dialect, naming what it skips", async () => {
  const { folder, file } = scratch();
  file("day_10.csv", "n;label\n10;0\n");
  file("day_2", gzipSync(part(2)));
  file("more/day_1.csv", part(11));
  file("day_3.csv", "");
  file("_SUCCESS", "");
  file(".hidden", part(99));
  const { rows, notices } = await read(folder, CONFIG);
  expect(rows.map((row) => row.n)).toEqual([2, 10, 11]);
  expect(notices).toEqual([expect.stringContaining("_SUCCESS"), expect.stringMatching(/^Skipping files without rows/)]);
});

test("a glob gives each file once, and a real name is not taken for a glob", async () => {
  const { file } = scratch();
  file("a/1.csv", part(1));
  file("a/b/2.csv", part(2));
  expect(await numbersIn(file("a/**"))).toEqual([1, 2]);
  expect(await numbersIn([file("a/b/*.csv"), file("x (copy) [1].csv", part(3))])).toEqual([2, 3]);
  expect(await refusal(numbersIn(file("*.tsv")))).toMatch(/no file matches/);
});

test("gzip members follow each other, even within a row", async () => {
  const text = part(...MANY);
  const members = [text.slice(0, 10), text.slice(10, 100_001), text.slice(100_001)].map((piece) => gzipSync(piece));
  expect(await numbersIn(saved(Buffer.concat(members)))).toEqual(MANY);
});

test.each([12, 5000, -3])("a gzip file cut at byte %i is refused, even among valid ones", async (end) => {
  const { folder, file } = scratch();
  file("a.gz", gzipSync(part(1)));
  file("b.gz", gzipSync(part(...MANY)).subarray(0, end));
  expect(await refusal(read(folder, CONFIG, { badRows: "skip" }))).toMatch(/b\.gz is a cut-off or damaged gzip file/);
});

test.each([
  ["plain", part(...MANY)],
  ["gzip", gzipSync(part(...MANY))],
  ["short", part(0, 1), [0, 1]],
])("a FIFO gives every row once: %s", async (_, content, expected = MANY) => {
  const { file } = scratch();
  execFileSync("mkfifo", [file("pipe")]);
  const writer = spawn("cp", [file("content", content), file("pipe")]);
  onTestFinished(() => writer.kill());
  expect(await numbersIn(file("pipe"))).toEqual(expected);
});

test("standard input trains on every row, and its faults exit with 2", async () => {
  const { file } = scratch();
  const train = (out, input) => recloom(["train", "-", "--out", file(out), "--json", "--quiet"], { input });
  const text = lines(["label,word", ...range(3000, (n) => `${n % 2},w${n % 7}`)]);
  const [valid, faulty] = await Promise.all([train("valid", text), train("faulty", `${text}2,w\n`)]);
  expect(JSON.parse(valid.stdout).rows).toBe(3000);
  expect(faulty.code).toBe(2);
  expect(faulty.stderr).toMatch(/standard input, line 3002, column 1/);
  expect(faulty.stderr).not.toMatch(/\n\s+at /);
});
