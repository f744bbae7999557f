import { columnOf } from "../data/columns.js";
import { schemaInputs } from "../data/dataset.js";
import { batchesOf, finiteLogits, reportSkipped, SCORING_ROWS } from "./measure.js";
import { sigmoid } from "./metrics.js";
import { openScoring, type ScoreOptions } from "./scoring.js";

export interface PredictOptions extends ScoreOptions {
  /** Input columns to give back beside the probabilities. */
  keep?: string[];
}

/** Consecutive rows of the input. */
export interface Predictions {
  rows: number;
  /** For each label, in the model's order. A row passed over by `data.bad_rows = "skip"` has NaN. */
  probabilities: Map<string, Float64Array>;
  kept: Map<string, string[]>;
}

/** Scores every row in order, with a run folder, one checkpoint or an export. The label column may be absent. */
export async function* predict(
  model: string,
  data: string | string[],
  options: PredictOptions = {},
): AsyncGenerator<Predictions> {
  const scoring = await openScoring(model, data, options, "Predicting");
  try {
    const { schema } = scoring;
    const { keep = [] } = options;
    const inputs = schemaInputs(scoring.files, schema, "predict").map((input) => ({
      ...input,
      keep: keep.map((name) => columnOf(input.file, name, "which --keep asks for")),
    }));
    const badRows = scoring.badRows === "skip" ? "blank" : "error";
    const queue = scoring.prefetcher.read({ inputs, schema, badRows, batchSize: SCORING_ROWS });
    let rowsBefore = 0;
    for await (const batch of batchesOf(queue, options.signal)) {
      const { rows, notes = [] } = batch;
      const logits = await finiteLogits(scoring, batch, rowsBefore);
      const column = (task: number): Float64Array =>
        Float64Array.from({ length: rows }, (_, row) =>
          notes[row]?.skipped ? Number.NaN : sigmoid(logits[row * schema.labels.length + task]),
        );
      yield {
        rows,
        probabilities: new Map(schema.labels.map(({ name }, task) => [name, column(task)])),
        kept: new Map(keep.map((name, at) => [name, notes.map((note) => note.kept[at])])),
      };
      rowsBefore += rows;
    }
    reportSkipped(queue.skipped, scoring.log);
  } finally {
    await scoring.close();
  }
}
