// Converts to the formats whose rows all have one shape: npy days, and RecSDK's TFRecords.

import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { basename } from "node:path";
import { InputError } from "../base/errors.js";
import { count, listOf } from "../base/words.js";
import { foldName } from "../data/column-names.js";
import { DAY_PARTS, dayStem, partPath, splitPartPath } from "../data/formats/npy/days.js";
import { binaryLabel } from "../data/label.js";
import { requireSpace } from "../datasets/criteo/job.js";
import { writeOutput } from "../storage/output-file.js";
import type { DataJob } from "./convert-job.js";
import { DayEncoder, dayPaths, rowWords, writeDay } from "./write/day.js";
import { writeTogether } from "./write/draft-file.js";
import { type FixedColumns, readFixedRows } from "./write/fixed-rows.js";
import type { Losses } from "./write/rows.js";
import { LAYOUTS, type Packing, packedRecords } from "./write/tfrecord.js";

/** Such a format keeps no names, so its columns are numbered in the order in which they stand. */
function fixedColumns({ roles }: DataJob, format: string, losses: Losses): FixedColumns {
  const [labels, numbers, ids, others] = (["label", "number", "id", "other"] as const).map((use) => {
    const found = roles.filter((role) => role.use === use);
    const isNumbered = found.every(({ name }) => /^[IC]\d+$/i.test(name));
    return isNumbered ? found.toSorted((a, b) => Number(a.name.slice(1)) - Number(b.name.slice(1))) : found;
  });
  const renamed = [
    ...labels.map(({ name }, at) => [name, labels.length > 1 ? `label_${at + 1}` : "label"]),
    ...numbers.map(({ name }, at) => [name, `I${at + 1}`]),
    ...ids.map(({ name }, at) => [name, `C${at + 1}`]),
  ].filter(([from, to]) => foldName(from) !== foldName(to));
  if (others.length > 0) losses.note(`${format} has no place for ${listOf(others.map(({ name }) => name))}.`);
  if (renamed.length > 0) {
    const [from, to] = [0, 1].map((side) =>
      listOf(
        renamed.map((pair) => pair[side]),
        6,
      ),
    );
    losses.note(`${format} keeps no names: ${from} will read as ${to}.`);
  }
  return {
    labels: labels.map(({ name, label }) => label ?? binaryLabel(name)),
    numbers: numbers.map(({ name }) => name),
    ids: ids.map(({ name, isHex, separator }) => ({ name, separator, encoding: isHex ? "hex" : "auto" })),
  };
}

function describe({ labels, numbers, ids }: FixedColumns): string {
  return `the data has ${count(labels.length, "label")}, ${count(numbers.length, "number")} and ${count(ids.length, "id column")}`;
}

export async function toRecSdkRecords(job: DataJob, packing: Packing, losses: Losses): Promise<number> {
  const { labels, numbers, widths } = LAYOUTS[packing.layout];
  const columns = fixedColumns(job, `The ${packing.layout} layout`, losses);
  if (columns.labels.length !== labels || columns.numbers.length !== numbers || columns.ids.length !== widths.length)
    throw new InputError(
      `the ${packing.layout} layout has ${count(labels, "label")}, ${numbers} numbers and ${widths.length} id columns, but ${describe(columns)}; state their types with --set features.NAME.type, or leave --layout out`,
    );
  const reading = job.startReading("Converting");
  const records = packedRecords(readFixedRows(job.files, columns, reading), columns, packing, losses);
  await writeOutput(job.output, records, job);
  reading.finish();
  return reading.rows - (reading.rows % packing.linePerSample);
}

/** A folder gets day 0. A day's name, or that of one of its files, stands for the day. */
export function stemOf(output: string): string {
  if (/^day_\d+$/.test(basename(output)) && !output.endsWith("/")) return output;
  return splitPartPath(output)?.stem ?? (/\.np[yz]$/i.test(output) ? output.slice(0, -4) : dayStem(output, 0));
}

async function countRows(job: DataJob, columns: FixedColumns): Promise<number> {
  if (job.isStream) throw new InputError("a multi-hot day must know its rows first; convert from a file, not a stream");
  const reading = job.startReading("Counting rows", true);
  for await (const _ of readFixedRows(job.files, columns, reading));
  return reading.rows;
}

export async function toDay(job: DataJob, losses: Losses): Promise<number> {
  const [stem, columns] = [stemOf(job.output), fixedColumns(job, "A day", losses)];
  if (columns.labels.length > 1 || columns.numbers.length === 0 || columns.ids.length === 0)
    throw new InputError(
      `a day has one label, numbers and ids, but ${describe(columns)}; convert to Parquet or TFRecord`,
    );
  const existing = DAY_PARTS.map((part) => partPath(stem, part)).filter((path) => existsSync(path));
  if (existing.length > 0 && !job.replace)
    throw new InputError(`${existing[0]} exists; add --overwrite, or choose another path`);
  if (job.files.some(({ format }) => format !== "npy"))
    losses.note(
      "A day holds each number as ln(x + 3) in float32: only whole ones up to 100,000 are sure to read back exactly.",
    );
  const isMultiHot = columns.ids.some(({ separator }) => separator !== undefined);
  const multiHot = isMultiHot ? { rows: await countRows(job, columns) } : undefined;
  const [reading, encoder] = [job.startReading("Converting"), new DayEncoder(columns, losses)];
  const pieces = readFixedRows(job.files, columns, reading);
  try {
    const first = await pieces.next();
    if (first.done) throw new InputError("every row is bad, so there is nothing to write; check the input");
    const shape = { labels: columns.labels.length, numbers: columns.numbers.length, widths: first.value.widths };
    if (multiHot) requireSpace([{ path: stem, bytes: 4 * rowWords(shape) * multiHot.rows }]);
    async function* encoded(): AsyncGenerator<Int32Array> {
      yield encoder.encode(first.value);
      for await (const piece of pieces) yield encoder.encode(piece);
    }
    await writeTogether((create) => writeDay(stem, shape, encoded(), create, multiHot));
  } finally {
    await pieces.return(undefined);
  }
  const written = dayPaths(stem, columns.labels.length > 0, isMultiHot);
  for (const path of existing) {
    // It would be read as a part of the new day.
    if (!written.includes(path)) await rm(path);
    job.log(`${written.includes(path) ? "Replaced" : "Removed"} ${path}.`);
  }
  reading.finish();
  return reading.rows;
}
