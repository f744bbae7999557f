// A sample of labelled rows, on which a finished model's curves and feature importance are measured.
import { setImmediate } from "node:timers/promises";
import { grown } from "../base/arrays.js";
import { filledColumns } from "../data/fill/filled-columns.js";
import { hasLabelWeights } from "../data/label.js";
import { type Batch, emptyBatch } from "../data/loader/batch.js";
import { featureSources, isDerived } from "../features/inputs.js";
import type { Feature } from "../features/registry.js";
import { denseCount, denseFeatures, lookupFeatures, type Schema, tableUses } from "../features/schema.js";
import { sequenceGroups } from "../features/sequences/groups.js";

export interface EvaluationSample {
  batches: readonly Batch[];
  /** The model's `scores` output, `[rows, width]`. All ranks call it together. */
  score(batch: Batch): Float32Array | Promise<Float32Array>;
}

/** Scores the batches in turn. The scores are valid only during the call that receives them. */
export async function scoreEach(
  sample: EvaluationSample,
  use: (scores: Float32Array, batch: Batch) => void,
): Promise<void> {
  for (const batch of sample.batches) {
    use(await sample.score(batch), batch);
    // Signals and timers run here.
    await setImmediate();
  }
}

export interface RowPlace {
  batch: Batch;
  row: number;
}

/**
 * A column of the data or a derived feature, with the places of what it gives among a batch's dense columns and among
 * its id features.
 */
export interface ShuffledColumn {
  name: string;
  /** The side table that it comes from, or "history". */
  source?: string;
  dense: number[];
  features: number[];
  /** Those of `features` that are parallel to other sequences, so that each row must keep its length. */
  parallel: number[];
}

export function inputColumnsOf(schema: Schema): ShuffledColumn[] {
  const [dense, lookups] = [denseFeatures(schema), lookupFeatures(schema)];
  const nameOf = (feature: Feature): string => (isDerived(feature) ? feature.name : feature.inputs[0]);
  const placesOf = (name: string, features: Feature[]): number[] =>
    features.flatMap((feature, at) => (nameOf(feature) === name ? [at] : []));
  const parallel: Feature[] = sequenceGroups(schema).flatMap((group) => (group.length > 1 ? group : []));
  const sources = new Map([...filledColumns(schema), ...featureSources(schema)]);
  return [...new Set([...dense, ...lookups].map(nameOf))].map((name) => ({
    name,
    source: sources.get(name),
    dense: placesOf(name, dense),
    features: placesOf(name, lookups),
    parallel: placesOf(name, lookups).filter((at) => parallel.includes(lookups[at])),
  }));
}

/** A batch of the rows at `places`. */
export function assemble(schema: Schema, places: readonly RowPlace[]): Batch {
  const uses = tableUses(schema);
  const [rows, features] = [places.length, uses.length];
  const matrix = (part: "labels" | "labelWeights" | "dense", width: number): Float32Array => {
    const values = new Float32Array(rows * width);
    for (const [at, { batch, row }] of places.entries())
      values.set(batch[part].subarray(row * width, (row + 1) * width), at * width);
    return values;
  };
  const offsets = new Int32Array(rows * features + 1);
  let ids: Int32Array = new Int32Array(2 * rows * features);
  let idWeights: Float32Array = new Float32Array(0);
  for (let bag = 0, end = 0; bag < rows * features; bag++) {
    const { batch, row } = places[bag % rows];
    const source = Math.floor(bag / rows) * batch.rows + row;
    const [from, to] = [2 * batch.offsets[source], 2 * batch.offsets[source + 1]];
    ids = grown(ids, end + to - from);
    if (uses[Math.floor(bag / rows)].weighted) {
      idWeights = grown(idWeights, (end + to - from) / 2);
      idWeights.set(batch.idWeights.subarray(from / 2, to / 2), end / 2);
    }
    for (let word = from; word < to; word++) ids[end++] = batch.ids[word];
    offsets[bag + 1] = end / 2;
  }
  const [labels, dense] = [matrix("labels", schema.labels.length), matrix("dense", denseCount(schema))];
  const labelWeights = matrix("labelWeights", hasLabelWeights(schema.labels) ? schema.labels.length : 0);
  return { ...emptyBatch(), rows, labels, labelWeights, dense, ids, idWeights, offsets };
}

/** A copy of an assembled batch in which each row has the next row's value of a column. */
export function withRotated(batch: Batch, column: ShuffledColumn): Batch {
  const { rows } = batch;
  if (rows === 0) return batch;
  const [dense, ids, offsets] = [batch.dense.slice(), batch.ids.slice(), batch.offsets.slice()];
  const idWeights = batch.idWeights.slice();
  const numbers = dense.length / rows;
  for (const number of column.dense)
    for (let at = number; at < dense.length; at += numbers) dense[at] = batch.dense[(at + numbers) % dense.length];
  for (const feature of column.features) {
    const [start, next, end] = [0, 1, rows].map((row) => batch.offsets[feature * rows + row]);
    // Parallel lists stay as long as they are, and take the ids from half a batch further on.
    const keepsLengths = column.parallel.includes(feature);
    const second = keepsLengths ? (start + end) >> 1 : next;
    ids.copyWithin(2 * start, 2 * second, 2 * end);
    ids.set(batch.ids.subarray(2 * start, 2 * second), 2 * (start + end - second));
    if (end <= idWeights.length) {
      idWeights.copyWithin(start, second, end);
      idWeights.set(batch.idWeights.subarray(start, second), start + end - second);
    }
    if (keepsLengths) continue;
    for (let bag = feature * rows + 1; bag < (feature + 1) * rows; bag++)
      offsets[bag] = batch.offsets[bag + 1] - (second - start);
  }
  return { ...batch, dense, ids, idWeights, offsets };
}
