// The public `train`. It lies above train/ because a warm start can also read RecSDK's tables.
import { readRecSdkSource } from "../compat/recsdk/warm-start.js";
import type { Config } from "../config/schema.js";
import type { TrainOptions, TrainResult } from "../train/options.js";
import { runTraining } from "../train/train.js";

/** Trains a model into a run folder. Under a launcher such as mpirun, every rank makes the same call. */
export function train(config: Config, options: TrainOptions = {}): Promise<TrainResult> {
  return runTraining(config, options, readRecSdkSource);
}
