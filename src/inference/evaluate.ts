import { together } from "../cluster/join.js";
import { schemaInputs } from "../data/dataset.js";
import type { Rows } from "../data/given-rows.js";
import type { Evaluation } from "../metrics/metrics.js";
import { batchesOf, measure, reportSkipped, SCORING_ROWS } from "./measure.js";
import { PredictionDump } from "./prediction-dump.js";
import { openScoring, type ScoreOptions } from "./scoring.js";

export interface EvaluateOptions extends ScoreOptions {
  /** A folder for the rows' labels and probabilities, as `label_RANK.npy` and `pred_RANK.npy`. */
  dump?: string;
}

/** A model's metrics on every row. `model` is a run folder, one checkpoint or an export. */
export function evaluate(
  model: string,
  data: string | string[] | Rows,
  options: EvaluateOptions = {},
): Promise<Evaluation> {
  return together(async (cluster) => {
    const scoring = await openScoring(cluster, model, data, options, "Evaluating");
    try {
      const { schema, badRows } = scoring;
      const inputs = schemaInputs(scoring.files, schema, "evaluate");
      const batchSize = SCORING_ROWS * cluster.size;
      const queue = scoring.prefetcher.read({ inputs, schema, badRows, batchSize, anyOrder: true });
      const dump = options.dump === undefined ? undefined : new PredictionDump(schema.labels.length);
      const evaluation = await measure(scoring, batchesOf(queue, cluster, options.signal), (batch, logits) =>
        dump?.add(batch, logits),
      );
      await dump?.write(options.dump as string, cluster);
      reportSkipped(queue.skipped, scoring.log);
      return { ...evaluation, skipped_rows: queue.skipped };
    } finally {
      await scoring.close();
    }
  });
}
