// What the reader is asked for: the rows to train on, and those held out from them.

import type { DataFile } from "../data/data-file.js";
import { schemaInputs } from "../data/dataset.js";
import { type Position, START } from "../data/loader/batch.js";
import type { ReadJob } from "../data/loader/read-job.js";
import { evictsByDataTime } from "../embedding/settings.js";
import type { Schema } from "../features/schema.js";
import { SCORING_ROWS } from "../inference/measure.js";
import type { Setup } from "./setup.js";

type Run = Pick<Setup, "config" | "model">;
type OrderedJob = ReadJob<Schema> & Required<Pick<ReadJob, "order">>;

export function trainingJob(
  { config, model }: Run,
  files: readonly DataFile[],
  epochs: number,
  from: Position,
): OrderedJob {
  const { schema } = model.spec;
  const { seed, drop_remainder: dropRemainder, batch_size: batchSize, holdout: share } = config.train;
  const { shuffle_rows: shuffleRows, bad_rows: badRows } = config.data;
  const holdout = share ? { share, isHeld: false } : undefined;
  const order = {
    seed,
    shuffleRows,
    shuffleBlocks: !evictsByDataTime(config.embedding),
    epochs,
    dropRemainder,
    from,
    holdout,
  };
  const savesMemory = model.embeddings.usesDisk;
  return { inputs: schemaInputs(files, schema, "train"), schema, badRows, batchSize, order, savesMemory };
}

export function holdoutJob(run: Run, files: readonly DataFile[]): ReadJob<Schema> {
  const job = trainingJob(run, files, 1, START);
  const holdout = { share: run.config.train.holdout ?? 0, isHeld: true };
  const batchSize = SCORING_ROWS * run.model.cluster.size;
  return { ...job, batchSize, order: { ...job.order, dropRemainder: false, holdout } };
}
