// One call of `train`, from its opened folder to its result: what a run is made of, and in which order.

import { sum } from "../base/arrays.js";
import { ChangedInputError } from "../base/errors.js";
import { Stopwatch } from "../base/stopwatch.js";
import { count, type Log } from "../base/words.js";
import type { FileRecord } from "../checkpoint/progress.js";
import type { ForeignSourceReader } from "../checkpoint/warm-start/source.js";
import type { WarmStartReport } from "../checkpoint/warm-start/warm-start.js";
import { warmStart } from "../checkpoint/warm-start/warm-start.js";
import type { Config } from "../config/schema.js";
import { estimateRows } from "../data/dataset.js";
import { Interactions } from "../data/interactions/interactions.js";
import type { Prefetcher } from "../features/prefetcher.js";
import { NotFiniteError } from "../models/not-finite.js";
import type { RankLog } from "../report/rank-log.js";
import { RunRecord } from "../report/run-record.js";
import { retrievalOf } from "../tasks/retrieval.js";
import { earlyStoppingCallback } from "./callbacks/early-stopping.js";
import { evaluationCallback } from "./callbacks/evaluation.js";
import { ExportCallback } from "./callbacks/export.js";
import { finalEvaluationCallback } from "./callbacks/final-evaluation.js";
import { historyCallback } from "./callbacks/history.js";
import { learningCurveCallback } from "./callbacks/learning-curve.js";
import { loadedIdsCallback } from "./callbacks/loaded-ids.js";
import { newDataCheckCallback } from "./callbacks/new-data-check.js";
import { progressCallback } from "./callbacks/progress.js";
import { ReportCallback } from "./callbacks/report.js";
import { SavingCallback } from "./callbacks/saving.js";
import { SerialShareCallback } from "./callbacks/serial-share.js";
import { tensorDumpsCallback } from "./callbacks/tensor-dumps.js";
import { trainingSharesCallback } from "./callbacks/training-shares.js";
import { UnknownKeysCallback } from "./callbacks/unknown-keys.js";
import { userHooksCallback } from "./callbacks/user-hooks.js";
import { describeTables, describeTraining, warnOfFewSteps, warnOfSingleRowNorms } from "./describe.js";
import type { RunEnvironment } from "./environment.js";
import { Evaluator } from "./evaluator.js";
import { GateCallback } from "./gate/gate.js";
import { gateWatchCallback } from "./gate/watch.js";
import { Histories } from "./histories.js";
import { isAnyRecorded } from "./open/file-records.js";
import { openRun } from "./open/open-run.js";
import type { OpenedRun } from "./open/opened-run.js";
import { restoreStep } from "./open/resumed-run.js";
import type { RunData } from "./open/run-data.js";
import type { TrainOptions, TrainResult } from "./options.js";
import { Passes } from "./passes.js";
import { EventReader } from "./readers/event-reader.js";
import { RowReader } from "./readers/row-reader.js";
import { Trainer } from "./trainer.js";

/** A run without `[embedding]` keys shows only its largest tables. */
const TABLES_SHOWN = 5;

/** What a call has beside its config and options. */
export interface CallResources {
  data: RunData;
  prefetcher: Prefetcher;
  /** Keeps what is logged, where there are several ranks. */
  rankLog?: RankLog;
  readForeign: ForeignSourceReader;
}

/** Loads a warm start's weights, and says what is about to be trained. */
async function prepareModel(
  { plan, model, remaining, resumed }: OpenedRun,
  readForeign: ForeignSourceReader,
  { kernels, gpu, cluster, log }: RunEnvironment,
): Promise<WarmStartReport | null> {
  const source = resumed ? undefined : plan.checkpoint.warm_start;
  const trainsOnAny = (records: readonly FileRecord[]): boolean => isAnyRecorded(remaining.fresh, records);
  const report = source === undefined ? null : await warmStart(model, source, readForeign, trainsOnAny, log);
  log(describeTraining(plan, sum(model.network.parameters.map(({ size }) => size))), "progress");
  if (!resumed) warnOfFewSteps(plan, estimateRows(remaining.fresh), log);
  warnOfSingleRowNorms(plan, log);
  const ranks = cluster.size > 1 ? ` of each of ${cluster.size} ranks` : "";
  log(`Kernels: ${kernels.name}, on ${count(kernels.threads, "thread")}${ranks}.`, "progress");
  if (gpu) log(`GPU: ${gpu.name}.`, "progress");
  return report;
}

function logEnding({ plan, state }: OpenedRun, { unread, hasAddedFiles }: Passes, result: TrainResult, log: Log): void {
  const { steps, skipped_steps, stopped, tables } = result;
  if (skipped_steps > 0)
    log(`Warning: skipped ${count(skipped_steps, "step")} in which a gradient overflowed; lower train.loss_scale.`);
  if (unread.length > 0 && !stopped)
    log(
      `Warning: ${count(unread.length, "new file")}, from ${unread[0].name} on, went unread, as the run is at step ${steps} and train.steps counts from its start; raise train.steps, or give train.epochs instead.`,
    );
  else if (result.rows === 0 && !stopped && hasAddedFiles && plan.spec.schema.towers)
    log("The new events are saved, but gave no step: none follows another of its user, or all are held out.");
  else if (result.rows === 0 && !stopped) {
    const remedy =
      state.pass.state === "converged" ? "turn off train.early_stopping" : "raise train.epochs or train.steps";
    log(`Nothing new to train on: the run finished at step ${steps}. Give new files, or ${remedy}.`);
  } else if (tables.length > 0)
    for (const line of describeTables(tables, plan.config.embedding ? undefined : TABLES_SHOWN)) log(line, "progress");
}

