import { RunError } from "../base/errors.js";
import type { Batch } from "../data/loader/batch.js";
import { denseCount } from "../features/schema.js";
import type { Model } from "../models/model.js";

/** The error for a loss that is not finite, with its likely cause as the last batch shows it. */
export function divergence(model: Model, { rows, dense }: Batch, step: number): RunError {
  const { optimizers } = model.spec;
  const largest = dense
    .subarray(0, rows * denseCount(model.spec.schema))
    .reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const cause =
    largest > 1e4
      ? `a number as large as ${largest.toPrecision(3)} reaches the model unscaled; give its feature transform = "log" or "standardize"`
      : `a learning rate that is too high; lower optimizer.dense.lr (${optimizers.dense.lr}) or optimizer.sparse.lr (${optimizers.sparse.lr}), or set schedule.warmup_steps`;
  return new RunError(
    `the loss is no longer finite at step ${step}, and no saved model was replaced. The likely cause: ${cause}`,
  );
}
