// A trial is a short training on rows in memory, to compare settings by.

import { sum } from "../base/arrays.js";
import type { RunPlan } from "../config/plan.js";
import type { Batch, Batches } from "../data/loader/batch.js";
import { type Graph, graphParameters, nodeListOf } from "../graph/graph.js";
import { isOp, type OpNode } from "../graph/node-list.js";
import { selfAttention } from "../graph/ops/sequence/self-attention.js";
import { matmul } from "../graph/ops/vector/matmul.js";
import { sizeOf } from "../graph/tensor.js";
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

/** Each row's loss. Their mean is the loss that training lowers. */
async function rowLosses(
  scorer: Scorer,
  batches: Iterable<Batch>,
  rows: number,
  labelShares: Float64Array,
): Promise<Float32Array> {
  const losses = new Float32Array(rows);
  let first = 0;
  for (const batch of batches) {
    const { scores } = await scorer.score(batch, "training_scores");
    addLosses(losses.subarray(first), scorer, batch, scores, labelShares);
    first += batch.rows;
  }
  return losses;
}

/** Trains on a fold, and returns the loss of each of its validation rows; undefined if training diverged. */
export async function runTrial(
  plan: TrialPlan,
  fold: Fold,
  { trainTrial, kernels, labelShares, onRows }: TrialOptions,
): Promise<Float32Array | undefined> {
  const batches = new FoldBatches(fold, plan, kernels);
  const model = new Model(plan.spec, { kernels, maxRows: plan.train.batch_size, training: true, log: () => {} });
  try {
    if ((await trainTrial({ model, plan, batches, onRows })) === "diverged") return undefined;
    const losses = await rowLosses(Scorer.of(model), batches.validation(), fold.validation.length, labelShares);
    return losses.every(Number.isFinite) ? losses : undefined;
  } finally {
    await model.close();
  }
}

/** Roughly what two ordinary cores take, in seconds, with the native kernels. */
const COST = { recordWord: 3e-8, multiplyAdd: 6e-11, activation: 1e-9, step: 1e-4, weightUpdate: 1e-9 };
/** In multiply-adds, for each pair of positions and each column. */
const SELF_ATTENTION_COST = 5;
const REFERENCE_KERNELS_SLOWDOWN = 50;

/** What the positions of one example's sequences cost, if each sequence has this length or its greatest. */
function sequenceSeconds(graph: Graph, usualLength: number): number {
  const { nodes } = nodeListOf(graph);
  const multiplyAdds = (node: OpNode, length: number): number => {
    if (isOp(node, matmul)) return sizeOf(nodes[node.inputs[1]].shape);
    return isOp(node, selfAttention) ? SELF_ATTENTION_COST * length * sizeOf(node.shape) : 0;
  };
  return sum(
    nodes.map((node) => {
      const length = Math.min(usualLength, node.sequence?.maxLength ?? 0);
      const activations = node.name === undefined ? 0 : sizeOf(node.shape);
      return length * (COST.multiplyAdd * multiplyAdds(node, length) + COST.activation * activations);
    }),
  );
}

/** An estimate that reads no clock. `rowWords` is the mean size of a row's record. */
export function trialSeconds(
  { spec: { graph, schema }, train }: TrialPlan,
  rows: number,
  rowWords: number,
  kernels: Kernels,
): number {
  const weights = sum(graphParameters(graph).map(({ shape, size }) => (shape.length === 2 ? size : 0)));
  const named = graph.nodes.filter(({ op, name }) => op !== "parameter" && name !== undefined);
  const activations = sum(named.map(({ shape }) => sizeOf(shape)));
  const perRow = COST.recordWord * rowWords + COST.multiplyAdd * weights + COST.activation * activations;
  // Most of a record is then the ids of its sequences, at two words each.
  const sequences = schema.features.filter(({ kind }) => kind === "sequence").length;
  const perSequences = sequences > 0 ? sequenceSeconds(graph, rowWords / 2 / sequences) : 0;
  const perStep = COST.step + COST.weightUpdate * weights;
  const slowdown = kernels.name === "typescript" ? REFERENCE_KERNELS_SLOWDOWN : 1;
  return slowdown * train.epochs * rows * (perRow + perSequences + perStep / train.batch_size);
}
