// MLPerf's multi-hot data: each id of a day becomes a row of its feature's synthetic table.

import { createReadStream, existsSync, realpathSync, statSync } from "node:fs";
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { sum } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { option } from "../../base/option-names.js";
import { requireWhole } from "../../base/whole-number.js";
import { count, formatBytes, quote } from "../../base/words.js";
import type { DraftFile } from "../../convert/write/draft-file.js";
import { requireSpace } from "../../convert/write/free-space.js";
import { NpzWriter } from "../../convert/write/numpy.js";
import { dayStem, findDays, partPath } from "../../data/formats/npy/days.js";
import { readRemainders, requireIntegers } from "../../data/formats/npy/ids.js";
import { Expander } from "../../data/formats/npy/multi-hot-expander.js";
import {
  fileLayout,
  MAX_FEATURES,
  MAX_ROWS,
  type TableSpec,
  tableWords,
} from "../../data/formats/npy/multi-hot-tables.js";
import { type NpyArray, openNpy } from "../../data/formats/npy/npy.js";
import { MAX_LIST } from "../../native/scan/constants.js";
import { checkPath } from "../../storage/open.js";
import { type DayJob, type DayOptions, requireFolder, startJob } from "./job.js";
import { draftOf } from "./once.js";
import { fingerprint, OutputFiles } from "./output-files.js";
import { drawTables, ensureTableFile, holdsTables } from "./tables.js";

const SCRATCH_NAME = "multi_hot_tables.bin";
const PIECE_WORDS = 2 ** 22;

export interface MultihotOptions extends DayOptions {
  /** The rows of each feature's table. */
  numEmbeddingsPerFeature: readonly number[];
  /** The ids in each feature's bag. */
  multiHotSizes: readonly number[];
  /** Default uniform. */
  distribution?: "uniform" | "pareto";
  copyLabelsAndDense?: boolean;
  /** The file that keeps the tables. By default there is one, in the output folder, only if they exceed `memoryMb`. */
  scratch?: string;
  /** Write the scratch file and no day, to expand ids while training. */
  tablesOnly?: boolean;
}

export interface MultihotResult {
  /** This rank's days. */
  days: { day: number; path: string; rows: number; skipped: boolean }[];
  /** The scratch file, if there is one. */
  scratch: string | null;
}

interface Day {
  day: number;
  sparse: NpyArray;
  bags: OutputFiles;
  copies: { from: string; to: OutputFiles }[];
}

function specOf(options: MultihotOptions): TableSpec {
  const { numEmbeddingsPerFeature: rows, multiHotSizes: sizes, distribution = "uniform" } = options;
  const [rowsOption, sizesOption] = [option("numEmbeddingsPerFeature"), option("multiHotSizes")];
  if (rows.length !== sizes.length)
    throw new InputError(
      `${rowsOption} has ${count(rows.length, "value")}, but ${sizesOption} has ${sizes.length}; give one of each for every feature`,
    );
  requireWhole("the number of features", rows.length, 1, MAX_FEATURES);
  for (const value of rows) requireWhole(rowsOption, value, 1, MAX_ROWS);
  for (const value of sizes) requireWhole(sizesOption, value, 1, MAX_LIST);
  requireWhole(`the sum of ${rowsOption}`, sum(rows), 1, MAX_ROWS);
  if (distribution !== "uniform" && distribution !== "pareto")
    throw new InputError(`${option("distribution")} is ${quote(String(distribution))}; give uniform or pareto`);
  return { distribution, rows: [...rows], sizes: [...sizes] };
}

function planDay(day: number, input: string, output: string, spec: TableSpec, copies: boolean): Day {
  const [from, to] = [dayStem(input, day), dayStem(output, day)];
  const sparse = openNpy(partPath(from, "sparse"));
  requireIntegers(sparse);
  if (sparse.columns !== spec.rows.length)
    throw new InputError(
      `${sparse.name} has ${count(sparse.columns, "column")}, but ${option("numEmbeddingsPerFeature")} and ${option("multiHotSizes")} have ${count(spec.rows.length, "value")}; give one for each column`,
    );
  const companions = (copies ? (["labels", "dense"] as const) : []).map((part) => {
    const path = partPath(from, part);
    const { rows } = openNpy(path);
    if (rows !== sparse.rows)
      throw new InputError(
        `${path} has ${count(rows, "row")}, but ${sparse.name} has ${sparse.rows}; make the day again`,
      );
    return { from: path, to: new OutputFiles([partPath(to, part)], { copyOf: fingerprint(path) }) };
  });
  const bags = new OutputFiles([partPath(to, "multiHot")], { ...spec, input: fingerprint(sparse.source.path) });
  return { day, sparse, bags, copies: companions };
}

