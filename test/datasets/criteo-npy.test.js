import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { numberColumn } from "../../dist/datasets/criteo/contiguous.js";
import { criteoNpy } from "../../dist/datasets/criteo/criteo-npy.js";
import { shuffled } from "../../dist/datasets/criteo/shuffle.js";
import { readSchema } from "../../dist/features/upgrade.js";
import { open, openToScore } from "../data/support.js";
import { range, seeded } from "../native/support.js";
import { recloom, scratch, sharedPath } from "../support/run.js";
import { criteoRows, readNpy, refusal, rowsOf, tsv, visibleFiles } from "./support.js";

const DAYS = [0, 1, 10];

function workspace() {
  const { file } = scratch();
  const rows = DAYS.map((day) => criteoRows(150 + day, day + 1));
  file("raw/day_0", tsv(rows[0]));
  file("raw/day_1.gz", gzipSync(tsv(rows[1])));
  file("raw/day_10", tsv(rows[2]).replaceAll("\n", "\r\n"));
  const run = (options, out = "out") => criteoNpy(file("raw"), file(out), options);
  const wholeRows = (out, day) => {
    const [labels, dense, sparse] = ["labels", "dense", "sparse"].map((part) =>
      rowsOf(file(`${out}/day_${day}_${part}.npy`)),
    );
    return labels.map((label, row) => [...label, ...dense[row], ...sparse[row]].join());
  };
  return { file, rows, run, wholeRows };
}

/** The plain way, with everything in memory. */
function contiguous(ids, threshold) {
  const [counts, numbers] = [new Map(), new Map()];
  for (const id of ids) counts.set(id, (counts.get(id) ?? 0) + 1);
  for (const [id, seen] of counts) if (seen >= threshold) numbers.set(id, numbers.size + 2);
  return { ids: Array.from(ids, (id) => numbers.get(id) ?? 1), size: numbers.size + 2 };
}

test("Criteo's rows give NumPy's arrays", async (context) => {
  const [expected, { folder }] = [sharedPath(context, "formats/npy"), scratch()];
  const { code } = await recloom(["criteo-npy", sharedPath(context, "formats/text/rows.tsv"), "--out", folder]);
  expect(code).toBe(0);
  for (const name of ["day_0_sparse.npy", "day_0_labels.npy"])
    expect(readFileSync(join(folder, name)).equals(readFileSync(join(expected, name)))).toBe(true);
  const [ours, theirs] = [folder, expected].map(
    (path) => new Int32Array(readNpy(join(path, "day_0_dense.npy")).buffer),
  );
  expect(ours.length).toBe(theirs.length);
  expect(ours.filter((bits, at) => Math.abs(bits - theirs[at]) > 1)).toHaveLength(0);
});

test("days keep their numbers, plain or gzip, and ids keep all 32 bits", async () => {
  const { run, rows, file } = workspace();
  expect((await run()).days.map(({ day, rows }) => [day, rows])).toEqual(DAYS.map((day) => [day, 150 + day]));
  for (const [at, day] of DAYS.entries()) {
    const part = (name) => rowsOf(file(`out/day_${day}_${name}.npy`));
    expect(part("sparse")).toEqual(rows[at].map((cells) => cells.slice(14).map((id) => Number(`0x0${id}`) | 0)));
    expect(part("dense")).toEqual(
      rows[at].map((cells) => cells.slice(1, 14).map((x) => Math.fround(Math.log(Number(x) + 3)))),
    );
    expect(part("labels")).toEqual(rows[at].map(([label]) => [Number(label)]));
  }
  expect((await run()).days.map(({ skipped }) => skipped)).toEqual([true, true, true]);
  await expect(run({ contiguous: true })).rejects.toMatchObject(refusal(/add `overwrite`/));
});

test("contiguous ids are the same for one rank, ranks together, and ranks in turn", async () => {
  const { run, rows, file, wholeRows } = workspace();
  const options = { frequencyThreshold: 3 };
  const alone = await run(options);
  const written = DAYS.flatMap((day) => rowsOf(file(`out/day_${day}_sparse.npy`)));
  for (const column of range(26)) {
    const { ids, size } = contiguous(
      rows.flat().map((cells) => cells[14 + column]),
      3,
    );
    expect([written.map((row) => row[column]), alone.num_embeddings_per_feature[column]]).toEqual([ids, size]);
  }
  await Promise.all(range(2).map((rank) => run({ ...options, rank, worldSize: 2 }, "together")));
  for (const rank of [1, 2, 0]) await run({ ...options, rank, worldSize: 3 }, "in-turn");
  for (const out of ["together", "in-turn"]) {
    for (const day of DAYS) expect(wholeRows(out, day)).toEqual(wholeRows("out", day));
    expect(visibleFiles(file(out))).toHaveLength(9);
  }
});

test.for([1, 2, 5])(
  "a dictionary far larger than its memory numbers ids the same, at threshold %i",
  async (threshold) => {
    const [{ file }, random] = [scratch(), seeded(threshold)];
    const days = [3000, 0, 2000].map((rows) => random.words(rows).map(() => Math.imul(random.below(1500), 0x85ebca6b)));
    const sources = days.map((ids, day) => file(`${day}`, ids));
    const size = await numberColumn({ sources, target: file("ids"), threshold, memoryBytes: 1024 });
    const ids = [...new Int32Array(Uint8Array.from(readFileSync(file("ids"))).buffer)];
    expect({ ids, size }).toEqual(
      contiguous(
        days.flatMap((day) => [...day]),
        threshold,
      ),
    );
  },
);

