/** @module-tag slow */
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { START } from "../../dist/data/loader/batch.js";
import { shardsByBlock } from "../../dist/data/loader/sharding.js";
import { resume, stateOf } from "../checkpoint/support.js";
import { range } from "../data/support.js";
import { scratch } from "../support/run.js";
import { jobFor, read, readAll, readInLegs } from "./reading.js";
import { callsOn } from "./support.js";

const FEATURES = { row: { type: "id" }, note: { type: "ignore" } };
const CONFIG = { data: { label: "label" }, features: FEATURES };

/** Each row's id is its number. Long notes make many blocks. */
function numbered(from, to, noteLength, label = (row) => row % 2) {
  const lines = range(to - from, (at) => `${label(from + at)},${from + at},${"x".repeat(noteLength(from + at))}\n`);
  return `label,row,note\n${lines.join("")}`;
}

test("however often the number of ranks changes within an epoch, each row is read once", async () => {
  const ROWS = 3000;
  const path = scratch().file(
    "rows.csv",
    numbered(0, ROWS, (row) => 500 + (row % 700)),
  );
  const legs = fc.array(fc.tuple(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 9 })), { maxLength: 4 });
  const property = fc.asyncProperty(legs, fc.constantFrom(70, 400, 5000), async (stops, shuffleRows) => {
    const job = await jobFor(path, CONFIG, 60, { shuffleRows });
    expect(shardsByBlock(job, 4)).toBe(true);
    const seen = await readInLegs(job, [...stops, [3, undefined]]);
    expect(seen.sort((a, b) => a - b)).toEqual(range(ROWS));
  });
  await fc.assert(property, { seed: 7, numRuns: 15 });
});

test("in file order, the ranks' stripes make up one process's batches, and a rank parses only its own rows", async () => {
  const { file } = scratch();
  const job = await jobFor(
    file(
      "rows.csv",
      numbered(0, 1003, () => 300),
    ),
    CONFIG,
    50,
    { shuffleRows: 0, epochs: 2 },
  );
  const alone = await read(job, { rank: 0, size: 1 }, START);
  const joined = (ranks) => ranks[0].batches.map((_, step) => ranks.flatMap(({ batches }) => batches[step]));
  expect(joined(await readAll(job, 3, START))).toEqual(alone.batches);
  const { position } = await read(job, { rank: 1, size: 3 }, START, 12);
  expect(position).toEqual((await read(job, { rank: 0, size: 1 }, START, 12)).position);
  expect(joined(await readAll(job, 7, position))).toEqual(alone.batches.slice(12));

  const text = numbered(
    0,
    1003,
    () => 300,
    (row) => (row === 940 ? "?" : row % 2),
  );
  const good = job.inputs[0].file.path;
  const withBadRow = await jobFor([good, file("bad.csv", text)], CONFIG, 50, { shuffleRows: 0, epochs: 2 });
  withBadRow.inputs.shift();
  expect((await read(withBadRow, { rank: 0, size: 2 }, START)).batches).toHaveLength(42);
  await expect(read(withBadRow, { rank: 1, size: 2 }, START)).rejects.toThrow(/line 942/);
});

test("unequal and empty shares neither hang a run nor lose a row, across epochs and resumes", async (context) => {
  const { file } = scratch();
  const ROWS = 2400;
  // A block of the first half holds ten times the rows of one of the second.
  const uneven = file(
    "uneven.csv",
    numbered(0, ROWS, (row) => (row < 1800 ? 200 : 2000)),
  );
  const parts = range(3, (part) => {
    const text = numbered(
      200 * part,
      200 * part + 200,
      () => 1,
      (row) => (part === 2 ? "?" : row % 2),
    );
    return file(`parts/${part}.csv.gz`, gzipSync(text));
  });
  const settings = (train, more) => ({
    data: { train, label: "label", shuffle_rows: 300, ...more },
    features: FEATURES,
    model: { type: "dcnv2", embedding_dim: 4, hidden: [4], cross_layers: 1 },
    train: { epochs: 2, batch_size: 120, aggregation: "adacons" },
    embedding: { cache_mode: "ssd", memory_mb: 0.05 },
  });
  const leg = (name, stopAt) => ["train", settings(uneven), { out: file(name), resume: true, stopAt }];
  const [three, , last] = await callsOn(context, 3, {
    whole: leg("whole"),
    half: leg("halves", 13),
    rest: leg("halves"),
    moved: leg("moved", 5),
    empty: ["train", settings(parts, { bad_rows: "skip", eval: parts }), { out: file("empty") }],
  });
  expect(three.whole).toMatchObject({ rows: 2 * ROWS, table_rows: ROWS });
  expect(three.whole.batches.filter((rows) => rows <= 80).length).toBeGreaterThan(2);
  expect(three.half).toMatchObject({ steps: 13, stopped: true });
  expect(await stateOf(file("halves"))).toEqual(await stateOf(file("whole")));
  expect(three.empty).toMatchObject({ rows: 800, skipped_rows: 200, batches: Array(10).fill(80) });
  // The bad file falls to rank 0 in training, and to the last rank in the evaluation.
  expect([three, last].map(({ empty }) => empty.said.match(/2\.csv\.gz, line 2\b/g)?.length)).toEqual([2, 1]);

  await callsOn(context, 2, { moved: leg("moved", 11) });
  await resume(settings(uneven), file("moved"));
  const { rows, tables } = await stateOf(file("moved"));
  expect(rows).toBe(2 * ROWS);
  expect(Object.values(tables.row).map(({ counts }) => counts[0])).toEqual(Array(ROWS).fill(2));
});
