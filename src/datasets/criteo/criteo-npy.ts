// Criteo's raw days to DLRM's arrays.

import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { sum, toList } from "../../base/arrays.js";
import { explainFileError, InputError } from "../../base/errors.js";
import { DEFAULT_SEED } from "../../base/setting-types.js";
import { count, listOf } from "../../base/words.js";
import { dayPaths, rowWords, writeDay } from "../../convert/write/day.js";
import { CRITEO_COUNTS, CRITEO_IDS } from "../../data/formats/criteo-columns.js";
import { dayStem } from "../../data/formats/npy/days.js";
import { openNpy } from "../../data/formats/npy/npy.js";
import { deriveSeed } from "../../native/hash.js";
import { type DayOptions, type Job, requireFolder, requireSpace, requireWhole, startJob } from "./job.js";
import { type OpenDay, openRawDays } from "./raw-days.js";
import { Product } from "./receipt.js";
import { SharedDays } from "./shared-days.js";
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
  /** With contiguous ids, the rows that each column's table needs. Null if no day was written. */
  num_embeddings_per_feature: number[] | null;
}

interface Task {
  raw: OpenDay;
  stem: string;
  seed: number | undefined;
  product: Product;
}

function seedsOf(days: readonly OpenDay[], { shuffle, keepOrder, seed }: CriteoNpyOptions): (number | undefined)[] {
  if (!shuffle && (seed !== undefined || keepOrder !== undefined))
    throw new InputError(
      `${keepOrder ? "--keep-order" : "--seed"} has no effect without --shuffle; add that, or leave it out`,
    );
  requireWhole("--seed", seed ?? DEFAULT_SEED, 0);
  const numbers = days.map(({ day }) => day);
  const stray = keepOrder?.find((day) => !numbers.includes(day));
  if (stray !== undefined)
    throw new InputError(`--keep-order names day ${stray}; choose from ${listOf(numbers.map(String), 24)}`);
  return numbers.map((day) =>
    shuffle && !keepOrder?.includes(day) ? deriveSeed(seed ?? DEFAULT_SEED, day) : undefined,
  );
}

function checkSpace(output: string, tasks: readonly Task[], due: readonly Task[], shared?: SharedDays): void {
  const bytesOf = ({ raw }: Task): number => 4 * raw.width * raw.file.rows;
  // The shared folder holds every row once, and its ids a second time.
  const work = shared && !existsSync(shared.folder) ? 1.65 * sum(tasks.map(bytesOf)) : 0;
  requireSpace([{ path: output, bytes: sum(due.map(bytesOf)) + work }]);
}

async function writeTask({ raw, stem, seed, product }: Task, job: Job, shared?: SharedDays): Promise<void> {
  const shape = { labels: Number(raw.hasLabels), numbers: CRITEO_COUNTS.length, widths: CRITEO_IDS.map(() => 1) };
  const folder = join(stem, "..", `.shuffling-day_${raw.day}`);
  await rm(folder, { recursive: true, force: true });
  const inOrder = shared ? shared.read(raw) : raw.read();
  const rows =
    seed === undefined ? inOrder : shuffled(inOrder, { width: rowWords(shape), seed, folder, signal: job.signal });
  await product.make(job, async (create) => void (await writeDay(stem, shape, rows, create)));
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
  requireWhole("--frequency-threshold", frequencyThreshold ?? 0, 0, 2 ** 31 - 1);
  const threshold =
    options.contiguous || frequencyThreshold !== undefined ? Math.max(1, frequencyThreshold ?? 1) : undefined;
  const days = await openRawDays(toList(input), skipBadRows, job);
  const seeds = seedsOf(days, options);
  const numbering = threshold && { threshold, inputs: days.map((day) => [day.day, day.fingerprint]) };
  const tasks = days.map((raw, at): Task => {
    const [stem, seed] = [dayStem(output, raw.day), seeds[at]];
    const product = new Product(dayPaths(stem, raw.hasLabels, false), { input: raw.fingerprint, numbering, seed });
    return { raw, stem, seed, product };
  });
  const own = tasks.filter(({ raw }) => raw.day % job.size === job.rank);
  const due = own.filter(({ product }) => !product.isFinished());
  const shared = numbering ? new SharedDays(output, numbering, days, numbering.threshold, job) : undefined;
  if (own.length === 0) job.log(`Rank ${job.rank} of ${job.size} has none of the ${count(days.length, "day")}.`);
  for (const { product } of due) product.requireFree(job);
  for (const { product } of due) await product.sweep();
  if (due.length > 0) checkSpace(output, tasks, due, shared);
  for (const { raw, product } of own.filter((task) => !due.includes(task)))
    job.log(`Skipping day ${raw.day}: ${product.paths[0]} is finished.`);

  let sizes: number[] | undefined;
  try {
    if (due.length > 0) sizes = await shared?.prepare();
    for (const task of due) await writeTask(task, job, shared);
  } catch (error) {
    throw explainFileError(error, "write", output);
  } finally {
    // Other ranks may still need it, and a rerun after an interruption goes on from it.
    const isSpent = (job.size === 1 && !job.signal?.aborted) || tasks.every(({ product }) => product.isFinished());
    if (shared && isSpent) await rm(shared.folder, { recursive: true, force: true });
  }
  return {
    days: own.map((task) => {
      const paths = [...task.product.paths];
      const { day, file } = task.raw;
      return { day, input: file.path, paths, rows: openNpy(paths[0]).rows, skipped: !due.includes(task) };
    }),
    num_embeddings_per_feature: sizes ?? null,
  };
}
