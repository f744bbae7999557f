// The training rows in memory, for trials.

import type { Design } from "../config/design.js";
import type { DataFile } from "../data/data-file.js";
import { schemaInputs } from "../data/dataset.js";
import { schemaOfFiles } from "../data/fill/filled-columns.js";
import { fillerOf } from "../data/fill/filler.js";
import { collectEvents } from "../data/history/collect-events.js";
import { shuffle } from "../data/loader/order.js";
import { RowSource } from "../data/loader/row-source.js";
import { type LatestRows, secondsAt, TimeCounts } from "../data/loader/time-counts.js";
import { Records } from "../data/records.js";
import { extraWords, fixedWords } from "../data/schema/record-words.js";
import type { Schema } from "../features/schema.js";
import { deriveSeed } from "../native/hash.js";
import type { Kernels } from "../native/kernels.js";

const MAX_ROWS = 2 ** 20;
const MAX_WORDS = 2 ** 27;
const ROWS_PER_READ = 2 ** 14;
const FOLDS = 4;
/** A quarter of the rows validate a trial, up to `max`. Small data is split several ways, to validate on `min` in all. */
const VALIDATION_ROWS = { min: 2500, max: 40_000 };
/** The count of rows is only an estimate until they are read. */
const ESTIMATE_MARGIN = 1.1;

/** The rows that a trial trains on and those that validate it, each as the starts of their records in `words`. */
export interface Fold {
  words: Records["words"];
  train: Int32Array;
  validation: Int32Array;
}

/** Undefined if they do not fit in memory. Their columns are filled in here, once for all trials. */
export async function readAllRows(
  files: readonly DataFile[],
  { schema, assets }: Pick<Design, "schema" | "assets">,
  badRows: "error" | "skip",
  kernels: Kernels,
): Promise<Records | undefined> {
  const layout = schemaOfFiles(schema, files);
  // Rows this few are sorted in memory. Each gets the history that it will have in training.
  const sorting = { assets, keep: 1, badRows, memoryBytes: Number.POSITIVE_INFINITY, kernels };
  const events = schema.histories ? await collectEvents(files, schema, sorting) : [];
  const filler = fillerOf(schema, new Map([...assets, ...events]), kernels, layout);
  const records = new Records(fixedWords(schema));
  const read = filler ? new Records(fixedWords(layout)) : records;
  // Training itself reports the bad rows.
  const source = new RowSource({ inputs: schemaInputs(files, schema, "train"), badRows }, read, kernels, () => {});
  try {
    await source.seek(undefined, 0, 0);
    for (let limit = ROWS_PER_READ; records.rows <= MAX_ROWS && records.used <= MAX_WORDS; limit += ROWS_PER_READ) {
      await source.read(read.rows + ROWS_PER_READ);
      if (filler) {
        const filled = filler.fill(read.words, read.starts.subarray(0, read.rows), "train");
        records.append(filled.records.subarray(0, filled.used), filled.starts);
        read.clear();
      }
      if (records.rows < limit) return records;
    }
    return undefined;
  } finally {
    await source.close();
  }
}

export function mayFitInMemory(rows: number, schema: Schema): boolean {
  return rows <= ESTIMATE_MARGIN * Math.min(MAX_ROWS, MAX_WORDS / fixedWords(schema));
}

/** About this share of the rows. Undefined if the schema has no timestamp, or most rows have the same. */
export function latestOf({ words, starts, rows }: Records, schema: Schema, share: number): LatestRows | undefined {
  if (schema.timestamp === undefined) return undefined;
  const { time } = extraWords(schema);
  const counts = new TimeCounts();
  for (let row = 0; row < rows; row++) counts.add(secondsAt(words, starts[row] + time));
  return counts.latest(share);
}

/** Where rows have times, there is one fold, which the latest validate: settings must suit the rows that come later. */
export function foldsOf(records: Records, schema: Schema, seed: number): Fold[] {
  const { words, starts, rows } = records;
  const order = starts.slice(0, rows);
  shuffle(order, deriveSeed(seed, "trials"));
  const size = Math.min(VALIDATION_ROWS.max, Math.floor(rows / FOLDS));
  const latest = latestOf(records, schema, size / rows);
  if (latest) {
    const { time } = extraWords(schema);
    const isLatest = (start: number): boolean => secondsAt(words, start + time) >= latest.from;
    return [{ words, validation: order.filter(isLatest), train: order.filter((start) => !isLatest(start)) }];
  }
  return Array.from({ length: Math.min(FOLDS, Math.ceil(VALIDATION_ROWS.min / size)) }, (_, fold) => ({
    words,
    validation: order.subarray(fold * size, (fold + 1) * size),
    train: order.filter((_start, at) => Math.floor(at / size) !== fold),
  }));
}
