import { writeFileSync } from "node:fs";
import { parquetWriteBuffer } from "hyparquet-writer";
import { expect, test } from "vitest";
import { convert } from "../../dist/convert/convert.js";
import { shardsByBlock } from "../../dist/data/loader/sharding.js";
import { range } from "../data/support.js";
import { scratch } from "../support/run.js";
import { jobFor, readInLegs } from "./reading.js";

const ROWS = 8192;
/** The ranks of each leg, and its steps. */
const LEGS = [
  [2, 2],
  [3, 5],
  [1, 1],
  [4, 3],
  [2, undefined],
];

/** Converts Criteo rows in which every id is the row's number. */
async function converted({ file }, name, options) {
  const line = (row) => [row % 2, ...Array(13).fill(1), ...Array(26).fill(row.toString(16).padStart(8, "0"))];
  await convert(file("rows.tsv", range(ROWS, (row) => `${line(row).join("\t")}\n`).join("")), file(name), options);
  return file(name);
}

const WRITERS = {
  npy: (folder) => converted(folder, "days", { to: "npy" }),
  "packed TFRecord": (folder) => converted(folder, "rows.tfrecord", { layout: "dlrm", linePerSample: 512 }),
  Parquet: ({ file }) => {
    const columnData = Object.entries({ label: range(ROWS, (row) => row % 2), row: range(ROWS) });
    const columns = columnData.map(([name, data]) => ({ name, data, type: "INT32" }));
    writeFileSync(file("rows.parquet"), Buffer.from(parquetWriteBuffer({ columnData: columns, rowGroupSize: 700 })));
    return file("rows.parquet");
  },
};

test.for(Object.keys(WRITERS))("each row of %s is read once, as the number of ranks changes", async (format) => {
  const path = await WRITERS[format](scratch());
  const config = format === "Parquet" ? { data: { label: "label" }, features: { row: { type: "id" } } } : {};
  for (const shuffleRows of [0, 900]) {
    const job = await jobFor(path, config, 500, { shuffleRows });
    expect(shardsByBlock(job, 2)).toBe(shuffleRows > 0);
    const seen = await readInLegs(job, LEGS);
    expect([seen.length, new Set(seen).size]).toEqual([ROWS, ROWS]);
  }
});