/** Trains in a folder whose lock is held. */
export async function trainInFolder(
  user: Config,
  options: TrainOptions,
  { data, prefetcher, rankLog, readForeign }: CallResources,
  environment: RunEnvironment,
): Promise<TrainResult> {
  const { storage, kernels, cluster, log } = environment;
  const { signal, onProgress, hooks = {} } = options;
  const began = performance.now();
  const stopwatch = new Stopwatch();
  const run = await openRun(user, data, options, environment);
  const { plan, model, folder, state, resumed } = run;
  const exporter = plan.export && new ExportCallback(plan.export, model.spec, folder, environment, onProgress);
  const serialShare = options.profile ? new SerialShareCallback(kernels) : undefined;
  let record: RunRecord | undefined;
  let gate: GateCallback | undefined;
  let trainer: Trainer;
  let result: TrainResult;
  try {
    const inputs = await data.openEvaluation(plan);
    const evaluator = new Evaluator({ plan, model, state, inputs, prefetcher, signal }, environment);
    const from = { step: state.step, rows: resumed?.progress.rows ?? 0 };
    const place = { storage, rank: cluster.rank, ranks: cluster.size };
    record = await RunRecord.open({ ...place, model, kernels, from, replacing: run.replacing, log, rankLog });
    const saving = new SavingCallback(
      folder,
      plan.checkpoint,
      resumed,
      environment,
      Object.values(hooks).some(Boolean),
    );
    const report = new ReportCallback(record, model, evaluator);
    const unknownKeys = new UnknownKeysCallback(plan.spec.schema, environment);
    gate = new GateCallback({ plan, model, state, evaluator, exporter, environment }, folder);
    const recommends = retrievalOf(plan.spec) !== undefined;
    // Each event reaches the callbacks in this order.
    const callbacks = [
      resumed?.hasDataTimes ? {} : loadedIdsCallback(model),
      ...(recommends
        ? []
        : [
            newDataCheckCallback(plan, model, prefetcher, environment, gate.checkNewData.bind(gate)),
            trainingSharesCallback(model),
          ]),
      gateWatchCallback(plan, model, evaluator),
      tensorDumpsCallback(plan.train.dump_steps, model, record),
      historyCallback(record, plan.spec.optimizers),
      progressCallback(onProgress),
      serialShare ?? {},
      userHooksCallback(hooks, folder, cluster),
      evaluationCallback(plan, evaluator, log),
      recommends ? {} : learningCurveCallback(user, { plan, model, inputs }, evaluator, record),
      earlyStoppingCallback(plan, evaluator, (step) => restoreStep(step, run, environment), log),
      recommends ? {} : unknownKeys,
      saving,
      finalEvaluationCallback(evaluator),
      gate,
      report,
      exporter ?? {},
    ];
    trainer = new Trainer({ model, plan, state, callbacks, stopwatch, signal, waitsForLoss: Boolean(hooks.afterStep) });
    await trainer.emit("onStart", {});
    const warmStartReport = await prepareModel(run, readForeign, environment);
    if (options.profile) model.network.secondsByOp = new Map();
    stopwatch.lap("set-up");

    const histories = new Histories(plan, model, { signal, onProgress }, environment);
    const reader = recommends
      ? new EventReader(plan, model, state, prefetcher)
      : new RowReader(plan, model, state, prefetcher, environment);
    const passes = new Passes(plan, histories, trainer, reader, environment);
    await passes
      .run(run.remaining)
      .catch((error: unknown) =>
        error instanceof ChangedInputError ? trainer.failAfterSaving(error) : Promise.reject(error),
      );
    if (!trainer.isStopped() && state.step > 0) {
      await trainer.emit("onFinish", {});
      await passes.learnHeldOut(evaluator.latest?.evaluation);
      if (!trainer.isStopped()) await trainer.emit("afterTraining", {});
    }
    const stopped = trainer.isStopped();
    await trainer.emit("onEnd", { stopped });

    const tables = model.embeddings.statistics();
    // Rows that have been learned since cannot be measured again.
    const heldOut = state.pass.held_out?.evaluation;
    const seconds = (trainer.lastStepAt - began) / 1000;
    const known = model.spec.schema.towers && new Interactions(model.spec.schema, model.assets, kernels);
    result = {
      steps: state.rewoundFrom ?? state.step,
      rows: state.rowsInCall,
      seconds,
      samples_per_second: state.rowsInCall / seconds,
      device: environment.gpu ? "gpu" : "cpu",
      kernels: kernels.name,
      threads: kernels.threads,
      ranks: cluster.size,
      table_rows: sum(tables.map((table) => table.rows)),
      ...(known && { recommender: { users: known.users.size, items: known.items.size } }),
      eval: evaluator.latest?.evaluation ?? heldOut ?? null,
      eval_source: evaluator.latest?.source ?? (heldOut ? "holdout" : null),
      skipped_rows: passes.skippedRows,
      ...(unknownKeys.byTable && { unknown_keys: unknownKeys.byTable }),
      skipped_steps: trainer.skippedSteps,
      restored_step: state.rewoundFrom === undefined ? null : state.step,
      stopped,
      out: storage.location,
      checkpoint: saving.path ?? null,
      tables,
      warm_start: warmStartReport,
      report: report.path,
      profile: { ...report.profile, serial: serialShare?.shares },
      export: null,
    };
    logEnding(run, passes, result, log);
  } catch (error) {
    if (error instanceof NotFiniteError) await gate?.afterDivergence(error);
    throw error;
  } finally {
    serialShare?.close();
    await record?.close();
    await model.close();
  }
  await trainer.emit("afterClose", { stopped: result.stopped });
  const exported = exporter?.result ?? null;
  return {
    ...result,
    export: exported && {
      ...exported,
      eval: gate.publishedEvaluation ?? (exported.step === state.step ? result.eval : null),
    },
  };
}
