// Rows drawn from across the data, as text, for inferring and fitting columns.

import { InputError } from "../../base/errors.js";
import { mix32 } from "../../native/hash.js";
import type { Kernels } from "../../native/kernels.js";
import { isComposite } from "../../native/scan/lists/items.js";
import { findColumn } from "../column-names.js";
import { shapeInput } from "../columns.js";
import { cellText, type DataFile, type Value, type ValueRun } from "../data-file.js";
import { withPrefetch } from "../formats/bytes.js";
import { headOnly, STREAM_SAMPLE_ROWS } from "../formats/head.js";
import { loadFormat } from "../formats/registry.js";
import { BLOCK_BYTES, isSeekable, spreadOver } from "../formats/text/ranges.js";
import { jsonText } from "../lists/json-text.js";
import { pickBlocks } from "../loader/record-sample.js";
import { withEveryPartition } from "../tables/partitions.js";

const MAX_FILES = 16;
const MAX_PARTITION_FILES = 128;
const BYTES_READ = 16 * 2 ** 20;
const MIN_BLOCKS = 4;
const FIRST_ROWS = 128;
const MAX_BAD_ROWS = 20_000;
const MAX_ROWS = 4096;
/** A sample of sorted data reads this many blocks whole, or fewer large ones. */
const WHOLE_BLOCKS = { small: 256, large: 64 };

export interface Sample {
  /** The cells of each of the first file's columns, with a point as the decimal mark, and lists as JSON. */
  columns: string[][];
  /** Each sampled row's number among the rows read, which are in the data's order. */
  rowNumbers: number[];
  /** For each column, what its format says that the cells do not. */
  shapes: ("list" | "nested" | undefined)[];
}

async function* runsOf(file: DataFile, budget: number, kernels: Kernels): AsyncGenerator<ValueRun> {
  const format = await loadFormat(file.format);
  let [allRows, badRows] = [0, 0];
  const context = { kernels, onFault: () => badRows++, warn() {} };
  // A row group may be small on disk, and yet hold as many cells as a much larger block of text.
  const blockBytes = Math.max(
    BLOCK_BYTES,
    file.bytes / file.blocks,
    (4 * file.columns.length * file.rows) / file.blocks,
  );
  const blocks = spreadOver(file.blocks, Math.max(MIN_BLOCKS, Math.floor(budget / blockBytes)));
  const prefetch = (block: number): unknown => file.bucket && format.read(shapeInput(file), block, context).prefetch();
  function* inTurn(): Generator<number> {
    yield* blocks.slice(0, 1);
    // Most callers want only the first rows, so the other blocks are not downloaded before this.
    yield* withPrefetch(blocks.slice(1), prefetch);
  }
  for (const block of inTurn()) {
    // Bad rows are slow to pass over, and a file of nothing else has no sample to give.
    if (allRows === 0 && badRows > MAX_BAD_ROWS) return;
    let [bytes, rows] = [0, 0];
    try {
      for await (const run of format.values(headOnly(file), block, context)) {
        yield file.stream ? { ...run, rows: Math.min(run.rows, STREAM_SAMPLE_ROWS - rows) } : run;
        bytes += run.bytes;
        rows += run.rows;
        allRows += run.rows;
        if (file.stream ? rows >= STREAM_SAMPLE_ROWS : bytes >= Math.max(2 * BLOCK_BYTES, budget / blocks.length))
          break;
      }
    } catch (error) {
      // A pipe's bytes are cut off here by design. Real damage is met again when the rows are read.
      if (!(file.stream && error instanceof InputError)) throw error;
    }
  }
}

function shapeOf(values: Value[]): Sample["shapes"][number] {
  const composite = values.filter(isComposite);
  if (composite.length === 0) return undefined;
  return composite.every((value) => Array.isArray(value) && !value.some(isComposite)) ? "list" : "nested";
}

async function firstRows(file: DataFile, kernels: Kernels): Promise<Sample> {
  const rows: Value[][] = [];
  for await (const run of runsOf(file, BYTES_READ, kernels)) {
    for (let index = 0; index < run.rows && rows.length < FIRST_ROWS; index++) rows.push(run.row(index));
    if (rows.length === FIRST_ROWS) break;
  }
  return sampleOf(
    file.columns.map((_, column) => rows.map((row) => row[column])),
    [...rows.keys()],
  );
}

