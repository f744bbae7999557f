import { schemaInputs } from "../data/dataset.js";
import type { Evaluation } from "./metrics.js";
import { measure, openScoring, reportSkipped, SCORING_ROWS, type ScoreOptions } from "./scoring.js";

/** A model's metrics on every row. `model` is a run folder or one checkpoint. */
export async function evaluate(
  model: string,
  data: string | string[],
  options: ScoreOptions = {},
): Promise<Evaluation> {
  const scoring = await openScoring(model, data, options);
  try {
    const { schema } = scoring.model.spec;
    const inputs = schemaInputs(scoring.files, schema, "evaluate");
    const queue = scoring.prefetcher.read({ inputs, schema, badRows: scoring.badRows, batchSize: SCORING_ROWS });
    const evaluation = await measure(scoring.model, queue);
    reportSkipped(evaluation.skipped_rows, scoring.log);
    return evaluation;
  } finally {
    await scoring.close();
  }
}
