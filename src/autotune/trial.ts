// Short trainings on rows in memory, to compare settings by.

import { setImmediate } from "node:timers/promises";
import { sum } from "../base/arrays.js";
import { logLoss } from "../base/logits.js";
import { type Batch, emptyBatch } from "../data/loader/batch.js";
import { shuffle } from "../data/loader/order.js";
import type { Records } from "../data/records.js";
import { Encoder } from "../features/encoder.js";
import { graphParameters } from "../graph/graph.js";
import { sizeOf } from "../graph/tensor.js";
import { Model } from "../models/model.js";
import { resolveSpec } from "../models/spec.js";
import { deriveSeed } from "../native/hash.js";
import type { Kernels } from "../native/kernels.js";
import { rateFactor, resolveSchedule } from "../optim/schedule.js";
import type { SavedRun } from "../train/frozen.js";
import { TrainStep } from "../train/step.js";

/** The rows that trials train on and those that judge them, each as the starts of their records. */
export interface Split {
  words: Records["words"];
  train: Int32Array;
  judge: Int32Array;
}

export interface TrialOptions {
  kernels: Kernels;
  /** What each label counts for in a row that has it. */
  shares: readonly number[];
  /** Called after each step. It may throw, to end the trial. */
  onRows(rows: number): void;
}

/** Each judging row's loss. Their mean is the loss that training lowers. */
async function judge(
  model: Model,
  batches: Iterable<Batch>,
  rows: number,
  shares: readonly number[],
  offset: number,
): Promise<Float32Array> {
  const { weight, meanWeight = 1 } = model.spec.schema;
  const losses = new Float32Array(rows);
  let first = 0;
  for (const batch of batches) {
    for (const [at, logit] of (await model.score(batch)).entries()) {
      const row = Math.floor(at / shares.length);
      const share = shares[at % shares.length] * (weight === undefined ? 1 : batch.weights[row] / meanWeight);
      if (!Number.isNaN(batch.labels[at])) losses[first + row] += share * logLoss(logit - offset, batch.labels[at]);
    }
    first += batch.rows;
  }
  return losses;
}

/** Trains as the config says, and gives the judging rows' losses; undefined if training diverged. */
export async function runTrial(
  spec: SavedRun,
  split: Split,
  { kernels, shares, onRows }: TrialOptions,
): Promise<Float32Array | undefined> {
  const { batch_size, epochs, seed } = spec.config.train as Record<"batch_size" | "epochs" | "seed", number>;
  const schedule = resolveSchedule(spec.config.schedule);
  const encoder = new Encoder(spec.schema, kernels);
  const batch = emptyBatch();
  function* batchesOf(starts: Int32Array, use: "train" | "evaluate"): Generator<Batch> {
    for (let first = 0; first < starts.length; first += batch_size) {
      encoder.encode(split.words, starts.subarray(first, first + batch_size), batch, use);
      yield batch;
    }
  }
  const model = new Model(resolveSpec(spec, spec.config), {
    kernels,
    maxRows: batch_size,
    training: true,
    log: () => {},
  });
  try {
    const trainStep = new TrainStep(model, spec.config.train);
    const order = split.train.slice();
    for (let epoch = 0, step = 0; epoch < epochs; epoch++) {
      shuffle(order, deriveSeed(seed, "trial", epoch));
      for (const rows of batchesOf(order, "train")) {
        if (!Number.isFinite(await trainStep.run(rows, step, rateFactor(schedule, step)))) return undefined;
        onRows(rows.rows);
        // Signals and timers run here.
        if (++step % 32 === 0) await setImmediate();
      }
    }
    const losses = await judge(
      model,
      batchesOf(split.judge, "evaluate"),
      split.judge.length,
      shares,
      Math.log(spec.config.data?.negative_sample_rate ?? 1),
    );
    return losses.every(Number.isFinite) ? losses : undefined;
  } finally {
    await model.close();
  }
}

/** Roughly, on two ordinary cores. */
export function trialSeconds({ config, graph }: SavedRun, rows: number, rowWords: number, kernels: Kernels): number {
  const { batch_size, epochs } = config.train as Record<"batch_size" | "epochs", number>;
  const weights = sum(graphParameters(graph).map(({ shape, size }) => (shape.length === 2 ? size : 0)));
  const activations = graph.nodes.filter(({ op, name }) => op !== "parameter" && name !== undefined);
  const perRow = 3e-8 * rowWords + 6e-11 * weights + 1e-9 * sum(activations.map(({ shape }) => sizeOf(shape)));
  const perStep = 1e-4 + 1e-9 * weights;
  return (kernels.name === "typescript" ? 50 : 1) * epochs * rows * (perRow + perStep / batch_size);
}
