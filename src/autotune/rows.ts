// The training rows in memory, for trials.
import type { DataFile } from "../data/data-file.js";
import { schemaInputs } from "../data/dataset.js";
import { fixedWords } from "../data/fields.js";
import { shuffle } from "../data/loader/order.js";
import { RowSource } from "../data/loader/row-source.js";
import { Records } from "../data/records.js";
import type { Schema } from "../features/schema.js";
import { deriveSeed } from "../native/hash.js";
import type { Kernels } from "../native/kernels.js";
import type { Split } from "./trial.js";

const MAX_ROWS = 2 ** 20;
const MAX_WORDS = 2 ** 27;
const READ_TOGETHER = 2 ** 14;
/** A quarter of the rows judge a trial, but no more than the second figure; below the first, several quarters do. */
const JUDGING_ROWS = { least: 2500, most: 40_000 };

/** Undefined if they are too many. */
export async function readAll(
  files: readonly DataFile[],
  schema: Schema,
  badRows: "error" | "skip",
  kernels: Kernels,
): Promise<Records | undefined> {
  const records = new Records(fixedWords(schema));
  // Training itself reports the bad rows.
  const source = new RowSource({ inputs: schemaInputs(files, schema, "train"), badRows }, records, kernels, () => {});
  try {
    await source.seek(undefined, 0, 0);
    for (let limit = READ_TOGETHER; records.rows <= MAX_ROWS && records.used <= MAX_WORDS; limit += READ_TOGETHER) {
      await source.read(limit);
      if (records.rows < limit) return records;
    }
    return undefined;
  } finally {
    await source.close();
  }
}

export function mayFit(rows: number, schema: Schema): boolean {
  return rows <= 1.1 * Math.min(MAX_ROWS, MAX_WORDS / fixedWords(schema));
}

export function splitsOf({ words, starts, rows }: Records, seed: number): Split[] {
  const order = starts.slice(0, rows);
  shuffle(order, deriveSeed(seed, "trials"));
  const size = Math.min(JUDGING_ROWS.most, Math.floor(rows / 4));
  return Array.from({ length: Math.min(4, Math.ceil(JUDGING_ROWS.least / size)) }, (_, fold) => ({
    words,
    judge: order.subarray(fold * size, (fold + 1) * size),
    train: order.filter((_start, at) => Math.floor(at / size) !== fold),
  }));
}
