import { sigmoid } from "../base/logits.js";
import { failTogether, joinCluster } from "../cluster/join.js";
import { gatherOnFirst, onAnyRank } from "../cluster/values.js";
import { columnOf } from "../data/columns.js";
import { schemaInputs } from "../data/dataset.js";
import type { Rows } from "../data/given-rows.js";
import { batchesOf, finiteLogits, reportSkipped, SCORING_ROWS } from "./measure.js";
import { openScoring, type ScoreOptions, type Scoring } from "./scoring.js";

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

async function* scoreInOrder(scoring: Scoring, { keep = [], signal }: PredictOptions): AsyncGenerator<Predictions[]> {
  const { schema, cluster } = scoring;
  const inputs = schemaInputs(scoring.files, schema, "predict").map((input) => ({
    ...input,
    keep: keep.map((name) => columnOf(input.file, name, "which --keep asks for")),
  }));
  const badRows = scoring.badRows === "skip" ? "blank" : "error";
  const queue = scoring.prefetcher.read({ inputs, schema, badRows, batchSize: SCORING_ROWS * cluster.size });
  let rowsBefore = 0;
  for await (const batch of batchesOf(queue, cluster, signal)) {
    const { rows, notes = [] } = batch;
    const logits = await finiteLogits(scoring, batch, rowsBefore);
    const column = (task: number): Float64Array =>
      Float64Array.from({ length: rows }, (_, row) =>
        notes[row]?.skipped ? Number.NaN : sigmoid(logits[row * schema.labels.length + task]),
      );
    yield await gatherOnFirst(cluster, {
      rows,
      probabilities: new Map(schema.labels.map(({ name }, task) => [name, column(task)])),
      kept: new Map(keep.map((name, at) => [name, notes.map((note) => note.kept[at])])),
    });
    rowsBefore += batch.globalRows;
  }
  reportSkipped(queue.skipped, scoring.log);
}

/**
 * Scores every row in order, with a run folder, one checkpoint or an export. The label column may be absent.
 * On several ranks, rank 0 gets all the rows, and the others none.
 */
export async function* predict(
  model: string,
  data: string | string[] | Rows,
  options: PredictOptions = {},
): AsyncGenerator<Predictions> {
  let scoring: Scoring | undefined;
  try {
    const cluster = await joinCluster();
    scoring = await openScoring(cluster, model, data, options, "Predicting");
    for await (const parts of scoreInOrder(scoring, options)) {
      // The other ranks have to learn of it if the caller wants no more.
      let isLeaving = true;
      try {
        yield* parts.filter(({ rows }) => rows > 0);
        isLeaving = false;
      } finally {
        isLeaving = onAnyRank(cluster, isLeaving);
      }
      if (isLeaving) return;
    }
  } catch (error) {
    failTogether(error);
    throw error;
  } finally {
    await scoring?.close();
  }
}
