// A trial is a short training on rows in memory, to compare settings by.

import type { RunPlan } from "../config/plan.js";
import type { Batch, Batches } from "../data/loader/batch.js";
import { Scorer } from "../inference/scorer.js";
import { Model } from "../models/model.js";
import type { Kernels } from "../native/kernels.js";
import { writeLabels } from "../tasks/loss-weights.js";
import { taskOffsets } from "../tasks/tasks.js";
import { FoldBatches } from "./fold-batches.js";
import type { Fold } from "./trial-rows.js";

export type TrialPlan = Pick<RunPlan, "spec" | "train" | "schedule">;

/** Trains the model on all the batches. The training loop lies in a later layer, which provides this. */
export type TrialRunner = (trial: {
  model: Model;
  plan: TrialPlan;
  batches: Batches;
  /** Called after each step. It may throw, to end the trial. */
  onRows(rows: number): void;
}) => Promise<"trained" | "diverged">;

export interface TrialOptions {
  trainTrial: TrialRunner;
  kernels: Kernels;
  /** For each label, the share of the rows that have it. */
  labelShares: Float64Array;
  onRows(rows: number): void;
}

/** Adds to `losses` the loss of each of the batch's rows, summed over the tasks. */
function addLosses(
  losses: Float32Array,
  { schema, tasks, width }: Scorer,
  batch: Batch,
  scores: Float32Array,
  labelShares: Float64Array,
): void {
  const [labels, lossWeights] = [0, 1].map(() => new Float32Array(batch.rows * tasks.length));
  writeLabels({ labels, lossWeights }, schema, batch, labelShares, 1);
  const offsets = taskOffsets(tasks);
  for (let at = 0; at < lossWeights.length; at++) {
    if (lossWeights[at] === 0) continue;
    const row = Math.floor(at / tasks.length);
    const index = at % tasks.length;
    const task = tasks[index];
    losses[row] += lossWeights[at] * task.weight * task.loss(scores, row * width + offsets[index], labels[at]);
  }
}

/** Each validation row's loss. Their mean is the loss that training lowers. */
export interface TrialLosses {
  losses: Float32Array;
  /** The same if every row got the model's mean scores, which shows whether its features were of any use. */
  constantLosses: Float32Array;
}

async function measure(
  scorer: Scorer,
  batches: FoldBatches,
  rows: number,
  labelShares: Float64Array,
): Promise<TrialLosses> {
  const { width } = scorer;
  const [losses, constantLosses] = [new Float32Array(rows), new Float32Array(rows)];
  const means = new Float64Array(width);
  let first = 0;
  for (const batch of batches.validation()) {
    const { scores } = await scorer.score(batch, "training_scores");
    addLosses(losses.subarray(first), scorer, batch, scores, labelShares);
    for (let at = 0; at < batch.rows * width; at++) means[at % width] += scores[at] / rows;
    first += batch.rows;
  }
  first = 0;
  for (const batch of batches.validation()) {
    const scores = new Float32Array(batch.rows * width).map((_, at) => means[at % width]);
    addLosses(constantLosses.subarray(first), scorer, batch, scores, labelShares);
    first += batch.rows;
  }
  return { losses, constantLosses };
}

/** Trains on a fold, and measures its validation rows; undefined if training diverged. */
export async function runTrial(
  plan: TrialPlan,
  fold: Fold,
  { trainTrial, kernels, labelShares, onRows }: TrialOptions,
): Promise<TrialLosses | undefined> {
  const batches = new FoldBatches(fold, plan, kernels);
  const model = new Model(plan.spec, { kernels, maxRows: plan.train.batch_size, training: true, log: () => {} });
  try {
    if ((await trainTrial({ model, plan, batches, onRows })) === "diverged") return undefined;
    const measured = await measure(Scorer.of(model), batches, fold.validation.length, labelShares);
    return measured.losses.every(Number.isFinite) ? measured : undefined;
  } finally {
    await model.close();
  }
}
