import { sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { count, type Log } from "../base/words.js";
import { listCheckpoints } from "../checkpoint/listing.js";
import type { CheckpointChoice } from "../checkpoint/locate.js";
import { requireNoStrangers } from "../checkpoint/run-folder.js";
import { type WarmStartReport, warmStart } from "../checkpoint/warm-start.js";
import { type Config, toList } from "../config/schema.js";
import { validateConfig } from "../config/validate.js";
import { openKnownData, schemaInputs } from "../data/dataset.js";
import { Prefetcher } from "../data/prefetch.js";
import type { Input } from "../data/row-source.js";
import { warnOfIdleDiskKeys } from "../embedding/placement.js";
import type { TableStatistics } from "../embedding/statistics.js";
import type { KernelsName } from "../kernels/kernels.js";
import { loadKernels } from "../kernels/load.js";
import { openStorage } from "../storage/open.js";
import { describeTables, describeTraining } from "./describe.js";
import { Evaluator } from "./evaluator.js";
import type { TrainHooks } from "./hooks.js";
import { Loop } from "./loop.js";
import type { Evaluation } from "./metrics.js";
import { type Context, resume, type Setup, startAfresh } from "./setup.js";

export interface TrainOptions {
  /** The run's folder, or `s3://bucket/prefix`. Default "run". */
  out?: string;
  /** Go on from the run in `out`; without one, start at step 0. */
  resume?: boolean;
  /** With `resume`: go on from this checkpoint and not the latest. */
  checkpoint?: CheckpointChoice;
  /** Replace the run in `out`, once the new one has been saved. */
  overwrite?: boolean;
  /** Default: every CPU that the process may use. */
  threads?: number;
  hooks?: TrainHooks;
  /** On abort, the run finishes its step or drops its evaluation, saves, and returns. */
  signal?: AbortSignal;
  /** Receives progress and warnings. Without it, the library prints nothing. */
  log?: Log;
}

export interface TrainResult {
  /** The step reached, counting those before a resume. */
  steps: number;
  /** Rows trained on in this call. */
  rows: number;
  /** From opening the data to the end of the last step. */
  seconds: number;
  samples_per_second: number;
  kernels: KernelsName;
  threads: number;
  ranks: number;
  table_rows: number;
  eval: Evaluation | null;
  skipped_rows: number;
  /** Whether a signal or a hook ended the run early. */
  stopped: boolean;
  out: string;
  /** The latest checkpoint; null if the run stopped before its first step. */
  checkpoint: string | null;
  tables: TableStatistics[];
  warm_start: WarmStartReport | null;
}

const TABLES_LOGGED = 5;

async function openRun(context: Context, options: TrainOptions): Promise<Setup> {
  const { storage } = context;
  const listed = await listCheckpoints(storage);
  if (listed.length > 0 && !options.resume && !options.overwrite) {
    throw new InputError(
      `${storage.location} already holds a run; go on with --resume, replace it with --overwrite, or choose another --out`,
    );
  }
  await requireNoStrangers(storage, listed.length > 0);
  if (listed.length > 0 && options.resume) return resume(context, listed, options.checkpoint);
  if (options.checkpoint !== undefined)
    throw new InputError(`${storage.location} has no checkpoint to choose; leave out --checkpoint`);
  return startAfresh(context);
}

async function openEvalData({ config, model }: Setup, { given, log }: Context): Promise<Input[]> {
  const { schema } = model.spec;
  const { eval_every } = config.train;
  const paths = toList(given.data?.eval ?? config.data.eval);
  if (paths.length === 0) {
    if (eval_every > 0)
      throw new InputError("train.eval_every is set, but there is nothing to evaluate on; add --eval DATA");
    return [];
  }
  const files = await openKnownData(paths, schema, config.data, log);
  const stream = files.find((file) => file.stream);
  if (stream && eval_every > 0)
    throw new InputError(`${stream.name} can be read only once, but train.eval_every is set; save it to a file first`);
  return schemaInputs(files, schema, "evaluate");
}

async function runLocked(context: Context, prefetcher: Prefetcher, options: TrainOptions): Promise<TrainResult> {
  const { kernels, storage, log } = context;
  const began = performance.now();
  const setup = await openRun(context, options);
  const { config, model, resumed } = setup;
  try {
    warnOfIdleDiskKeys(context.given, config, [...model.embeddings.tables.keys()], log);
    const evalInputs = await openEvalData(setup, context);
    const source = resumed ? undefined : config.checkpoint?.warm_start;
    const warm = source === undefined ? null : await warmStart(model, source, kernels, log);
    log(describeTraining(config, sum(model.network.parameters.map(({ length }) => length))), "progress");
    log(`Kernels: ${kernels.name}, on ${count(kernels.threads, "thread")}.`, "progress");
    const evaluator = new Evaluator(setup, evalInputs, prefetcher, log);
    const loop = new Loop(setup, {
      kernels,
      prefetcher,
      evaluator,
      hooks: options.hooks ?? {},
      signal: options.signal,
      log,
    });
    await loop.run();
    // A kill may have come between the last save and its entry in the index.
    if (loop.rows === 0 && resumed?.isLatest) await setup.folder.writeIndex();

    const tables = model.embeddings.statistics();
    if (loop.unread.length > 0 && !loop.stopped)
      log(
        `Warning: ${count(loop.unread.length, "new file")}, from ${loop.unread[0].name} on, went unread, as the run is at step ${loop.step} and train.steps counts from its start; raise train.steps, or give train.epochs instead.`,
      );
    else if (loop.rows === 0 && !loop.stopped)
      log(
        `Nothing new to train on: the run finished at step ${loop.step}. Give new files, or raise train.epochs or train.steps.`,
      );
    else if (tables.length > 0)
      for (const line of describeTables(tables, config.embedding ? undefined : TABLES_LOGGED)) log(line, "progress");
    const seconds = (loop.lastStepAt - began) / 1000;
    return {
      steps: loop.step,
      rows: loop.rows,
      seconds,
      samples_per_second: loop.rows / seconds,
      kernels: kernels.name,
      threads: kernels.threads,
      ranks: 1,
      table_rows: sum(tables.map((table) => table.rows)),
      eval: evaluator.latest ?? null,
      skipped_rows: loop.skipped,
      stopped: loop.stopped,
      out: storage.location,
      checkpoint: loop.checkpoint ?? null,
      tables,
      warm_start: warm,
    };
  } finally {
    await model.close();
  }
}

/** Trains a model into a run folder. */
export async function train(config: Config, options: TrainOptions = {}): Promise<TrainResult> {
  const { out = "run", threads, log = () => {} } = options;
  if (options.resume && options.overwrite)
    throw new InputError("--resume and --overwrite contradict each other; give one");
  if (options.checkpoint !== undefined && !options.resume)
    throw new InputError("--checkpoint chooses where to resume; add --resume");
  const given = validateConfig(config);
  const kernels = loadKernels({ threads, log });
  const prefetcher = new Prefetcher(kernels.name, log);
  try {
    const storage = await openStorage(out);
    const release = await storage.lock();
    try {
      return await runLocked({ given, storage, kernels, log }, prefetcher, options);
    } finally {
      await release();
    }
  } finally {
    await prefetcher.close();
  }
}
