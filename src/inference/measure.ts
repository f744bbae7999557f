// Runs a model over batches, for `eval`, `predict` and the evaluations of a training run.
import { setImmediate } from "node:timers/promises";
import { RunError } from "../base/errors.js";
import { count, type Log } from "../base/words.js";
import type { Communicator } from "../cluster/communicator.js";
import { gatherOnFirst, onAnyRank, onFirstRank } from "../cluster/values.js";
import { type Batch, type Batches, copyOf } from "../data/loader/batch.js";
import type { Schema } from "../features/schema.js";
import { BinaryMeter } from "../metrics/binary-meter.js";
import { type Evaluation, Metrics } from "../metrics/metrics.js";

/** Rows that a rank scores at once. */
export const SCORING_ROWS = 2048;
/** How long to wait for a batch before looking at timers and signals. */
export const PATIENCE_MS = 100;

const ABORTED_ELSEWHERE = new RunError("another rank was told to stop");

export interface Scorer {
  /** All its ranks score together, each its part of a batch. */
  cluster: Communicator;
  schema: Schema;
  /** The logits, row by row, valid until the next call. */
  score(batch: Batch): Float32Array | Promise<Float32Array>;
}

/** A queue's batches, which are the caller's to keep. An abort throws the signal's reason at the next one. */
export async function* batchesOf(queue: Batches, cluster: Communicator, signal?: AbortSignal): AsyncGenerator<Batch> {
  try {
    for (let batch = await queue.take(PATIENCE_MS); batch !== "end"; batch = await queue.take(PATIENCE_MS)) {
      // Signals and timers run here.
      if (signal) await setImmediate();
      if (onAnyRank(cluster, signal?.aborted ?? false)) throw signal?.aborted ? signal.reason : ABORTED_ELSEWHERE;
      if (batch === "idle") continue;
      const copy = copyOf(batch);
      queue.recycle(batch);
      yield copy;
    }
  } finally {
    queue.close();
  }
}

export function isAbort(error: unknown, signal: AbortSignal | undefined): boolean {
  return error === ABORTED_ELSEWHERE || (signal?.aborted === true && error === signal.reason);
}

export async function finiteLogits(scorer: Scorer, batch: Batch, rowsBefore: number): Promise<Float32Array> {
  const logits = await scorer.score(batch);
  const at = logits.findIndex((logit) => !Number.isFinite(logit));
  if (at < 0) return logits;
  const number = rowsBefore + batch.firstRow + Math.floor(at / scorer.schema.labels.length) + 1;
  const row = batch.position.shares ? "a row" : `row ${number}`;
  throw new RunError(
    `the model's score for ${row} is not finite; it has diverged (lower the optimizers' lr), or the row has a huge number with transform = "none"`,
  );
}

export function reportSkipped(skipped: number, log: Log): void {
  if (skipped > 0) log(`Skipped ${count(skipped, "bad row")}, as data.bad_rows asks.`);
}

/** Scores batches until they end, or until `mostRows` have been scored. Rank 0 measures all ranks' rows. */
export async function measure(
  scorer: Scorer,
  batches: AsyncIterable<Batch> | Iterable<Batch>,
  onScored: (batch: Batch, logits: Float32Array) => void,
  mostRows = Number.POSITIVE_INFINITY,
): Promise<Evaluation> {
  const { cluster, schema } = scorer;
  const tasks = schema.labels.map(({ name }) => ({ name, width: 1, meter: () => new BinaryMeter() }));
  const metrics = new Metrics(tasks, schema.group !== undefined);
  let done = 0;
  for await (const batch of batches) {
    const { rows, labels, labelWeights, groups } = batch;
    const logits = await finiteLogits(scorer, batch, done);
    for (const part of await gatherOnFirst(cluster, { logits, rows, labels, labelWeights, groups }))
      metrics.add(part.logits, part);
    onScored(batch, logits);
    done += batch.globalRows;
    if (done >= mostRows) break;
  }
  return onFirstRank(cluster, () => metrics.result(0));
}
