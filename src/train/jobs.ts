// What the reader is asked for: the rows to train on, and those held out from them.
import type { RunPlan } from "../config/plan.js";
import type { DataFile } from "../data/data-file.js";
import { schemaInputs } from "../data/dataset.js";
import { type Position, START } from "../data/loader/batch.js";
import type { ReadJob } from "../data/loader/read-job.js";
import type { Schema } from "../features/schema.js";

type OrderedJob = ReadJob<Schema> & Required<Pick<ReadJob, "order">>;

export function trainingJob(
  { spec, data, train }: RunPlan,
  files: readonly DataFile[],
  epochs: number,
  from: Position,
): OrderedJob {
  return {
    inputs: schemaInputs(files, spec.schema, "train"),
    schema: spec.schema,
    badRows: data.bad_rows,
    batchSize: train.batch_size,
    order: {
      seed: train.seed,
      shuffleRows: data.shuffle_rows,
      shuffleBlocks: data.shuffleBlocks,
      epochs,
      dropRemainder: train.drop_remainder,
      from,
      holdout: train.holdout > 0 ? { share: train.holdout, isHeld: false } : undefined,
    },
    savesMemory: spec.tables.some((table) => table.disk),
  };
}

export function holdoutJob(plan: RunPlan, files: readonly DataFile[], batchSize: number): ReadJob<Schema> {
  const job = trainingJob(plan, files, 1, START);
  const holdout = { share: plan.train.holdout, isHeld: true };
  return { ...job, batchSize, order: { ...job.order, dropRemainder: false, holdout } };
}
