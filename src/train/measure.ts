// Runs a model over batches, for `eval`, `predict` and the evaluations of a training run.
import { setImmediate } from "node:timers/promises";
import { RunError } from "../base/errors.js";
import { count, type Log } from "../base/words.js";
import { type Batch, emptyBatch } from "../data/batch.js";
import type { BatchQueue } from "../data/prefetch.js";
import type { Schema } from "../data/schema.js";
import { Metrics } from "./metrics.js";

export const SCORING_ROWS = 2048;
/** How long to wait for a batch before looking at timers and signals. */
export const PATIENCE_MS = 100;

export interface Scorer {
  schema: Schema;
  /** The logits, row by row, valid until the next call. */
  score(batch: Batch): Float32Array | Promise<Float32Array>;
}

/** A queue's batches, which are the caller's to keep. An abort throws the signal's reason at the next one. */
export async function* batchesOf(queue: BatchQueue, signal?: AbortSignal): AsyncGenerator<Batch> {
  try {
    for (let batch = await queue.take(PATIENCE_MS); batch !== "end"; batch = await queue.take(PATIENCE_MS)) {
      // Signals and timers run here.
      if (signal) await setImmediate();
      signal?.throwIfAborted();
      if (batch === "idle") continue;
      queue.recycle(emptyBatch());
      yield batch;
    }
  } finally {
    queue.close();
  }
}

export async function finiteLogits(scorer: Scorer, batch: Batch, rowsBefore: number): Promise<Float32Array> {
  const logits = await scorer.score(batch);
  const at = logits.findIndex((logit) => !Number.isFinite(logit));
  if (at < 0) return logits;
  const row = rowsBefore + Math.floor(at / scorer.schema.labels.length) + 1;
  throw new RunError(
    `the model's score for row ${row} is not finite; it has diverged (lower the optimizers' lr), or the row has a huge number with transform = "none"`,
  );
}

export function reportSkipped(skipped: number, log: Log): void {
  if (skipped > 0) log(`Skipped ${count(skipped, "bad row")}, as data.bad_rows asks.`);
}

/** Scores batches until they end, or until `mostRows` have been scored. */
export async function measure(
  scorer: Scorer,
  batches: AsyncIterable<Batch> | Iterable<Batch>,
  onScored: (batch: Batch, logits: Float32Array) => void,
  mostRows = Number.POSITIVE_INFINITY,
): Promise<Metrics> {
  const metrics = new Metrics(scorer.schema);
  for await (const batch of batches) {
    const logits = await finiteLogits(scorer, batch, metrics.rows);
    metrics.add(logits, batch);
    onScored(batch, logits);
    if (metrics.rows >= mostRows) break;
  }
  return metrics;
}
