import { schemaInputs } from "../data/dataset.js";
import { batchesOf, measure, reportSkipped, SCORING_ROWS } from "./measure.js";
import type { Evaluation } from "./metrics.js";
import { PredictionDump } from "./prediction-dump.js";
import { openScoring, type ScoreOptions } from "./scoring.js";

export interface EvaluateOptions extends ScoreOptions {
  /** A folder for the rows' labels and probabilities, as `label_0.npy` and `pred_0.npy`. */
  dump?: string;
}

/** A model's metrics on every row. `model` is a run folder, one checkpoint or an export. */
export async function evaluate(
  model: string,
  data: string | string[],
  options: EvaluateOptions = {},
): Promise<Evaluation> {
  const scoring = await openScoring(model, data, options, "Evaluating");
  try {
    const { schema, badRows } = scoring;
    const inputs = schemaInputs(scoring.files, schema, "evaluate");
    const queue = scoring.prefetcher.read({ inputs, schema, badRows, batchSize: SCORING_ROWS });
    const dump = options.dump === undefined ? undefined : new PredictionDump(schema.labels.length);
    const metrics = await measure(scoring, batchesOf(queue, options.signal), (batch, logits) =>
      dump?.add(batch, logits),
    );
    await dump?.write(options.dump as string, 0);
    reportSkipped(queue.skipped, scoring.log);
    return metrics.result(queue.skipped);
  } finally {
    await scoring.close();
  }
}
