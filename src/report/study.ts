// What a sample shows of a model: its curves, and how much it leans on each column.

import { setImmediate } from "node:timers/promises";
import { sum } from "../base/arrays.js";
import { logLoss } from "../base/logits.js";
import type { Batch } from "../data/loader/batch.js";
import type { Schema } from "../features/schema.js";
import { deriveSeed, randomWord } from "../native/hash.js";
import { curvesOf } from "./curves.js";
import { assemble, columnsOf, type RowPlace, type Sample, withRotated } from "./sample.js";
import type { Curves, Importance } from "./summary.js";

/** The cost is bounded by work and not by the clock, so that ranks agree, and runs repeat. */
const FREE_WORK = { native: 1.5e10, typescript: 3e8 };
/** A column's look-up and shuffling, as so many multiply-adds. */
const COLUMN_WORK = 1500;
/** A forward pass costs about a third of a step, so this is some 3% of the run. */
const SHARE_OF_TRAINED_ROWS = 0.1;
const ROWS = { least: 200, most: 32_768, inBatch: 2048 };

export interface Effort {
  parameters: number;
  trainedRows: number;
  isNative: boolean;
}

/** One array for each label. */
function byLabel(parts: readonly Float32Array[], tasks: number): Float32Array[] {
  const columns = Array.from({ length: tasks }, () => new Float32Array(sum(parts.map(({ length }) => length)) / tasks));
  let at = 0;
  for (const part of parts) for (const value of part) columns[at % tasks][Math.floor(at++ / tasks)] = value;
  return columns;
}

async function scoreAll(
  { score }: Sample,
  batches: readonly Batch[],
  tasks: number,
): Promise<{ logits: Float32Array[]; labels: Float32Array[] }> {
  const [logits, labels]: Float32Array[][] = [[], []];
  for (const batch of batches) {
    logits.push((await score(batch)).slice(0, batch.rows * tasks));
    labels.push(batch.labels.slice(0, batch.rows * tasks));
    await setImmediate();
  }
  return { logits: byLabel(logits, tasks), labels: byLabel(labels, tasks) };
}

export async function sampleCurves(sample: Sample, schema: Schema): Promise<Curves[]> {
  const { logits, labels } = await scoreAll(sample, sample.batches, schema.labels.length);
  return schema.labels.map(({ name }, task) => curvesOf(name, logits[task], labels[task]));
}

function drawRows(batches: readonly Batch[], wanted: number): RowPlace[] {
  const places = batches.flatMap((batch) => Array.from({ length: batch.rows }, (_, row) => ({ batch, row })));
  const stream = deriveSeed(0, "report", "rows");
  for (let at = 0; at < Math.min(wanted, places.length); at++) {
    const other = at + (randomWord(stream, at) % (places.length - at));
    [places[at], places[other]] = [places[other], places[at]];
  }
  return places.slice(0, wanted);
}

function increaseOf(
  before: Float32Array,
  after: Float32Array,
  labels: Float32Array,
): { increase: number; error: number } {
  let [rows, total, squares] = [0, 0, 0];
  for (let row = 0; row < labels.length; row++) {
    const change = logLoss(after[row], labels[row]) - logLoss(before[row], labels[row]);
    if (!Number.isFinite(change)) continue;
    rows++;
    total += change;
    squares += change * change;
  }
  const increase = total / Math.max(1, rows);
  return { increase, error: Math.sqrt(Math.max(0, squares - total * increase) / Math.max(1, rows * (rows - 1))) };
}

/** Permutation importance. There is none where the bound on its cost leaves too few rows to tell anything. */
export async function sampleImportance(sample: Sample, schema: Schema, effort: Effort): Promise<Importance[]> {
  const columns = columnsOf(schema);
  const free =
    FREE_WORK[effort.isNative ? "native" : "typescript"] / (effort.parameters + COLUMN_WORK * columns.length);
  const affordable = Math.max(free, SHARE_OF_TRAINED_ROWS * effort.trainedRows) / (columns.length + 1);
  if (affordable < ROWS.least) return [];
  // Ranks hold different rows, but the same number of batches.
  const parts = Math.min(sample.batches.length, Math.ceil(Math.min(affordable, ROWS.most) / ROWS.inBatch));
  const places = drawRows(sample.batches, Math.floor(Math.min(affordable, parts * ROWS.inBatch)));
  const edge = (part: number): number => Math.floor((part * places.length) / parts);
  const batches = Array.from({ length: parts }, (_, part) =>
    assemble(schema, places.slice(edge(part), edge(part + 1))),
  );
  const tasks = schema.labels.length;
  const plain = await scoreAll(sample, batches, tasks);
  const found: Importance[] = schema.labels.map(({ name }) => ({ label: name, rows: places.length, columns: [] }));
  for (const column of columns) {
    // The rows are in random order, so each one's neighbour is a random other row.
    const { logits } = await scoreAll(
      sample,
      batches.map((batch) => withRotated(batch, column)),
      tasks,
    );
    for (const [task, one] of found.entries())
      one.columns.push({ name: column.name, ...increaseOf(plain.logits[task], logits[task], plain.labels[task]) });
  }
  for (const one of found) one.columns.sort((a, b) => b.increase - a.increase);
  return found;
}
