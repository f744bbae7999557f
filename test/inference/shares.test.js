// Unknown and missing values are counted, compared with those of training, and explained.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { evaluate, exportModel, train } from "../../dist/index.js";
import { likelyCause } from "../../dist/inference/shares/causes.js";
import { findJumps } from "../../dist/inference/shares/jumps.js";
import { range } from "../native/support.js";
import { skipRedis, startRedis } from "../support/redis.js";
import { probabilities, scratch } from "../support/run.js";
import { configFor, csv, events } from "./events.js";

const folder = mkdtempSync(join(tmpdir(), "recloom-test-"));
const [data, run] = ["train.csv", "run"].map((name) => join(folder, name));
const TRAINED = events(600, 1);
const LATER = events(300, 2);
const changed = (change) => LATER.map((row, at) => ({ ...row, ...change(row, at) }));
const UPPER = changed(({ user }) => ({ user: user.toUpperCase() }));

beforeAll(() => {
  writeFileSync(data, csv(TRAINED));
  return train(configFor(data), { out: run, threads: 1 });
});
afterAll(() => rmSync(folder, { recursive: true }));

/** What `call` warns of, given a file of these rows and its options. */
async function warningsOf(rows, call) {
  const lines = [];
  const log = (line) => line.startsWith("Warning") && lines.push(line);
  await call(scratch().file("rows.csv", csv(rows)), { threads: 1, log });
  return lines;
}

function counted(rows, threshold = 1) {
  const shareOf = (values, test) => values.filter(test).length / values.length;
  const sharesOf = (name) => {
    const seen = TRAINED.flatMap((row) => row[name]);
    // Each of the two epochs counts towards admission.
    const isUnknown = (id) => id !== "" && 2 * seen.filter((other) => other === id).length < threshold;
    const values = rows.flatMap((row) => row[name]);
    const missing = shareOf(rows, (row) => row[name].length === 0);
    return { unknown: name === "price" ? 0 : shareOf(values, isUnknown), missing };
  };
  return Object.fromEntries(["user", "item", "zip", "tags", "price"].map((name) => [name, sharesOf(name)]));
}

const MIXED = changed(({ item, tags }, row) => (row % 9 ? {} : { item: item && `new${row}`, tags: [...tags, "t99"] }));

test("a run and its export count exactly, and a little that is new gets no warning", async () => {
  const exportDir = scratch().file("exported");
  await exportModel({ modelDir: run, exportDir, quantize: "int8" });
  for (const [model, access] of [[run], [exportDir, { cacheMb: 0 }]]) {
    const check = async (path, options) =>
      expect((await evaluate(model, path, { ...options, access })).features).toEqual(counted(MIXED));
    expect(await warningsOf(MIXED, check)).toEqual([]);
  }
});

test("ids that wait for admission are unknown, and those on disk or pruned to zeros are not", async () => {
  const embedding = { access_threshold: 7, cache_mode: "ssd", memory_mb: 0.012 };
  const out = scratch().file("run");
  const { tables } = await train(configFor(data, { embedding, optimizer: { sparse: { name: "ftrl", l1: 100 } } }), {
    out,
    threads: 1,
  });
  expect(tables.some((table) => table.waiting > 0)).toBe(true);
  const { features } = await evaluate(out, scratch().file("rows.csv", csv(MIXED)), { threads: 1 });
  expect(features).toEqual(counted(MIXED, 7));
});

test.skipIf(skipRedis)("an export in Redis keeps the shares of training, and is asked for the cause", async () => {
  const server = await startRedis();
  onTestFinished(() => server.stop());
  const exportDir = scratch().file("exported");
  await exportModel({ modelDir: run, exportDir, redis: { url: server.url } });
  expect(await warningsOf(UPPER, (path, options) => probabilities(exportDir, path, options))).toEqual([
    expect.stringMatching(
      /100% of the values of "user" are unknown to the model, against \d+% in training.* in lower case/,
    ),
  ]);
});

test("the shares of training are those of late in the first epoch, whatever the batch's size", async () => {
  // Every fourth session is new for good, and the others are one of twenty.
  const rows = range(600).map((row) => ({ session: `s${row % 4 ? row % 20 : 100 + row}`, click: row % 2 }));
  for (const batch_size of [20, 600]) {
    const { file } = scratch();
    const config = {
      data: { train: file("rows.csv", csv(rows)) },
      model: { type: "lr" },
      train: { epochs: 2, batch_size },
    };
    const { checkpoint } = await train(config, { out: file("run"), threads: 1 });
    const [shares] = JSON.parse(readFileSync(join(checkpoint, "manifest.json"), "utf8")).progress.shares.features;
    expect(Math.abs(shares.unknown - 0.25)).toBeLessThan(0.06);
  }
});