/** A list of one plain value is that value to a column of single values, so a column of only those shows them bare. */
function textsOf(values: Value[]): string[] {
  const isPlain = (value: Value): boolean =>
    !isComposite(value) || (Array.isArray(value) && value.length <= 1 && /^[\w.+-]*$/.test(cellText(value)));
  const arePlain = values.every(isPlain);
  return values.map((value) => (arePlain || !isComposite(value) ? cellText(value) : jsonText(value)));
}

export function sampleOf(values: Value[][], rowNumbers: number[]): Sample {
  return { columns: values.map(textsOf), rowNumbers, shapes: values.map(shapeOf) };
}

/** Rows are picked by their number and not their bytes, so a small file gives one sample however it was saved. */
async function sampleRows(files: readonly DataFile[], kernels: Kernels): Promise<Sample> {
  const rows = new Map<number, Value[]>();
  let number = 0;
  let threshold = 2 ** 32;
  const spread = spreadOver(files.length, MAX_FILES).map((at) => files[at]);
  const chosen = withEveryPartition(files, spread, MAX_PARTITION_FILES);
  for (const file of chosen) {
    let picked: { number: number; run: ValueRun; index: number }[] = [];
    for await (const run of runsOf(file, BYTES_READ / chosen.length, kernels)) {
      for (let index = 0; index < run.rows; index++, number++) {
        if (mix32(number) >= threshold || rows.size + picked.push({ number, run, index }) <= MAX_ROWS) continue;
        threshold /= 2;
        picked = picked.filter((one) => mix32(one.number) < threshold);
        for (const earlier of rows.keys()) if (mix32(earlier) >= threshold) rows.delete(earlier);
      }
    }
    // A run holds whole pages of its file in memory, so only the picked values are kept for longer.
    const order = files[0].columns.map((name) => findColumn(file.columns, name));
    for (const one of picked) {
      const row = one.run.row(one.index);
      rows.set(
        one.number,
        order.map((column) => row[column]),
      );
    }
  }
  const values = files[0].columns.map((_, column) => Array.from(rows.values(), (row) => row[column]));
  return sampleOf(values, [...rows.keys()]);
}

/** Every row has the same chance, also deep in a compressed file or a row group, and in files of unlike sizes. */
async function sampleEvenly(files: readonly DataFile[], kernels: Kernels): Promise<Sample> {
  const rows = new Map<number, Value[]>();
  let [number, threshold] = [0, 2 ** 32];
  const areSmall = files.every((file) => isSeekable(file) && file.bytes / file.blocks <= 2 * BLOCK_BYTES);
  const context = { kernels, onFault() {}, warn() {} };
  for (const { file, block } of pickBlocks(files, WHOLE_BLOCKS[areSmall ? "small" : "large"], 0)) {
    const order = files[0].columns.map((name) => findColumn(file.columns, name));
    for await (const run of (await loadFormat(file.format)).values(file, block, context)) {
      for (let index = 0; index < run.rows; index++, number++) {
        if (mix32(number) >= threshold) continue;
        const row = run.row(index);
        rows.set(
          number,
          order.map((column) => row[column]),
        );
        if (rows.size <= MAX_ROWS) continue;
        threshold /= 2;
        for (const earlier of rows.keys()) if (mix32(earlier) >= threshold) rows.delete(earlier);
      }
    }
  }
  const values = files[0].columns.map((_, column) => Array.from(rows.values(), (row) => row[column]));
  return sampleOf(values, [...rows.keys()]);
}

/**
 * Gives a sample of all the data, or else only the first file's first rows, which costs much less. "evenly" is for
 * sorted data: it draws the sample again at a greater cost, and later calls get that one.
 */
export type Sampler = (kind?: "first rows" | "evenly") => Promise<Sample>;

/** Each kind of sample is drawn once, and only if it is asked for. */
export function lazySample(files: readonly DataFile[], kernels: Kernels): Sampler {
  let first: Promise<Sample> | undefined;
  let usual: Promise<Sample> | undefined;
  let even: Promise<Sample> | undefined;
  return (kind) => {
    if (kind === "first rows") {
      first ??= firstRows(files[0], kernels);
      return first;
    }
    if (kind === "evenly" && !files.some((file) => file.stream)) even ??= sampleEvenly(files, kernels);
    if (even) return even;
    usual ??= sampleRows(files, kernels);
    return usual;
  };
}
