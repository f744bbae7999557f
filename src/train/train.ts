import { sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { count } from "../base/words.js";
import { listCheckpoints } from "../checkpoint/listing.js";
import { requireNoStrangers } from "../checkpoint/run-folder.js";
import { warmStart } from "../checkpoint/warm-start.js";
import type { Communicator } from "../cluster/communicator.js";
import { together } from "../cluster/join.js";
import { onFirstRank } from "../cluster/values.js";
import { patienceOf } from "../config/complete.js";
import { type Config, toList } from "../config/schema.js";
import { validateConfig } from "../config/validate.js";
import type { DataFile } from "../data/data-file.js";
import { estimateRows, openKnownData, schemaInputs } from "../data/dataset.js";
import { releaseRows } from "../data/given-rows.js";
import { Prefetcher } from "../data/prefetch.js";
import type { Input } from "../data/row-source.js";
import { warnOfIdleDiskKeys } from "../embedding/placement.js";
import { loadKernels } from "../kernels/load.js";
import { RankLog } from "../report/rank-log.js";
import { RunRecord } from "../report/run-record.js";
import { openStorage } from "../storage/open.js";
import { describeTables, describeTraining, warnOfFewSteps } from "./describe.js";
import { Evaluator } from "./evaluator.js";
import { Loop } from "./loop.js";
import type { TrainOptions, TrainResult } from "./options.js";
import { lockTogether, requireNoStreams, requireSameCall, requireSameFiles } from "./ranks.js";
import { type Context, resume, type Setup, startAfresh } from "./setup.js";

const TABLES_LOGGED = 5;

const exporting = () => import("../export/after-training.js");

async function openRun(context: Context, options: TrainOptions): Promise<{ setup: Setup; replacing: boolean }> {
  const { storage, cluster } = context;
  const listed = await onFirstRank(cluster, () => listCheckpoints(storage));
  if (listed.length > 0 && !options.resume && !options.overwrite) {
    throw new InputError(
      `${storage.location} already holds a run; go on with --resume, replace it with --overwrite, or choose another --out`,
    );
  }
  await requireNoStrangers(storage, listed.length > 0);
  if (listed.length > 0 && options.resume) {
    const setup = await resume(context, listed, options.checkpoint);
    return { setup, replacing: !setup.resumed?.isLatest };
  }
  if (options.checkpoint !== undefined)
    throw new InputError(`${storage.location} has no checkpoint to choose; leave out --checkpoint`);
  return { setup: await startAfresh(context), replacing: listed.length > 0 };
}

async function openEvalData({ config, model }: Setup, context: Context): Promise<Input[]> {
  const { given, evalRows, cluster, log } = context;
  const { schema } = model.spec;
  const { eval_every, holdout } = config.train;
  const paths = toList(given.data?.eval ?? config.data.eval);
  if (paths.length === 0 && evalRows === undefined) {
    const key = patienceOf(config.train) > 0 ? "early_stopping" : "eval_every";
    if (eval_every > 0 && !holdout)
      throw new InputError(
        `train.${key} is set, but there is nothing to evaluate on; add --eval DATA, or set train.holdout`,
      );
    return [];
  }
  requireNoStreams(cluster, paths);
  const files = await openKnownData(evalRows ?? paths, schema, config.data, log, "test");
  context.opened.push(files[0]);
  await requireSameFiles(cluster, files);
  const stream = files.find((file) => file.stream);
  if (stream && eval_every > 0 && !holdout)
    throw new InputError(`${stream.name} can be read only once, but train.eval_every is set; save it to a file first`);
  return schemaInputs(files, schema, "evaluate");
}

function logEnding({ config, model }: Setup, loop: Loop, stopped: boolean, { log }: Context): void {
  const tables = model.embeddings.statistics();
  const { unread } = loop.passes;
  if (loop.skippedSteps > 0)
    log(`Warning: skipped ${count(loop.skippedSteps, "step")} in which a gradient overflowed; lower train.loss_scale.`);
  if (unread.length > 0 && !stopped)
    log(
      `Warning: ${count(unread.length, "new file")}, from ${unread[0].name} on, went unread, as the run is at step ${loop.step} and train.steps counts from its start; raise train.steps, or give train.epochs instead.`,
    );
  else if (loop.rows === 0 && !stopped) {
    const more =
      loop.passes.state === "converged" ? "turn off train.early_stopping" : "raise train.epochs or train.steps";
    log(`Nothing new to train on: the run finished at step ${loop.step}. Give new files, or ${more}.`);
  } else if (tables.length > 0)
    for (const line of describeTables(tables, config.embedding ? undefined : TABLES_LOGGED)) log(line, "progress");
}

async function runLocked(
  context: Context,
  prefetcher: Prefetcher,
  options: TrainOptions,
): Promise<{ result: Omit<TrainResult, "export">; config: Config }> {
  const { kernels, storage, cluster, log } = context;
  const began = performance.now();
  const { setup, replacing } = await openRun(context, options);
  const { config, resumed } = setup;
  let record: RunRecord | undefined;
  try {
    const { embeddings, network } = setup.model;
    warnOfIdleDiskKeys(context.given, config, [...embeddings.tables.keys()], log);
    if (config.export) await (await exporting()).checkExportTarget(config, storage.location);
    const evaluator = new Evaluator(setup, await openEvalData(setup, context), prefetcher, context);
    record = await RunRecord.open({
      ...context,
      get model() {
        return setup.model;
      },
      rank: cluster.rank,
      ranks: cluster.size,
      from: { step: resumed?.step ?? 0, rows: resumed?.progress.rows ?? 0 },
      replacing,
    });
    const source = resumed ? undefined : config.checkpoint?.warm_start;
    const warm = source === undefined ? null : await warmStart(setup.model, source, kernels, log);
    log(describeTraining(config, sum(network.parameters.map(({ length }) => length))), "progress");
    if (!resumed) warnOfFewSteps(config, estimateRows(setup.remaining.fresh), log);
    const ranks = cluster.size > 1 ? ` of each of ${cluster.size} ranks` : "";
    log(`Kernels: ${kernels.name}, on ${count(kernels.threads, "thread")}${ranks}.`, "progress");
    if (options.profile) network.secondsByOp = new Map();
    const setUp = (performance.now() - began) / 1000;
    const loop = new Loop(setup, { ...options, context, prefetcher, evaluator, record, hooks: options.hooks ?? {} });
    await loop.run();
    const stopped = loop.isStopped();
    // A kill may have come between the last save and its entry in the index.
    if (loop.rows === 0 && resumed?.isLatest) await setup.folder.writeIndex();

    const tables = setup.model.embeddings.statistics();
    logEnding(setup, loop, stopped, context);
    const { evaluation = null, source: eval_source = null, sample } = evaluator.latest ?? {};
    const profile = {
      stages: { "set-up": setUp, ...loop.stopwatch.seconds },
      ops: network.secondsByOp && Object.fromEntries(network.secondsByOp),
    };
    const ending = { ...profile, step: loop.restoredStep ?? loop.step, evaluation, tables };
    const seconds = (loop.lastStepAt - began) / 1000;
    const result = {
      steps: loop.step,
      rows: loop.rows,
      seconds,
      samples_per_second: loop.rows / seconds,
      kernels: kernels.name,
      threads: kernels.threads,
      ranks: cluster.size,
      table_rows: sum(tables.map((table) => table.rows)),
      eval: evaluation,
      eval_source,
      skipped_rows: loop.skippedRows,
      skipped_steps: loop.skippedSteps,
      restored_step: loop.restoredStep ?? null,
      stopped,
      out: storage.location,
      checkpoint: loop.saver.path ?? null,
      tables,
      warm_start: warm,
      report: await record.finish({ ...ending, sample: stopped ? undefined : sample }),
      profile,
    };
    return { result, config };
  } finally {
    await record?.close();
    await setup.model.close();
  }
}

async function trainOn(cluster: Communicator, config: Config, options: TrainOptions): Promise<TrainResult> {
  const { out = "run", threads = cluster.threads, resume, overwrite, checkpoint, onProgress } = options;
  const rankLog = cluster.size > 1 ? new RankLog(options.log ?? (() => {})) : undefined;
  const { log = () => {} } = rankLog ?? options;
  if (options.resume && options.overwrite)
    throw new InputError("--resume and --overwrite contradict each other; give one");
  if (options.checkpoint !== undefined && !options.resume)
    throw new InputError("--checkpoint chooses where to resume; add --resume");
  const given = validateConfig(config);
  const { rows, evalRows } = options;
  if ((rows && given.data?.train) || (evalRows && given.data?.eval))
    throw new InputError("rows are given in place of data.train or data.eval, but that key is set too; leave out one");
  const definition = options.model;
  if (definition && (given.model?.type ?? "custom") !== "custom")
    throw new InputError(`model.type is ${given.model?.type}, but a model of your own is given too; leave out one`);
  if (definition) given.model = { ...given.model, type: "custom" };
  const kernels = loadKernels({ threads, log });
  await requireSameCall(cluster, { call: "train", ...given, out, resume, overwrite, checkpoint }, kernels);
  const prefetcher = new Prefetcher(kernels.name, log, cluster);
  const opened: DataFile[] = [];
  let release: (() => Promise<void>) | undefined;
  try {
    const storage = await openStorage(out);
    release = await lockTogether(cluster, storage);
    const context = {
      given,
      rows,
      evalRows,
      opened,
      definition,
      storage,
      kernels,
      cluster,
      log,
      rankLog,
      signal: options.signal,
      onProgress: options.onProgress,
    };
    const { result, config } = await runLocked(context, prefetcher, options);
    if (!config.export || result.stopped || !result.checkpoint) return { ...result, export: null };
    const exported = await onFirstRank(cluster, async () =>
      (await exporting()).exportTrained(config, out, { log, onProgress }),
    );
    return { ...result, export: exported ?? null };
  } finally {
    await release?.();
    await prefetcher.close();
    releaseRows(opened);
  }
}

/** Trains a model into a run folder. Under a launcher such as mpirun, every rank makes the same call. */
export function train(config: Config, options: TrainOptions = {}): Promise<TrainResult> {
  return together((cluster) => trainOn(cluster, config, options));
}
