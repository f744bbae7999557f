// Rows in memory, as the search for features sees them: a column for each feature, and a target for each label.
import { asFloats, countValues, sum } from "../../base/arrays.js";
import type { Design } from "../../config/design.js";
import { type Batch, emptyBatch } from "../../data/loader/batch.js";
import type { Records } from "../../data/records.js";
import { recordFields } from "../../data/schema/fields.js";
import { Encoder } from "../../features/encoder.js";
import { lookupFeatures } from "../../features/schema.js";
import type { Kernels } from "../../native/kernels.js";
import { labelTotals, writeLabels } from "../../tasks/loss-weights.js";
import type { Target } from "./additive-model.js";
import type { Part } from "./crosses.js";
import { groupsOfIds } from "./groups.js";

/** Each takes the memory of a column, and a pass over every column. */
const MAX_TARGETS = 32;
/** This share of a label's values at each end is clipped, so that a few huge ones do not decide. */
const CLIPPED = 0.005;

export interface Columns {
  /** The features that have exactly one id for each row. */
  parts: Part[];
  /** Each row's value in a column of numbers. */
  numbersOf(column: string): Float32Array;
  /** Every label has a target before any has a second. */
  targets: Target[];
  /** False if some label or class has none, as there are too many. */
  hasAllTargets: boolean;
}

function numberTarget(labels: Float32Array, weights: Float32Array): Target {
  const sorted = labels.filter((_, row) => weights[row] > 0).sort();
  const clipped = Math.floor(CLIPPED * sorted.length);
  const [low, high] = [sorted[clipped], sorted[sorted.length - 1 - clipped]];
  // An amount that is nearly always 0 keeps its other values.
  const values = low < high ? labels.map((label) => Math.max(low, Math.min(high, label))) : labels;
  const meanOf = (term: (value: number) => number): number =>
    sum(values.map((value, row) => weights[row] * term(value))) / sum(weights);
  const mean = meanOf((value) => value);
  const deviation = Math.sqrt(meanOf((value) => (value - mean) ** 2)) || 1;
  return { isEvent: false, values: values.map((value) => (value - mean) / deviation), weights };
}

/** Whether a row is of the class, for each class, the commonest first. */
function classTargets(labels: Float32Array, weights: Float32Array): Target[] {
  const counts = [...countValues(labels.filter((_, row) => weights[row] > 0))].sort((a, b) => b[1] - a[1]);
  // One more than can be used tells that there are too many.
  return counts
    .slice(0, MAX_TARGETS + 1)
    .map(([value]) => ({ isEvent: true, values: labels.map((label) => Number(label === value)), weights }));
}

function targetsOf({ schema, tasks }: Design, batch: Batch): Target[] {
  const [all, lossWeights] = [0, 1].map(() => new Float32Array(batch.rows * tasks.length));
  const totals = labelTotals(schema, batch);
  writeLabels({ labels: all, lossWeights }, schema, batch, totals, 1);
  const byLabel = tasks.map(({ kind }, index): Target[] => {
    const column = (values: Float32Array): Float32Array => values.filter((_, at) => at % tasks.length === index);
    const [labels, unscaled] = [column(all), column(lossWeights)];
    // Uneven weights make the rows count for less than their number: Kish's effective size.
    const scale = sum(unscaled) / sum(unscaled.map((weight) => weight * weight));
    if (!Number.isFinite(scale)) return [];
    const weights = unscaled.map((weight) => weight * scale);
    if (kind === "multiclass") return classTargets(labels, weights);
    return [kind === "binary" ? { isEvent: true, values: labels, weights } : numberTarget(labels, weights)];
  });
  return [...byLabel.flatMap((targets) => targets.slice(0, 1)), ...byLabel.flatMap((targets) => targets.slice(1))];
}

/** Of the records at `starts`. */
export function columnsOf(words: Records["words"], starts: Int32Array, design: Design, kernels: Kernels): Columns {
  const { schema } = design;
  const rows = starts.length;
  const batch = emptyBatch();
  new Encoder(schema, kernels).encode(words, starts, batch, "train");
  const parts = lookupFeatures(schema).flatMap(({ kind, name, inputs }, lookup): Part[] => {
    if (kind !== "id" && kind !== "bucket" && kind !== "time") return [];
    const first = batch.offsets[lookup * rows];
    const groups = groupsOfIds(batch.ids.subarray(2 * first, 2 * (first + rows)));
    return [{ name, source: kind === "time" ? name : inputs[0], groups }];
  });
  const floats = asFloats(words);
  const wordOf = new Map(recordFields(schema, "predict").map(({ name, word }) => [name, word]));
  const numbersOf = (column: string): Float32Array => {
    const [word, values] = [wordOf.get(column) as number, new Float32Array(rows)];
    for (let row = 0; row < rows; row++) values[row] = floats[starts[row] + word];
    return values;
  };
  const targets = targetsOf(design, batch);
  return { parts, numbersOf, targets: targets.slice(0, MAX_TARGETS), hasAllTargets: targets.length <= MAX_TARGETS };
}
