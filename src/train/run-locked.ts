import { sum } from "../base/arrays.js";
import { count } from "../base/words.js";
import { warmStart } from "../checkpoint/warm-start/warm-start.js";
import type { Config } from "../config/schema.js";
import { estimateRows } from "../data/dataset.js";
import { warnOfIdleDiskKeys } from "../embedding/placement.js";
import type { Prefetcher } from "../features/prefetcher.js";
import { RunRecord } from "../report/run-record.js";
import { describeTables, describeTraining, warnOfFewSteps } from "./describe.js";
import { Evaluator } from "./evaluator.js";
import { Loop } from "./loop.js";
import { openEvalData, openRun } from "./open-run.js";
import type { TrainOptions, TrainResult } from "./options.js";
import type { Context, Setup } from "./setup.js";

const TABLES_LOGGED = 5;

function logEnding({ config, model }: Setup, loop: Loop, stopped: boolean, { log }: Context): void {
  const tables = model.embeddings.statistics();
  const { unread } = loop.passes;
  if (loop.stepper.skippedSteps > 0)
    log(
      `Warning: skipped ${count(loop.stepper.skippedSteps, "step")} in which a gradient overflowed; lower train.loss_scale.`,
    );
  if (unread.length > 0 && !stopped)
    log(
      `Warning: ${count(unread.length, "new file")}, from ${unread[0].name} on, went unread, as the run is at step ${loop.step} and train.steps counts from its start; raise train.steps, or give train.epochs instead.`,
    );
  else if (loop.stepper.rows === 0 && !stopped) {
    const more =
      loop.passes.state === "converged" ? "turn off train.early_stopping" : "raise train.epochs or train.steps";
    log(`Nothing new to train on: the run finished at step ${loop.step}. Give new files, or ${more}.`);
  } else if (tables.length > 0)
    for (const line of describeTables(tables, config.embedding ? undefined : TABLES_LOGGED)) log(line, "progress");
}

/** Trains in a folder whose lock is held, and reports on it. */
export async function runLocked(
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
    warnOfIdleDiskKeys(context.given.embedding, config.embedding ?? {}, [...embeddings.tables.keys()], log);
    if (config.export) await (await import("./after-training.js")).checkExportTarget(config, storage.location);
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
    const warm = source === undefined ? null : await warmStart(setup.model, source, context.readForeign, log);
    log(describeTraining(config, sum(network.parameters.map(({ size }) => size))), "progress");
    if (!resumed) warnOfFewSteps(config, estimateRows(setup.remaining.fresh), log);
    const ranks = cluster.size > 1 ? ` of each of ${cluster.size} ranks` : "";
    log(`Kernels: ${kernels.name}, on ${count(kernels.threads, "thread")}${ranks}.`, "progress");
    if (options.profile) network.secondsByOp = new Map();
    const setUp = (performance.now() - began) / 1000;
    const loop = new Loop(setup, { ...options, context, prefetcher, evaluator, record, hooks: options.hooks ?? {} });
    await loop.run();
    const stopped = loop.isStopped();
    // A kill may have come between the last save and its entry in the index.
    if (loop.stepper.rows === 0 && resumed?.isLatest) await setup.folder.writeIndex();

    const tables = setup.model.embeddings.statistics();
    logEnding(setup, loop, stopped, context);
    const { evaluation = null, source: eval_source = null, sample } = evaluator.latest ?? {};
    const profile = {
      stages: { "set-up": setUp, ...loop.stopwatch.seconds },
      ops: network.secondsByOp && Object.fromEntries(network.secondsByOp),
    };
    const ending = { ...profile, step: loop.restoredStep ?? loop.step, evaluation, tables };
    const seconds = (loop.stepper.lastStepAt - began) / 1000;
    const result = {
      steps: loop.step,
      rows: loop.stepper.rows,
      seconds,
      samples_per_second: loop.stepper.rows / seconds,
      kernels: kernels.name,
      threads: kernels.threads,
      ranks: cluster.size,
      table_rows: sum(tables.map((table) => table.rows)),
      eval: evaluation,
      eval_source,
      skipped_rows: loop.skippedRows,
      skipped_steps: loop.stepper.skippedSteps,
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
