import type { z } from "zod";
import { defaultBatchSize } from "./by-size.js";
import { type TrainConfig, trainSchema, USUAL_PATIENCE } from "./train-schema.js";

/** What a run with early stopping does unless its config says otherwise. */
const EARLY_STOPPING = { maxEpochs: 20, evaluationsInEpoch: 4, stepsOnStream: 1000 };

/** `[train]`, with every default filled in. */
export interface TrainSettings extends Omit<z.output<typeof trainSchema>, "early_stopping"> {
  batch_size: number;
  /** One of these two may be infinite. */
  epochs: number;
  steps: number;
  /** 0 holds no rows out. */
  holdout: number;
  /** The evaluations without a better one that end the run. 0 turns early stopping off. */
  patience: number;
}

export function patienceOf({ early_stopping = 0 }: TrainConfig = {}): number {
  return early_stopping === true ? USUAL_PATIENCE : Number(early_stopping);
}

/** `rows` estimates the size of the training data. A stream has no estimate. */
export function resolveTrain(config: TrainConfig = {}, rows: number | undefined): TrainSettings {
  const { early_stopping, ...settings } = trainSchema.parse(config);
  const { batch_size = defaultBatchSize(rows), steps = Number.POSITIVE_INFINITY, holdout = 0 } = settings;
  const patience = patienceOf({ early_stopping });
  const { maxEpochs, evaluationsInEpoch, stepsOnStream } = EARLY_STOPPING;
  const usualEpochs = patience > 0 && rows !== undefined ? maxEpochs : 1;
  const epochs = settings.epochs ?? (Number.isFinite(steps) ? Number.POSITIVE_INFINITY : usualEpochs);
  const usualGap = rows === undefined ? stepsOnStream : Math.ceil(rows / batch_size / evaluationsInEpoch);
  const eval_every = settings.eval_every || (patience > 0 ? usualGap : 0);
  return { ...settings, batch_size, epochs, steps, holdout, patience, eval_every };
}