test("a shuffle keeps rows whole, and depends on the seed alone", async () => {
  const { run, wholeRows } = workspace();
  await run({}, "plain");
  await run({ shuffle: true, seed: 1, keepOrder: [10] }, "one");
  await run({ shuffle: true, seed: 1, rank: 1, worldSize: 2, memoryMb: 1 }, "again");
  await run({ shuffle: true, seed: 2 }, "two");
  expect(wholeRows("one", 1).toSorted()).toEqual(wholeRows("plain", 1).toSorted());
  expect(wholeRows("one", 1)).toEqual(wholeRows("again", 1));
  for (const other of ["plain", "two"]) expect(wholeRows("one", 1)).not.toEqual(wholeRows(other, 1));
  expect(wholeRows("one", 10)).toEqual(wholeRows("plain", 10));
});

test("more rows than are held are shuffled evenly through the disk", async () => {
  const [rows, folder] = [8192, scratch().file("piles")];
  async function* pieces() {
    for (let first = 0; first < rows; first += 512)
      yield Int32Array.from(range(512).flatMap((at) => [first + at, ~(first + at)]));
  }
  const order = [];
  // A pile holds 32 rows on average, so a few are dealt again.
  for await (const piece of shuffled(pieces(), { width: 2, seed: 1, folder }, new Int32Array(2 * 45)))
    for (let at = 0; at < piece.length; at += 2) order.push(piece[at] === ~piece[at + 1] ? piece[at] : -1);
  expect(order.toSorted((a, b) => a - b)).toEqual(range(rows));
  const cells = range(16).fill(0);
  for (const [place, row] of order.entries()) cells[4 * (place >> 11) + (row >> 11)]++;
  for (const found of cells) expect(Math.abs(found - rows / 16)).toBeLessThan(80);
  expect(existsSync(folder)).toBe(false);
});

test.for([
  [(rows) => tsv(rows.with(120, rows[120].with(3, "many"))), /day_0, line 121, column 4.*`skipBadRows`/],
  [(rows) => tsv(rows.with(120, rows[120].slice(1))), /day_0, line 121/],
  [
    (rows) => tsv(rows.with(120, rows[120].with(20, "123456789a"))),
    /day_0, row 121: the id in "C7" is text or over 32 bits/,
  ],
  [(rows) => gzipSync(tsv(rows)).subarray(0, -200), /day_0 is a cut-off or damaged gzip/],
  [() => "a,b\n1,2\n", /not Criteo's data/],
])("a bad day %# is named, and leaves nothing", async ([damage, message]) => {
  const { file } = scratch();
  const day = file("day_0", damage(criteoRows(150)));
  for (const options of [{}, { contiguous: true, shuffle: true }]) {
    await expect(criteoNpy(day, file("out"), options)).rejects.toMatchObject(refusal(message));
    expect(existsSync(file("out")) ? readdirSync(file("out")) : []).toEqual([]);
  }
});

test("what is skipped, clamped or unlabelled is told", async () => {
  const { file } = scratch();
  const rows = criteoRows(100).map((cells) => cells.slice(1));
  const day = file("test.txt", tsv(rows.with(70, rows[70].with(1, "-9")).with(80, ["short"])));
  const lines = [];
  const { days } = await criteoNpy(day, file("out"), { skipBadRows: true, log: (line) => lines.push(line) });
  expect([days[0].rows, visibleFiles(file("out"))]).toEqual([99, ["day_0_dense.npy", "day_0_sparse.npy"]]);
  expect(lines.join("\n")).toMatch(/has no label.*line 81.*Skipped 1 bad row.*1 value of I2: .*below -2/s);
});

test("days that cannot be told apart are refused", async () => {
  const { file } = scratch();
  const [plain, packed, other] = ["day_1", "day_1.gz", "extra.txt"].map((name) => file(name, tsv(criteoRows(5))));
  await expect(criteoNpy([plain, packed], file("out"))).rejects.toMatchObject(refusal(/are both day 1/));
  await expect(criteoNpy([plain, other], file("out"))).rejects.toMatchObject(refusal(/which day is .*extra.txt/));
  await expect(criteoNpy(plain, file("out"), { seed: 3 })).rejects.toMatchObject(refusal(/without `shuffle`/));
});

test("a day whose contiguous ids come from another call gets a warning, unless that call kept the numbers", async () => {
  const { file } = scratch();
  const [first, second] = [0, 1].map((day) => file(`day_${day}`, tsv(criteoRows(40, day + 1))));
  for (const [out, days] of Object.entries({ first: [first], second: [second], both: [first, second] }))
    await criteoNpy(days, file(out), { contiguous: true });
  const { schema, notices } = await open([file("first"), file("second")]);
  expect(notices).toEqual([
    expect.stringMatching(/second.day_\d got its contiguous ids from another call .*first.day_0/),
  ]);
  const savedSchema = readSchema(JSON.parse(JSON.stringify(schema)));
  expect((await openToScore(file("second"), savedSchema)).notices).toEqual([expect.stringMatching(/than the model's/)]);
  expect((await openToScore(file("both"), savedSchema)).notices).toEqual([]);
});
