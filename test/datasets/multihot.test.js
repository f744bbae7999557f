import { existsSync, readFileSync, statfsSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { npyHeader, npyParts } from "../../dist/data/formats/npy/npy.js";
import { multihot } from "../../dist/datasets/criteo/multihot.js";
import { range, seeded } from "../native/support.js";
import { recloom, scratch, sharedPath } from "../support/run.js";
import { readNpz, refusal, SAMPLE_TABLES, visibleFiles } from "./support.js";

const TABLES = { numEmbeddingsPerFeature: [10, 200_000, 7], multiHotSizes: [3, 4, 1] };
const archive = (day) => `day_${day}_sparse_multi_hot.npz`;

function workspace(days = [0]) {
  const { folder, file } = scratch();
  const save = (name, values, shape) => file(`in/${name}.npy`, Buffer.concat(npyParts(values, shape)));
  for (const day of days) {
    save(`day_${day}_sparse`, seeded(day).words(300), [100, 3]);
    save(`day_${day}_dense`, new Float32Array(200).fill(day), [100, 2]);
    save(`day_${day}_labels`, new Int32Array(100), [100, 1]);
  }
  const run = (options, out = "out") => multihot(file("in"), file(out), { ...TABLES, ...options });
  const command = (...more) => [
    ...["multihot", "--in_memory_binary_criteo_path", file("in"), "--output_path", file("out")],
    ...["--num_embeddings_per_feature", "10,200000,7", "--multi_hot_sizes", "3,4,1", ...more],
  ];
  return { folder, file, save, run, command };
}

test.for(["uniform", "pareto"])(
  "%s gives NumPy's archive byte for byte, from memory or from the scratch file",
  async (distribution, context) => {
    const input = sharedPath(context, "formats/npy");
    const expected = readFileSync(join(input, `expected_multi_hot_${distribution}.npz`));
    for (const memoryMb of [undefined, 1]) {
      const result = await multihot(input, scratch().folder, { ...SAMPLE_TABLES, distribution, memoryMb });
      expect(readFileSync(result.days[0].path).equals(expected)).toBe(true);
      expect(result.scratch !== null).toBe(memoryMb === 1);
    }
  },
);

test("ids of any integer type take Python's remainder, and then their row of the table", async () => {
  const { save, run, file } = workspace();
  const options = { numEmbeddingsPerFeature: [10], multiHotSizes: [2], overwrite: true };
  const column = [5, 0, 3, 3, 7, 9, 3, 5, 2, 4];
  for (const [ids, rows] of [
    [Int32Array.of(0, 13, -1, -10, -(2 ** 31)), [0, 3, 9, 0, 2]],
    [Uint32Array.of(2 ** 32 - 1, 4), [5, 4]],
    [BigInt64Array.of(2n ** 60n + 1n, -(2n ** 60n) - 1n, 7n), [7, 3, 7]],
    [new Int32Array(0), []],
  ]) {
    save("day_0_sparse", ids, [ids.length, 1]);
    await run(options);
    expect([...(await readNpz(file(`out/${archive(0)}`)))[0]]).toEqual(rows.flatMap((row) => [row, column[row]]));
  }
});

test("ranks that start together share one scratch file, and split the days that are present", async () => {
  const { run, command, file } = workspace([0, 1, 3, 4, 23]);
  await run({}, "alone");
  const words = command("--memory-mb", "1", "--copy_labels_and_dense", "--json");
  const results = await Promise.all([
    recloom([...words, "--rank", "0", "--world-size", "3"]),
    recloom(words, { env: { RANK: "1", WORLD_SIZE: "3" } }),
    recloom(words, { env: { PMI_RANK: "2", PMI_SIZE: "3" } }),
  ]);
  expect(results.map(({ stdout }) => JSON.parse(stdout).days.map(({ day }) => day))).toEqual([[0, 3], [1, 4], [23]]);
  expect(results.filter(({ stderr }) => stderr.includes("Wrote the tables"))).toHaveLength(1);
  expect(visibleFiles(file("out"))).toHaveLength(3 * 5 + 1);
  for (const day of [0, 1, 3, 4, 23]) {
    expect(readFileSync(file(`out/${archive(day)}`))).toEqual(readFileSync(file(`alone/${archive(day)}`)));
    expect(readFileSync(file(`out/day_${day}_dense.npy`))).toEqual(readFileSync(file(`in/day_${day}_dense.npy`)));
  }
});

test("a rerun skips finished days, mends a damaged one, and replaces nothing else unasked", async () => {
  const { run, file, save } = workspace([0, 1]);
  const skipped = async (options) => (await run(options)).days.map((day) => day.skipped);
  expect(await skipped()).toEqual([false, false]);
  const whole = readFileSync(file(`out/${archive(1)}`));
  truncateSync(file(`out/${archive(1)}`), 100);
  const leftover = file(`out/${archive(1)}.0123abcd.tmp`, "of a killed process");
  expect(await skipped()).toEqual([true, false]);
  expect([readFileSync(file(`out/${archive(1)}`)), existsSync(leftover)]).toEqual([whole, false]);
  await expect(run({ distribution: "pareto" })).rejects.toMatchObject(
    refusal(/day_0.* these settings; add `overwrite`/),
  );
  save("day_1_sparse", new Int32Array(3), [1, 3]);
  await expect(run()).rejects.toMatchObject(refusal(/day_1.* this input/));
  expect(await skipped({ overwrite: true })).toEqual([true, false]);
});

test("the scratch file is reused, and refused if it is another's, cut off or from a later version", async () => {
  const { run, file } = workspace();
  const path = file("tables.bin");
  expect(await run({ scratch: path, tablesOnly: true })).toEqual({ days: [], scratch: path });
  const [{ ino }, bytes] = [statSync(path), readFileSync(path)];
  await run({ scratch: path });
  expect(statSync(path).ino).toBe(ino);
  const attempt = (options) => expect(run({ scratch: path, ...options }, "other")).rejects;
  await attempt({ multiHotSizes: [3, 4, 2] }).toMatchObject(refusal(/tables of other settings/));
  for (const [content, message] of [
    [bytes.subarray(0, -4), /cut off/],
    [Buffer.from(bytes.toString("latin1").replace('"version":1', '"version":2'), "latin1"), /later recloom/],
    ["notes", /not a scratch file/],
  ]) {
    writeFileSync(path, content);
    await attempt().toMatchObject(refusal(message));
  }
  await run({ scratch: path, overwrite: true }, "other");
  expect(readFileSync(path).equals(bytes)).toBe(true);
});

test.for([
  [{ multiHotSizes: [3, 4] }, /has 3 values, but `multiHotSizes` has 2/],
  [{ multiHotSizes: [3, 4], numEmbeddingsPerFeature: [5, 5] }, /day_0_sparse.npy has 3 columns/],
  [{ multiHotSizes: [3, 0, 1] }, /`multiHotSizes` has the value 0/],
  [{ numEmbeddingsPerFeature: [1, 2 ** 31, 1] }, /`numEmbeddingsPerFeature` has the value 2147483648/],
  [{ distribution: "normal" }, /uniform or pareto/],
  [{ rank: 2, worldSize: 2 }, /count ranks from 0/],
  [{ worldSize: 2 }, /add `rank`/],
])("%j is refused, and nothing is written", async ([options, message]) => {
  const { run, file } = workspace();
  await expect(run(options)).rejects.toMatchObject(refusal(message));
  expect(existsSync(file("out"))).toBe(false);
});

test("every day is checked before any is written", async () => {
  const { run, file, save } = workspace([0, 1]);
  truncateSync(file("in/day_1_sparse.npy"), 128 + 12 * 40 + 5);
  await expect(run()).rejects.toMatchObject(refusal(/day_1_sparse.npy: it is cut off in row 41 of 100 rows/));
  save("day_1_sparse", new Float32Array(3), [1, 3]);
  await expect(run()).rejects.toMatchObject(refusal(/day_1_sparse.npy holds floating-point/));
  expect(existsSync(file("out"))).toBe(false);
});

test("too little free space is found first", async () => {
  const { run, file, folder } = workspace();
  const { bavail, bsize } = statfsSync(folder);
  const rows = Math.ceil((2 * bavail * bsize) / (4 * 3 * 65_536));
  truncateSync(file("in/day_0_sparse.npy", npyHeader("i4", [rows, 3])), 128 + 12 * rows);
  const options = { numEmbeddingsPerFeature: [1, 1, 1], multiHotSizes: range(3).fill(65_536) };
  await expect(run(options)).rejects.toThrow(/needs .* of free space, and its disk has/);
  expect(existsSync(file("out"))).toBe(false);
});

test.for(["Drawing tables", "Expanding day 0"])("stopping at %s leaves no half file", async (task) => {
  const { run, file, save } = workspace();
  save("day_0_sparse", new Int32Array(3 * 70), [70, 3]);
  const stop = new AbortController();
  const onProgress = (update) => update.task === task && stop.abort(new Error("stopped"));
  const options = { numEmbeddingsPerFeature: [2, 2, 2], multiHotSizes: [65_536, 2, 2], scratch: file("out/tables") };
  await expect(run({ ...options, onProgress, signal: stop.signal })).rejects.toThrow("stopped");
  expect(visibleFiles(file("out"))).toEqual(task === "Drawing tables" ? [] : ["tables"]);
});
