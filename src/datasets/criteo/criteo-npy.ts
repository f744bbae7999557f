// Criteo's raw days to DLRM's arrays.

import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { sum, toList } from "../../base/arrays.js";
import { explainFileError, InputError } from "../../base/errors.js";
import { option } from "../../base/option-names.js";
import { DEFAULT_SEED } from "../../base/setting-types.js";
import { requireWhole } from "../../base/whole-number.js";
import { count, listOf } from "../../base/words.js";
import { dayPaths, rowWords, writeDay } from "../../convert/write/day.js";
import { requireSpace } from "../../convert/write/free-space.js";
import { CRITEO_COUNTS, CRITEO_IDS } from "../../data/formats/criteo-columns.js";
import { dayStem } from "../../data/formats/npy/days.js";
import { openNpy } from "../../data/formats/npy/npy.js";
import { deriveSeed } from "../../native/hash.js";
import { type DayJob, type DayOptions, requireFolder, startJob } from "./job.js";
import { OutputFiles } from "./output-files.js";
import { type OpenDay, openRawDays } from "./raw-days.js";
import { SharedNumbering } from "./shared-numbering.js";
import { shuffled } from "./shuffle.js";

export interface CriteoNpyOptions extends DayOptions {
  /** Number each column's ids from 2, in order of first appearance over all the days. */
  contiguous?: boolean;
  /** Ids seen fewer times in all the days become 1. It implies `contiguous`. */
  frequencyThreshold?: number;
  /** Shuffle the rows within each day, but for those in `keepOrder`. */
  shuffle?: boolean;
  keepOrder?: readonly number[];
  /** Of the shuffle. Default 128. */
  seed?: number;
  skipBadRows?: boolean;
}

export interface CriteoNpyResult {
  /** This rank's days. */
  days: { day: number; input: string; paths: string[]; rows: number; skipped: boolean }[];
  /** With contiguous ids, the embeddings that each column's table needs. Null if no day was written. */
  num_embeddings_per_feature: number[] | null;
}

interface DayTask {
  raw: OpenDay;
  stem: string;
  seed: number | undefined;
  files: OutputFiles;
}

function seedsOf(days: readonly OpenDay[], { shuffle, keepOrder, seed }: CriteoNpyOptions): (number | undefined)[] {
  if (!shuffle && (seed !== undefined || keepOrder !== undefined))
    throw new InputError(
      `${option(keepOrder ? "keepOrder" : "seed")} has no effect without ${option("shuffle")}; add that, or leave it out`,
    );
  requireWhole(option("seed"), seed ?? DEFAULT_SEED, 0);
  const numbers = days.map(({ day }) => day);
  const unknown = keepOrder?.find((day) => !numbers.includes(day));
  if (unknown !== undefined)
    throw new InputError(`${option("keepOrder")} names day ${unknown}; choose from ${listOf(numbers.map(String), 24)}`);
  return numbers.map((day) =>
    shuffle && !keepOrder?.includes(day) ? deriveSeed(seed ?? DEFAULT_SEED, day) : undefined,
  );
}

function checkSpace(
  output: string,
  tasks: readonly DayTask[],
  pending: readonly DayTask[],
  shared?: SharedNumbering,
): void {
  const bytesOf = ({ raw }: DayTask): number => 4 * raw.width * raw.file.rows;
  // The shared folder holds every row once, and its ids a second time.
  const work = shared && !existsSync(shared.folder) ? 1.65 * sum(tasks.map(bytesOf)) : 0;
  requireSpace([{ path: output, bytes: sum(pending.map(bytesOf)) + work }]);
}

async function writeTask({ raw, stem, seed, files }: DayTask, job: DayJob, shared?: SharedNumbering): Promise<void> {
  const shape = { labels: Number(raw.hasLabels), numbers: CRITEO_COUNTS.length, widths: CRITEO_IDS.map(() => 1) };
  const folder = join(stem, "..", `.shuffling-day_${raw.day}`);
  await rm(folder, { recursive: true, force: true });
  const inOrder = shared ? shared.read(raw) : raw.read();
  const rows =
    seed === undefined ? inOrder : shuffled(inOrder, { width: rowWords(shape), seed, folder, signal: job.signal });
  await files.make(job, async (create) => void (await writeDay(stem, shape, rows, create)));
}

/** Writes `day_N_{dense,sparse,labels}.npy` in `output` for this rank's share of the raw days. */
export async function criteoNpy(
  input: string | string[],
  output: string,
  options: CriteoNpyOptions = {},
): Promise<CriteoNpyResult> {
  const job = startJob(options);
  const { frequencyThreshold, skipBadRows = false } = options;
  requireFolder(output);
  requireWhole(option("frequencyThreshold"), frequencyThreshold ?? 0, 0, 2 ** 31 - 1);
  const threshold =
    options.contiguous || frequencyThreshold !== undefined ? Math.max(1, frequencyThreshold ?? 1) : undefined;
  const days = await openRawDays(toList(input), skipBadRows, job);
  const seeds = seedsOf(days, options);
  const numbering = threshold && { threshold, inputs: days.map((day) => [day.day, day.fingerprint]) };
  const tasks = days.map((raw, at): DayTask => {
    const [stem, seed] = [dayStem(output, raw.day), seeds[at]];
    const files = new OutputFiles(dayPaths(stem, raw.hasLabels, false), { input: raw.fingerprint, numbering, seed });
    return { raw, stem, seed, files };
  });
  const own = tasks.filter(({ raw }) => raw.day % job.size === job.rank);
  const pending = own.filter(({ files }) => !files.isFinished());
  const shared = numbering ? new SharedNumbering(output, numbering, days, numbering.threshold, job) : undefined;
  if (own.length === 0) job.log(`Rank ${job.rank} of ${job.size} has none of the ${count(days.length, "day")}.`);
  for (const { files } of pending) files.requireReplaceable(job);
  for (const { files } of pending) await files.removeDrafts();
  if (pending.length > 0) checkSpace(output, tasks, pending, shared);
  for (const { raw, files } of own.filter((task) => !pending.includes(task)))
    job.log(`Skipping day ${raw.day}: ${files.paths[0]} is finished.`);

  let sizes: number[] | undefined;
  try {
    if (pending.length > 0) sizes = await shared?.prepare();
    for (const task of pending) await writeTask(task, job, shared);
  } catch (error) {
    throw explainFileError(error, "write", output);
  } finally {
    // Other ranks may still need it, and a rerun after an interruption goes on from it.
    const isUnneeded = (job.size === 1 && !job.signal?.aborted) || tasks.every(({ files }) => files.isFinished());
    if (shared && isUnneeded) await rm(shared.folder, { recursive: true, force: true });
  }
  return {
    days: own.map((task) => {
      const paths = [...task.files.paths];
      const { day, file } = task.raw;
      return { day, input: file.path, paths, rows: openNpy(paths[0]).rows, skipped: !pending.includes(task) };
    }),
    num_embeddings_per_feature: sizes ?? null,
  };
}
