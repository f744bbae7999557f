// The loss is the mean over labels of each one's mean over the rows that have it. Weights are divided by a fixed mean:
// divided by the batch's own, a heavy row would cancel its weight.

import type { Executable } from "../backend/backend.js";
import type { Batch } from "../data/loader/batch.js";
import type { Schema } from "../features/schema.js";
import { inputNames } from "../models/forward.js";

/** For each label, the batch's rows that have it. */
export function labelTotals({ labels }: Schema, batch: Batch): Float64Array {
  const totals = new Float64Array(labels.length);
  if (!labels.some(({ optional }) => optional)) return totals.fill(batch.rows);
  for (let at = 0; at < batch.rows * labels.length; at++)
    if (!Number.isNaN(batch.labels[at])) totals[at % labels.length]++;
  return totals;
}

/** Gives the network its labels and their weights. `totals` are those of the global batch. */
export function setLabels(
  network: Executable,
  schema: Schema,
  batch: Batch,
  totals: Float64Array,
  scale: number,
): void {
  const isWeighted = schema.weight !== undefined;
  const names = [...inputNames(network, "labels"), ...inputNames(network, "lossWeights")];
  network.writeInputs(names, batch.rows, ([{ values: labels }, { values: lossWeights }]) => {
    for (const [task, total] of totals.entries()) {
      const share = total > 0 ? scale / (total * totals.length * (schema.meanWeight ?? 1)) : 0;
      for (let row = 0, at = task; row < batch.rows; row++, at += totals.length) {
        const isMissing = Number.isNaN(batch.labels[at]);
        labels[at] = isMissing ? 0 : batch.labels[at];
        lossWeights[at] = isMissing ? 0 : isWeighted ? share * batch.weights[row] : share;
      }
    }
  });
}