test("eval names each column that has jumped, with its cause", async () => {
  const rows = changed(({ user, zip }) => ({ user: `web-${user}`, zip: Number(zip), price: "" }));
  expect((await warningsOf(rows, (path, options) => evaluate(run, path, options))).sort()).toEqual([
    expect.stringMatching(/"price" is missing in 100% of the rows, against [12]\d% in training/),
    expect.stringMatching(/"user" are unknown.* without the prefix "web-"/),
    expect.stringMatching(/"zip" are unknown.* with leading zeros, as 5 digits/),
  ]);
});

test("a resumed run warns before it learns new files or a stream, and of its evaluation data at the end", async () => {
  const out = scratch().file("run");
  const warning = [expect.stringMatching(/"user" are unknown.* in lower case/)];
  const fit = (config, more) => (path, options) => train(config(path), { ...options, out, ...more });
  expect(
    await warningsOf(
      UPPER,
      fit((path) => configFor(data, { data: { train: data, eval: path } })),
    ),
  ).toEqual(warning);
  const resume = (evalRows) => fit((path) => ({ data: { train: path, eval: data } }), { resume: true, evalRows });
  expect(await warningsOf(LATER, resume())).toEqual([]);
  expect(await warningsOf(UPPER, resume())).toEqual(warning);
  const rows = changed(({ user }) => ({ user: `${user}@shop` })).values();
  expect(
    await warningsOf(
      LATER,
      fit(() => ({}), { resume: true, rows }),
    ),
  ).toEqual([expect.stringMatching(/"user" are unknown.* without the suffix "@shop"/)]);
});

test("a released model, which has no shares, warns where nearly all ids are unknown", async () => {
  const fixture = (name) => fileURLToPath(new URL(`../fixtures/released/${name}`, import.meta.url));
  const lines = [];
  const renamed = readFileSync(fixture("test.csv"), "utf8").replace(/,u(\d)/g, ",U$1");
  await evaluate(fixture("export-fp16"), scratch().file("rows.csv", renamed), {
    threads: 1,
    log: (line) => lines.push(line),
  });
  expect(lines).toEqual([
    expect.stringMatching(/100% of the values of "user" are unknown to the model\. .* in lower case/),
  ]);
});

test.each([
  ["a few new ids", { unknown: 0.04 }, { unknown: 0.22 }, 1000, []],
  ["one category renamed", { unknown: 0 }, { unknown: 0.2 }, 1000, ["unknown"]],
  ["a third renamed", { unknown: 0.1 }, { unknown: 0.4 }, 1000, ["unknown"]],
  ["ids that were always new", { unknown: 0.95 }, { unknown: 1 }, 1000, []],
  ["the last known ids lost", { unknown: 0.8 }, { unknown: 1 }, 1000, ["unknown"]],
  ["a rare column renamed", { missing: 0.95 }, { unknown: 0.05, missing: 0.95 }, 1000, ["unknown"]],
  ["a column half emptied", { missing: 0.1 }, { missing: 0.55 }, 1000, ["missing"]],
  ["three rows", { unknown: 0 }, { unknown: 1 }, 3, []],
  ["chance", { unknown: 0.4 }, { unknown: 0.7 }, 20, []],
])("%s", (_, before, now, rows, expected) => {
  const none = { name: "x", unknown: 0, missing: 0 };
  const measured = { ...none, ...now, column: { type: "id" }, ids: rows, rows };
  expect(findJumps([measured], [{ ...none, ...before }]).map(({ of }) => of)).toEqual(expected);
});

test.each([
  [["007", "012"], ["7", "12"], /without leading zeros, as "7" for "007"/],
  [["b'ab'", "b'cd'"], ["ab", "cd"], /Python's text/],
  [["new york", "oslo"], ["New York", "Oslo"], /capitalized/],
  [["shoe", "hat"], [], /as values of "other"; check that the columns are not swapped/],
  [["2.0285616221535974e+17", "1.0285616221535974e+17"], [], /rounded to floats/],
  [["x1", "y2"], [], /values such as "x1" are written as in training/],
])("the likely cause of %j", async (ids, known, cause) => {
  const knowing = (some) => async (asked) => asked.map((id) => some.includes(id));
  expect(await likelyCause(ids, knowing(known), new Map([["other", knowing(["shoe", "hat"])]]))).toMatch(cause);
});
