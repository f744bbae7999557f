// Permutation importance: how much a label's loss rises when one column's values are shuffled among the rows.
import { sum } from "../base/arrays.js";
import type { Batch } from "../data/loader/batch.js";
import type { Schema } from "../features/schema.js";
import { type Meter, Meters } from "../metrics/meter.js";
import { deriveSeed, randomWord } from "../native/hash.js";
import type { Task } from "../tasks/task.js";
import { assemble, type EvaluationSample, inputColumnsOf, type RowPlace, scoreEach, withRotated } from "./sample.js";
import type { Importance } from "./summary.js";

/**
 * The multiply-adds that any run may spend on this, which take about a second. The limit is on work and not on time,
 * so that all ranks agree and a repeated run gives the same result.
 */
const BASE_BUDGET = { native: 1.5e10, reference: 3e8 };
/** What a column's look-up and shuffling cost for each row, in multiply-adds. */
const COLUMN_COST = 1500;
/** A long run may score this share of its rows instead. A forward pass costs a third of a step, so that adds 3%. */
const SHARE_OF_TRAINED_ROWS = 0.1;
const MIN_ROWS = 200;
const MAX_ROWS = 32_768;
const BATCH_ROWS = 2048;

/** What the cost of scoring, and the cost of the run so far, follow from. */
export interface RunSize {
  parameters: number;
  trainedRows: number;
  isNative: boolean;
}

/** Of each example that has the label. */
interface ExampleLosses {
  losses: number[];
  weights: number[];
}

function lossMeter(task: Task): Meter<ExampleLosses> {
  const found: ExampleLosses = { losses: [], weights: [] };
  return {
    add(scores, at, label, weight) {
      found.losses.push(task.loss(scores, at, label));
      found.weights.push(weight);
    },
    result: () => found,
  };
}

/** A random choice of rows, in random order. */
function drawRows(batches: readonly Batch[], wanted: number): RowPlace[] {
  const places = batches.flatMap((batch) => Array.from({ length: batch.rows }, (_, row) => ({ batch, row })));
  const stream = deriveSeed(0, "report", "rows");
  for (let at = 0; at < Math.min(wanted, places.length); at++) {
    const other = at + (randomWord(stream, at) % (places.length - at));
    [places[at], places[other]] = [places[other], places[at]];
  }
  return places.slice(0, wanted);
}

/** The weighted mean of the examples' rise in loss, and its standard error. */
function increaseOf(before: ExampleLosses, after: ExampleLosses): { increase: number; error: number } {
  const changes = after.losses.map((loss, at) => loss - before.losses[at]);
  const counted = [...changes.keys()].filter((at) => Number.isFinite(changes[at]));
  if (counted.length === 0) return { increase: 0, error: 0 };
  const { weights } = before;
  const totalWeight = sum(counted.map((at) => weights[at]));
  const increase = sum(counted.map((at) => weights[at] * changes[at])) / totalWeight;
  const squares = sum(counted.map((at) => (weights[at] * (changes[at] - increase)) ** 2));
  return { increase, error: Math.sqrt((squares * counted.length) / Math.max(1, counted.length - 1)) / totalWeight };
}

/** The rows that can be scored once as they are, and once more for each column. */
function affordableRows({ parameters, trainedRows, isNative }: RunSize, columns: number): number {
  const baseRows = BASE_BUDGET[isNative ? "native" : "reference"] / (parameters + COLUMN_COST * columns);
  return Math.max(baseRows, SHARE_OF_TRAINED_ROWS * trainedRows) / (columns + 1);
}

/** For each label. There is none where the limit on the cost leaves too few rows to tell anything. */
export async function sampleImportance(
  { batches: all, score }: EvaluationSample,
  { schema, tasks }: { schema: Schema; tasks: readonly Task[] },
  size: RunSize,
): Promise<Importance[]> {
  const columns = inputColumnsOf(schema);
  const affordable = affordableRows(size, columns.length);
  if (affordable < MIN_ROWS) return [];
  // Ranks hold different numbers of rows, but must score the same number of batches.
  const parts = Math.min(all.length, Math.ceil(Math.min(affordable, MAX_ROWS) / BATCH_ROWS));
  const places = drawRows(all, Math.floor(Math.min(affordable, parts * BATCH_ROWS)));
  const edge = (part: number): number => Math.floor((part * places.length) / parts);
  const drawn = Array.from({ length: parts }, (_, part) => assemble(schema, places.slice(edge(part), edge(part + 1))));
  const lossesOn = async (batches: readonly Batch[]): Promise<ExampleLosses[]> => {
    const meters = new Meters(tasks, lossMeter);
    await scoreEach({ batches, score }, (scores, batch) => meters.add(scores, batch));
    return meters.results();
  };

  const before = await lossesOn(drawn);
  const found = tasks.map(
    ({ name, lossName }): Importance => ({ label: name, loss: lossName, rows: places.length, columns: [] }),
  );
  for (const column of columns) {
    // The rows are in random order, so giving each its neighbour's value shuffles the column.
    const after = await lossesOn(drawn.map((batch) => withRotated(batch, column)));
    for (const [task, one] of found.entries())
      one.columns.push({ name: column.name, source: column.source, ...increaseOf(before[task], after[task]) });
  }
  for (const one of found) one.columns.sort((a, b) => b.increase - a.increase);
  return found;
}
