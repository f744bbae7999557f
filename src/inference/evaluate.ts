import { onAllRanks } from "../cluster/join.js";
import { schemaInputs } from "../data/dataset.js";
import type { Rows } from "../data/program-rows.js";
import type { Evaluation } from "../metrics/metrics.js";
import { measure, reportSkipped, SCORING_ROWS } from "./measure.js";
import { PredictionDump } from "./prediction-dump.js";
import { type ScoreOptions, startScoring } from "./scoring-job.js";

export interface EvaluateOptions extends ScoreOptions {
  /** A folder for the rows' labels and predictions, as `label_RANK.npy` and `pred_RANK.npy`. */
  dump?: string;
}

/** A model's metrics on every row. `model` is a run folder, one checkpoint or an export. */
export function evaluate(
  model: string,
  data: string | string[] | Rows,
  options: EvaluateOptions = {},
): Promise<Evaluation> {
  return onAllRanks(async (cluster) => {
    const job = await startScoring(cluster, model, data, options, "Evaluating");
    try {
      const { scorer, schema, assets, badRows = "error" } = job;
      const inputs = schemaInputs(job.files, schema, "evaluate");
      const batchSize = SCORING_ROWS * cluster.size;
      const queue = job.prefetcher.read({ inputs, schema, assets, badRows, batchSize, anyOrder: true });
      const dump = options.dump === undefined ? undefined : new PredictionDump(scorer);
      const evaluation = await measure(scorer, job.batches(queue), {
        isGrouped: schema.group !== undefined,
        onScored: (batch, predictions) => dump?.add(batch, predictions),
      });
      await dump?.write(options.dump as string, cluster);
      reportSkipped(queue.skipped, job.log);
      return { ...evaluation, skipped_rows: queue.skipped };
    } finally {
      await job.close();
    }
  });
}
