// Runs a model over rows, for `eval`, `predict` and the evaluations of a training run.
import { accessSync, constants } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { InputError, RunError } from "../base/errors.js";
import { count, type Log } from "../base/words.js";
import { type CheckpointChoice, openCheckpoint } from "../checkpoint/locate.js";
import { restoreModel, specOf } from "../checkpoint/model-state.js";
import { stated } from "../config/resolve.js";
import { type Config, type DataConfig, toList } from "../config/schema.js";
import { validateConfig } from "../config/validate.js";
import type { Batch } from "../data/batch.js";
import type { DataFile } from "../data/data-file.js";
import { openKnownData } from "../data/dataset.js";
import { type BatchQueue, Prefetcher } from "../data/prefetch.js";
import { PLACEMENT_KEYS, warnOfIdleDiskKeys, withPlacement } from "../embedding/placement.js";
import { loadKernels } from "../kernels/load.js";
import type { Model } from "../models/model.js";
import type { Storage } from "../storage/storage.js";
import { type Evaluation, Metrics } from "./metrics.js";

export const SCORING_ROWS = 2048;
/** How long to wait for a batch before looking at timers and signals. */
export const PATIENCE_MS = 100;

export interface ScoreOptions {
  checkpoint?: CheckpointChoice;
  /** How to read the data (`bad_rows`, `delimiter`...), and where to keep the tables (`cache_mode`...). */
  config?: Pick<Config, "data" | "embedding">;
  threads?: number;
  log?: Log;
}

const READING_KEYS = ["format", "columns", "delimiter", "decimal", "bad_rows"];

function requireScoringKeys({ data, embedding, ...others }: Config): void {
  const { tables, ...shared } = embedding ?? {};
  const strays = (section: object | undefined, name: string, allowed: readonly string[]): string[] =>
    Object.keys(stated(section))
      .filter((key) => !allowed.includes(key))
      .map((key) => `${name}${key}`);
  const [stray] = [
    ...strays(others, "", []),
    ...strays(data, "data.", READING_KEYS),
    ...[shared, ...Object.values(tables ?? {})].flatMap((table) => strays(table, "embedding.", PLACEMENT_KEYS)),
  ];
  if (stray === undefined) return;
  throw new InputError(
    `${stray} is fixed when a model is trained; here you can set data.{${READING_KEYS}} and embedding.{${PLACEMENT_KEYS}}`,
  );
}

/** Where a disk tier goes by default: in the run's folder, if that is local and can be written. */
export function scratchFolder({ localFolder }: Storage): string {
  try {
    accessSync(localFolder ?? "", constants.W_OK);
    return join(localFolder as string, "ssd");
  } catch {
    return tmpdir();
  }
}

export interface Scoring {
  model: Model;
  files: DataFile[];
  prefetcher: Prefetcher;
  badRows: NonNullable<DataConfig["bad_rows"]>;
  log: Log;
  close(): Promise<void>;
}

export async function openScoring(path: string, data: string | string[], options: ScoreOptions): Promise<Scoring> {
  const { threads, log = () => {} } = options;
  const given = validateConfig(options.config ?? {});
  requireScoringKeys(given);
  const kernels = loadKernels({ threads, log });
  const prefetcher = new Prefetcher(kernels.name, log);
  try {
    const checkpoint = await openCheckpoint(path, options.checkpoint, kernels);
    const spec = specOf(checkpoint);
    const config = withPlacement(spec.config, given);
    const files = await openKnownData(toList(data), spec.schema, given.data, log);
    const place = { scratchFolder: scratchFolder(checkpoint.storage), maxRows: SCORING_ROWS };
    const model = await restoreModel(checkpoint, { ...spec, config }, { kernels, training: false, ...place, log });
    warnOfIdleDiskKeys(given, config, [...model.embeddings.tables.keys()], log);
    const close = async (): Promise<void> => void (await Promise.all([prefetcher.close(), model.close()]));
    return { model, files, prefetcher, badRows: config.data?.bad_rows ?? "error", log, close };
  } catch (error) {
    await prefetcher.close();
    throw error;
  }
}

export function finiteLogits(model: Model, batch: Batch, rowsBefore: number): Float32Array {
  const logits = model.score(batch);
  const at = logits.findIndex((logit) => !Number.isFinite(logit));
  if (at < 0) return logits;
  const row = rowsBefore + Math.floor(at / model.spec.schema.labels.length) + 1;
  throw new RunError(
    `the model's score for row ${row} is not finite; it has diverged (lower the optimizers' lr), or the row has a huge number with transform = "none"`,
  );
}

export function reportSkipped(skipped: number, log: Log): void {
  if (skipped > 0) log(`Skipped ${count(skipped, "bad row")}, as data.bad_rows asks.`);
}

/** Scores every batch of a queue, or its first `most`. An abort throws the signal's reason at the next batch. */
export async function measure(
  model: Model,
  queue: BatchQueue,
  { most = Number.POSITIVE_INFINITY, signal }: { most?: number; signal?: AbortSignal } = {},
): Promise<Evaluation> {
  const metrics = new Metrics(model.spec.schema.labels.map(({ name }) => name));
  try {
    for (let batches = 0; batches < most; ) {
      const batch = await queue.take(PATIENCE_MS);
      if (batch === "end") break;
      // Signals and timers run here.
      if (signal) await setImmediate();
      signal?.throwIfAborted();
      if (batch === "idle") continue;
      metrics.add(finiteLogits(model, batch, metrics.rows), batch.labels);
      queue.recycle(batch);
      batches++;
    }
  } finally {
    queue.close();
  }
  return metrics.result(queue.skipped);
}
