// Finds, numbers and reads Criteo's raw days.

import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../../base/errors.js";
import { option } from "../../base/option-names.js";
import { listOf } from "../../base/words.js";
import { ConversionNotes } from "../../convert/notes.js";
import { type FixedColumns, readFixedRows } from "../../convert/read/fixed-rows.js";
import { ReadPass } from "../../convert/read/pass.js";
import { DayEncoder } from "../../convert/write/day.js";
import { findColumn } from "../../data/column-names.js";
import type { DataFile } from "../../data/data-file.js";
import { openNewData } from "../../data/dataset.js";
import { CRITEO_COUNTS, CRITEO_IDS } from "../../data/formats/criteo-columns.js";
import { dayNumber, splitPartPath } from "../../data/formats/npy/days.js";
import { findUsualLabel } from "../../data/infer/labels.js";
import { binaryLabel } from "../../data/label.js";
import { isUrl } from "../../data/tables/file-tree.js";
import { findFiles } from "../../data/tables/find-files.js";
import type { DayJob } from "./job.js";
import { fingerprint } from "./output-files.js";
import type { RawDay } from "./shared-numbering.js";

export interface OpenDay extends RawDay {
  file: DataFile;
  hasLabels: boolean;
  fingerprint: string;
}

/** Files named `day_N` keep their numbers. Others are numbered in order. */
function numberDays(paths: readonly string[]): { path: string; day: number }[] {
  const unnamed = paths.filter((path) => dayNumber(path) === undefined);
  if (unnamed.length > 0 && unnamed.length < paths.length)
    throw new InputError(`which day is ${unnamed[0]}? Name it day_N like the others, or list only the days`);
  const days = paths.map((path, at) => ({ path, day: dayNumber(path) ?? at })).sort((a, b) => a.day - b.day);
  const at = days.findIndex(({ day }, index) => day === days[index + 1]?.day);
  if (at >= 0) throw new InputError(`${days[at].path} and ${days[at + 1].path} are both day ${days[at].day}; list one`);
  return days;
}

function columnsOf(file: DataFile, { log }: DayJob): FixedColumns {
  const absent = [...CRITEO_COUNTS, ...CRITEO_IDS].find((name) => findColumn(file.columns, name) < 0);
  if (absent !== undefined)
    throw new InputError(
      `${file.name} is not Criteo's data: it has no column ${absent}; give rows of a label, 13 counts and 26 hex ids`,
    );
  const labels = findUsualLabel(file).slice(0, 1);
  const unused = file.columns.filter(
    (name) => name && findColumn([...labels, ...CRITEO_COUNTS, ...CRITEO_IDS], name) < 0,
  );
  if (labels.length === 0) log(`${file.name} has no label, so its day gets no file of labels.`);
  if (unused.length > 0) log(`${file.name}: a day has no place for ${listOf(unused)}.`);
  const ids = CRITEO_IDS.map((name) => ({ name, type: "id" as const, encoding: "hex" as const }));
  return { labels: labels.map(binaryLabel), numbers: CRITEO_COUNTS, ids };
}

async function* readDay(
  day: number,
  file: DataFile,
  columns: FixedColumns,
  skipsBadRows: boolean,
  job: DayJob,
): AsyncGenerator<Int32Array> {
  const pass = new ReadPass(`Reading day ${day}`, [file], { ...job, skipsBadRows, skipOption: option("skipBadRows") });
  const notes = new ConversionNotes();
  const encoder = new DayEncoder(columns, notes, false);
  for await (const piece of readFixedRows([file], columns, pass)) yield encoder.encode(piece);
  pass.finish();
  notes.report((line) => job.log(`${file.name}: ${line}`));
}

/** Arrays are left out, so that the output may be in the same folder as the raw days. */
async function rawPaths(input: string, job: DayJob): Promise<string[]> {
  if (isUrl(input)) throw new InputError("raw days are read from this machine's disks; copy them there first");
  const names = existsSync(input) && statSync(input).isDirectory() ? readdirSync(input) : [];
  const days = names.filter((name) => dayNumber(name) !== undefined && !/\.(np[yz]|tmp)$/.test(name));
  if (days.length > 0) return days.map((name) => join(input, name));
  return (await findFiles([input], job.log)).map(({ path }) => path);
}

export async function openRawDays(inputs: readonly string[], skipsBadRows: boolean, job: DayJob): Promise<OpenDay[]> {
  const paths = (await Promise.all(inputs.map((input) => rawPaths(input, job))))
    .flat()
    .filter((path) => !splitPartPath(path));
  if (paths.length === 0) throw new InputError(`there are no raw days in ${listOf(inputs)}; name Criteo's text files`);
  const days: OpenDay[] = [];
  for (const { path, day } of numberDays(paths)) {
    const [file] = await openNewData([path], {}, job.log);
    const columns = columnsOf(file, job);
    days.push({
      day,
      file,
      hasLabels: columns.labels.length > 0,
      width: columns.labels.length + CRITEO_COUNTS.length + CRITEO_IDS.length,
      fingerprint: file.stream ? randomUUID() : fingerprint(path),
      read: () => readDay(day, file, columns, skipsBadRows, job),
    });
  }
  return days;
}
