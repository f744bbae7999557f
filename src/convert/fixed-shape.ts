// Converts to the formats whose rows all have one shape: npy days, and RecSDK's TFRecords.

import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { basename } from "node:path";
import { InputError } from "../base/errors.js";
import { option } from "../base/option-names.js";
import { count, listOf, quote } from "../base/words.js";
import { foldName } from "../data/column-names.js";
import { DAY_PARTS, dayStem, partPath, splitPartPath } from "../data/formats/npy/days.js";
import { writeOutput } from "../storage/output-file.js";
import type { ConversionJob } from "./job.js";
import type { ConversionNotes } from "./notes.js";
import { type FixedColumns, readFixedRows } from "./read/fixed-rows.js";
import { isWeighted } from "./read/lists.js";
import { DayEncoder, dayPaths, rowWords, writeDay } from "./write/day.js";
import { writeTogether } from "./write/draft-file.js";
import { requireSpace } from "./write/free-space.js";
import { packedRecords, RECSDK_LAYOUTS, type RecordPacking } from "./write/tfrecord.js";

/** These formats keep no names, so the columns are numbered in their order. */
function fixedColumns({ roles }: ConversionJob, format: string, notes: ConversionNotes): FixedColumns {
  const [labels, numbers, ids, others] = (["label", "number", "id", "other"] as const).map((use) => {
    const found = roles.filter((role) => role.use === use);
    const isNumbered = found.every(({ name }) => /^[IC]\d+$/i.test(name));
    return isNumbered ? found.toSorted((a, b) => Number(a.name.slice(1)) - Number(b.name.slice(1))) : found;
  });
  const notBinary = labels.find(({ label }) => label?.values.kind !== "binary" || label.outOf !== undefined);
  if (notBinary)
    throw new InputError(
      `the label ${quote(notBinary.name)} has more than two values, and this format holds only 0 and 1; convert to Parquet, JSON Lines or plain TFRecord`,
    );
  const renamed = [
    ...labels.map(({ name }, at) => [name, labels.length > 1 ? `label_${at + 1}` : "label"]),
    ...numbers.map(({ name }, at) => [name, `I${at + 1}`]),
    ...ids.map(({ name }, at) => [name, `C${at + 1}`]),
  ].filter(([from, to]) => foldName(from) !== foldName(to));
  if (others.length > 0) notes.add(`${format} has no place for ${listOf(others.map(({ name }) => name))}.`);
  const weighted = ids.filter(isWeighted).map(({ name }) => name);
  if (weighted.length > 0) notes.add(`${format} has no place for the weights of ${listOf(weighted)}.`);
  if (renamed.length > 0) {
    const [from, to] = [0, 1].map((side) =>
      listOf(
        renamed.map((pair) => pair[side]),
        6,
      ),
    );
    notes.add(`${format} keeps no names: ${from} will read as ${to}.`);
  }
  return {
    labels: labels.flatMap(({ label }) => label ?? []),
    numbers: numbers.map(({ name }) => name),
    ids: ids.map(({ name, isHex, list }) =>
      list?.type === "ids" ? list : { name, type: "id", encoding: isHex ? "hex" : "auto" },
    ),
  };
}

function describe({ labels, numbers, ids }: FixedColumns): string {
  return `the data has ${count(labels.length, "label")}, ${count(numbers.length, "number")} and ${count(ids.length, "id column")}`;
}

export async function toRecSdkRecords(
  job: ConversionJob,
  packing: RecordPacking,
  notes: ConversionNotes,
): Promise<number> {
  const { labels, numbers, widths } = RECSDK_LAYOUTS[packing.layout];
  const columns = fixedColumns(job, `The ${packing.layout} layout`, notes);
  if (columns.labels.length !== labels || columns.numbers.length !== numbers || columns.ids.length !== widths.length)
    throw new InputError(
      `the ${packing.layout} layout has ${count(labels, "label")}, ${numbers} numbers and ${widths.length} id columns, but ${describe(columns)}; set features.NAME.type for each column, or leave ${option("layout")} out`,
    );
  const pass = job.startPass("Converting");
  const records = packedRecords(readFixedRows(job.files, columns, pass), columns, packing, notes);
  await writeOutput(job.output, records, job);
  pass.finish();
  return pass.rows - (pass.rows % packing.linePerSample);
}

/** The path of a day without its files' endings. `output` is that, or one of the day's files, or a folder for day 0. */
export function stemOf(output: string): string {
  if (/^day_\d+$/.test(basename(output)) && !output.endsWith("/")) return output;
  return splitPartPath(output)?.stem ?? (/\.np[yz]$/i.test(output) ? output.slice(0, -4) : dayStem(output, 0));
}

async function countRows(job: ConversionJob, columns: FixedColumns): Promise<number> {
  if (job.isStream) throw new InputError("a multi-hot day must know its rows first; convert from a file, not a stream");
  const pass = job.startPass("Counting rows", true);
  for await (const _ of readFixedRows(job.files, columns, pass));
  return pass.rows;
}

export async function toDay(job: ConversionJob, notes: ConversionNotes): Promise<number> {
  const [stem, columns] = [stemOf(job.output), fixedColumns(job, "A day", notes)];
  if (columns.labels.length > 1 || columns.numbers.length === 0 || columns.ids.length === 0)
    throw new InputError(
      `a day has one label, numbers and ids, but ${describe(columns)}; convert to Parquet or TFRecord`,
    );
  const existing = DAY_PARTS.map((part) => partPath(stem, part)).filter((path) => existsSync(path));
  if (existing.length > 0 && !job.replace)
    throw new InputError(`${existing[0]} exists; add ${option("overwrite")}, or choose another path`);
  if (job.files.some(({ format }) => format !== "npy"))
    notes.add(
      "A day holds each number as ln(x + 3) in float32: only whole ones up to 100,000 are sure to read back exactly.",
    );
  const isMultiHot = columns.ids.some(({ type }) => type === "ids");
  const multiHot = isMultiHot ? { rows: await countRows(job, columns) } : undefined;
  const [pass, encoder] = [job.startPass("Converting"), new DayEncoder(columns, notes)];
  const pieces = readFixedRows(job.files, columns, pass);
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
  pass.finish();
  return pass.rows;
}