function planDays(input: string, output: string, spec: TableSpec, options: MultihotOptions, job: DayJob): Day[] {
  if (existsSync(input) && statSync(input).isFile())
    throw new InputError(`${input} is a file; name the folder that holds day_N_sparse.npy`);
  const present = findDays(input, "sparse");
  if (present.length === 0)
    throw new InputError(`${input} holds no day_N_sparse.npy; name the folder that criteo-npy wrote`);
  const isInPlace = existsSync(output) && realpathSync(output) === realpathSync(input);
  const own = present.filter((day) => day % job.size === job.rank);
  if (own.length === 0) job.log(`Rank ${job.rank} of ${job.size} has none of the days in ${input}.`);
  return own.map((day) => planDay(day, input, output, spec, Boolean(options.copyLabelsAndDense) && !isInPlace));
}

async function writeBags({ day, sparse }: Day, file: DraftFile, expander: Expander, job: DayJob): Promise<void> {
  const { rows: limits, sizes } = expander.spec;
  const writer = new NpzWriter(file, sparse.rows, sizes);
  const pieceRows = Math.min(sparse.rows, Math.ceil(PIECE_WORDS / sum(sizes)));
  const buffers = sizes.map((size) => new Int32Array(pieceRows * size));
  const writing: Promise<void>[] = [];
  for (let first = 0; first < sparse.rows; first += pieceRows) {
    job.signal?.throwIfAborted();
    const rows = Math.min(pieceRows, sparse.rows - first);
    const ids = readRemainders(sparse, first, rows, limits);
    for (const [feature, size] of sizes.entries()) {
      await writing[feature];
      const bags = buffers[feature].subarray(0, rows * size);
      expander.expand(ids, feature, bags);
      writing[feature] = writer.append(feature, bags);
      // It is awaited with the next piece; until then a failure must not count as unhandled.
      writing[feature].catch(() => {});
    }
    job.onProgress({ task: `Expanding day ${day}`, done: first + rows, total: sparse.rows, unit: "row" });
  }
  await Promise.all(writing);
  await writer.finish();
}

async function copy(from: string, file: DraftFile, { signal }: DayJob): Promise<void> {
  let position = 0;
  for await (const piece of createReadStream(from, { highWaterMark: 4 * PIECE_WORDS }) as AsyncIterable<Buffer>) {
    signal?.throwIfAborted();
    await file.write(piece, position);
    position += piece.length;
  }
}

/** Writes `day_N_sparse_multi_hot.npz` in `output` for this rank's share of the days in `input`. */
export async function multihot(input: string, output: string, options: MultihotOptions): Promise<MultihotResult> {
  const [spec, job] = [specOf(options), startJob(options)];
  const tableBytes = 4 * sum(tableWords(spec));
  const needsFile = options.tablesOnly || tableBytes > Math.min(job.memoryBytes, 2 ** 32);
  const scratch = options.scratch ?? (needsFile ? join(output, SCRATCH_NAME) : undefined);
  requireFolder(output);
  if (scratch !== undefined) checkPath(scratch);
  const days = options.tablesOnly ? [] : planDays(input, output, spec, options, job);
  const pending = days.filter(({ bags }) => !bags.isFinished());
  const copies = days.flatMap((day) => day.copies).filter(({ to }) => !to.isFinished());
  const outputs = [...pending.map(({ bags }) => bags), ...copies.map(({ to }) => to)];
  for (const files of outputs) files.requireReplaceable(job);
  for (const files of outputs) await files.removeDrafts();

  const wantsFile =
    scratch !== undefined && (pending.length > 0 || options.tablesOnly || options.scratch !== undefined);
  const drawsFile = wantsFile && !holdsTables(scratch, spec, job);
  // Another rank may have taken most of that space already.
  const drawn = drawsFile ? 512 * ((await stat(draftOf(scratch)).catch(() => undefined))?.blocks ?? 0) : 0;
  requireSpace([
    ...pending.map(({ sparse }) => ({ path: output, bytes: NpzWriter.sizeOf(sparse.rows, spec.sizes) })),
    ...copies.map(({ from }) => ({ path: output, bytes: statSync(from).size })),
    ...(drawsFile ? [{ path: scratch, bytes: fileLayout(spec).bytes - drawn }] : []),
  ]);
  for (const { day, bags } of days.filter((one) => !pending.includes(one)))
    job.log(`Skipping day ${day}: ${bags.paths[0]} is finished.`);
  if (drawsFile) job.log(`The tables take ${formatBytes(tableBytes)}, and are kept in ${scratch}.`, "progress");
  if (wantsFile) await ensureTableFile(scratch, spec, job);

  for (const { from, to } of copies) await to.make(job, async (create) => copy(from, await create(to.paths[0]), job));
  if (pending.length > 0) {
    const expander = scratch
      ? Expander.open(scratch, spec, job.memoryBytes, job.kernels)
      : new Expander(spec, await drawTables(spec, job), job.kernels);
    for (const day of pending)
      await day.bags.make(job, async (create) => writeBags(day, await create(day.bags.paths[0]), expander, job));
  }
  return {
    days: days.map((one) => ({
      day: one.day,
      path: one.bags.paths[0],
      rows: one.sparse.rows,
      skipped: !pending.includes(one),
    })),
    scratch: scratch !== undefined && existsSync(scratch) ? scratch : null,
  };
}
