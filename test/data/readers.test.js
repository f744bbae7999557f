// Whatever the number of threads that read, a job gives the same batches, positions, counts, messages and errors.
import { rmSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { crc32, gzipSync } from "node:zlib";
import fc from "fast-check";
import { parquetWriteBuffer } from "hyparquet-writer";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { schemaInputs } from "../../dist/data/dataset.js";
import { START } from "../../dist/data/loader/batch.js";
import { workerLimits, workersAtStart } from "../../dist/data/loader/threads/worker-limits.js";
import { WorkerPool } from "../../dist/data/loader/threads/worker-pool.js";
import { Prefetcher } from "../../dist/features/prefetcher.js";
import { denseCount, lookupFeatures } from "../../dist/features/schema.js";
import { loadKernels } from "../../dist/native/load.js";
import { scratch } from "../support/run.js";
import { lines, open, RAW, range, saved } from "./support.js";

const READERS = [1, 2, 5];
const prefetchers = new Map();

beforeAll(() => {
  for (const readers of READERS) {
    vi.stubEnv("RECLOOM_READERS", `${readers}`);
    prefetchers.set(readers, new Prefetcher(loadKernels({ threads: 1 }), () => {}));
  }
  vi.unstubAllEnvs();
});
afterAll(() => Promise.all([...prefetchers.values()].map((prefetcher) => prefetcher.close())));

function checksumOf(batch, { schema, foldSeeds }) {
  const { rows, labels, dense, offsets, ids, folds } = batch;
  const bags = rows * lookupFeatures(schema).length;
  const parts = [
    labels.subarray(0, rows),
    dense.subarray(0, rows * denseCount(schema)),
    offsets.subarray(0, bags + 1),
    ids.subarray(0, 2 * offsets[bags]),
    ...(foldSeeds ? [folds.subarray(0, rows)] : []),
  ];
  return crc32(
    JSON.stringify(batch.notes ?? []),
    parts.reduce((crc, part) => crc32(part, crc), 0),
  );
}

/** All that a job gives, in order. */
async function eventsOf(readers, job) {
  const events = [];
  const queue = prefetchers.get(readers).read(job, (line) => events.push({ line }));
  try {
    for (let batch = await queue.take(60_000); batch !== "end"; batch = await queue.take(60_000)) {
      const { rows, position } = batch;
      events.push({ rows, position, skipped: queue.skipped, checksum: checksumOf(batch, job) });
      queue.recycle(batch);
    }
    events.push({ skipped: queue.skipped });
  } catch (error) {
    events.push({ error: `${error.name}: ${error.message}` });
  } finally {
    queue.close();
  }
  return events;
}

const batchesIn = (events) => events.flatMap(({ checksum, position }) => (position ? { checksum, position } : []));

/** Also stops at one of the batches, and resumes there with each number of readers. Returns the events. */
async function expectAlike(job, stopAt = 0) {
  const events = await eventsOf(1, job);
  for (const readers of READERS.slice(1)) expect(await eventsOf(readers, job)).toEqual(events);
  const batches = batchesIn(events);
  if (!job.order || batches.length === 0) return events;
  const stop = stopAt % batches.length;
  const resumed = { ...job, order: { ...job.order, from: batches[stop].position } };
  const rest = await eventsOf(READERS[1 + (stopAt % 2)], resumed);
  expect(rest).toEqual(await eventsOf(1, resumed));

  expect(batchesIn(rest)).toEqual(batches.slice(stop + 1));
  return events;
}

const FEATURES = { n: RAW, user: { type: "id" }, tags: { type: "ids", separator: "|" }, note: { type: "ignore" } };
const COLUMNS = ["label", ...Object.keys(FEATURES)];
const ORDER = { seed: 1, shuffleRows: 5000, shuffleBlocks: true, epochs: 1, dropRemainder: false, from: START };

/** The note makes a block of text hold a few hundred rows. `odd` has the cells of `n` that are no plain numbers. */
const rowOf = (n, odd) => [
  n % 2,
  odd.get(n) ?? n,
  `u${n % 97}`,
  range(n % 5, (at) => n + at).join("|"),
  "x".repeat(300),
];
const csvOf = (rows) => lines([COLUMNS, ...rows].map((row) => row.join()));
const parquetOf = (columns, rows, rowGroupSize) => {
  const columnData = columns.map((name, at) => ({ name, type: "STRING", data: rows.map((row) => `${row[at]}`) }));
  return Buffer.from(parquetWriteBuffer({ columnData, rowGroupSize, pageSize: 20_000 }));
};
const WRITERS = {
  csv: csvOf,
  gzip: (rows) => gzipSync(csvOf(rows), { level: 1 }),
  jsonl: (rows) =>
    lines(rows.map((row) => JSON.stringify(Object.fromEntries(COLUMNS.map((key, at) => [key, row[at]]))))),
  parquet: (rows) => parquetOf(COLUMNS, rows, 700),
};

async function jobOn(paths, { features = FEATURES, keep, ...job }) {
  const { files, schema } = await open(paths, { features });
  const inputs = schemaInputs(files, schema, "train").map((input) => ({ ...input, keep }));
  return { schema, inputs, badRows: "error", batchSize: 1000, ...job };
}

const PARTS = fc.array(
  fc.record({ format: fc.constantFrom(...Object.keys(WRITERS)), rows: fc.integer({ min: 1500, max: 5000 }) }),
  { minLength: 1, maxLength: 3 },
);
/** Runs of bad or infinite cells. */
const ODD_CELLS = fc.array(fc.tuple(fc.integer({ min: 200, max: 9000 }), fc.constantFrom("oops", "oops", "inf")), {
  maxLength: 30,
});
const SHUFFLED = fc.record({
  seed: fc.nat(),
  shuffleRows: fc.constantFrom(0, 700, 2500, 50_000),
  shuffleMb: fc.constant(256),
  isSorted: fc.boolean(),
  epochs: fc.constant(2),
  holdout: fc.option(fc.record({ share: fc.constant(0.2), isHeld: fc.boolean() }), { nil: undefined, freq: 2 }),
});
const READING = fc.oneof(
  { arbitrary: fc.record({ badRows: fc.constantFrom("skip", "skip", "error"), order: SHUFFLED }), weight: 3 },
  {
    arbitrary: fc.record({ badRows: fc.constantFrom("skip", "blank"), keep: fc.constantFrom([2], undefined) }),
    weight: 1,
  },
);

test(
  "any files, bad rows and order give the same with 1, 2 or 5 readers, and resume with another number",
  { tags: ["slow"] },
  async () => {
    const seen = new Set();
    const sizes = fc.integer({ min: 400, max: 1600 });
    const property = fc.asyncProperty(
      PARTS,
      ODD_CELLS,
      READING,
      sizes,
      fc.nat(),
      async (parts, cells, reading, batchSize, stop) => {
        const odd = new Map(cells.flatMap(([n, cell]) => range(1 + (n % 3), (at) => [n + at, cell])));
        let n = 0;
        const paths = parts.map(({ format, rows }) =>
          saved(WRITERS[format](range(rows, () => rowOf(n++, odd))), "part"),
        );
        const order = reading.order && { ...ORDER, ...reading.order };
        const job = await jobOn(paths, { ...reading, order, batchSize, foldSeeds: range(paths.length) });
        for (const { error, line, skipped } of await expectAlike(job, stop))
          seen.add(error ? "error" : line?.includes("infinite") ? "warning" : skipped > 3 && "skipped");
      },
    );
    await fc.assert(property, { seed: 20, numRuns: 9, endOnFailure: true });
    expect([...seen]).toEqual(expect.arrayContaining(["error", "warning", "skipped"]));
  },
  120_000,
);

test("a large row group is cut among the workers, in a partition too", async () => {
  const odd = new Map([5, 9000, 9001, 13_000, 17_000, 19_999].map((n) => [n, "oops"]));
  // The vectors make 8,000 records as large as a piece.
  const rows = range(20_000, (n) => [n % 2, odd.get(n) ?? n, n % 50 === 0 ? range(256).join("|") : ""]);
  const { folder, file } = scratch();
  file("day=1/rows.parquet", parquetOf(["label", "n", "v"], rows, rows.length));
  const features = { n: RAW, v: { type: "vector" }, day: { type: "id" } };
  const job = await jobOn(folder, { features, order: ORDER, badRows: "skip" });
  expect((await expectAlike(job, 3)).at(-1)).toEqual({ skipped: odd.size });
}, 60_000);

test("a block that unpacks to far more than the others is read by the reader itself", { tags: ["slow"] }, async () => {
  const short = range(3000, (n) => rowOf(n, new Map()));
  const long = range(300, (n) => [0, n, "u", "1|".repeat(n < 200 ? 1 : 20_000).slice(0, -1), ""]);
  const job = await jobOn([saved(csvOf(short)), saved(WRITERS.parquet(long)), saved(csvOf(short))], {});
  expect(batchesIn(await expectAlike(job))).toHaveLength(7);
});

test("a file that is gone fails after the same batches", async () => {
  const paths = range(2, () => saved(csvOf(range(3000, (n) => rowOf(n, new Map())))));
  const job = await jobOn(paths, {});
  rmSync(paths[1]);
  const events = await expectAlike(job);
  expect([batchesIn(events).length, events.at(-1).error]).toEqual([3, expect.stringContaining("was removed")]);
});

test("the most workers follow from the threads, and RECLOOM_READERS fixes their number", () => {
  expect([1, 2, 3, 4, 16, 64, 256].map((threads) => workerLimits(threads, "").most)).toEqual([0, 0, 0, 2, 8, 32, 32]);
  expect([workerLimits(64, "1"), workerLimits(2, "6")]).toEqual([0, 6].map((most) => ({ least: most, most })));
  for (const wrong of ["0", "2.5", "many", "33"]) expect(() => workerLimits(8, wrong)).toThrow(/from 1 to 32/);
});

test("only a large shuffle window gets workers from the start", () => {
  const atStart = (threads, shuffleRows, rows, readers = "") =>
    workersAtStart(workerLimits(threads, readers), { order: { shuffleRows }, inputs: [{ file: { rows } }] });
  expect([17, 19, 20, 22, 24].map((power) => atStart(32, 2 ** power, 1e9))).toEqual([0, 0, 2, 8, 16]);
  expect([atStart(32, 2 ** 21, 1000), atStart(2, 2 ** 21, 1e9)]).toEqual([0, 0]);
  expect([atStart(32, 2 ** 21, 1e9, "1"), atStart(32, 0, 1e9, "3")]).toEqual([0, 3]);
});

test("workers are added only while those that read are busy", async () => {
  await setTimeout(1);
  const pool = new WorkerPool(new URL("../../dist/bundle/reader-entry.js", import.meta.url).href);
  const countAfter = async (spend) => {
    await spend();
    pool.growIfBusy(8);
    await pool.growTo(0);
    return pool.count;
  };
  const idle = () => setTimeout(1000);
  const work = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
  try {
    expect([await countAfter(idle), await countAfter(work)]).toEqual([0, 2]);
  } finally {
    await pool.close();
  }
});
