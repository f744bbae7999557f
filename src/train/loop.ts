import { InputError } from "../base/errors.js";
import type { CallOptions } from "../base/progress.js";
import { Stopwatch } from "../base/stopwatch.js";
import { count } from "../base/words.js";
import type { Pass } from "../checkpoint/progress.js";
import { attempt, isShared, onAnyRank } from "../cluster/values.js";
import { patienceOf } from "../config/complete.js";
import type { DataFile } from "../data/data-file.js";
import { estimateRows } from "../data/dataset.js";
import { type Batches, START } from "../data/loader/batch.js";
import type { Prefetcher } from "../features/prefetcher.js";
import { PATIENCE_MS, reportSkipped } from "../inference/measure.js";
import type { RunRecord } from "../report/run-record.js";
import { betterOf, type Evaluator } from "./evaluator.js";
import type { RunControl, TrainHooks } from "./hooks.js";
import { trainingJob } from "./jobs.js";
import { namesOf, Passes } from "./passes.js";
import { goBack } from "./resume.js";
import { Saver } from "./saver.js";
import type { Context, Setup } from "./setup.js";
import { Stepper } from "./stepper.js";

export interface LoopOptions extends Pick<CallOptions, "signal" | "onProgress"> {
  context: Context;
  prefetcher: Prefetcher;
  evaluator: Evaluator;
  record: RunRecord;
  hooks: TrainHooks;
}

/** Steps through the data, and after each step evaluates, saves and reports as due. */
export class Loop {
  /** The step that early stopping went back to. */
  restoredStep: number | undefined;
  skippedRows = 0;
  readonly passes: Passes;
  readonly stepper: Stepper;
  readonly saver: Saver;
  readonly stopwatch = new Stopwatch();
  #stopRequested = false;
  readonly #control: RunControl = {
    stop: () => {
      this.#stopRequested = true;
    },
    save: (options = {}) =>
      this.setup.folder.saveAside(this.restoredStep ?? this.step, this.passes.recorded(), options),
  };

  constructor(
    private readonly setup: Setup,
    private readonly options: LoopOptions,
  ) {
    const { kernels, log } = options.context;
    this.passes = new Passes(setup, kernels, log);
    const shared = { ...options, passes: this.passes, control: this.#control };
    this.stepper = new Stepper(setup, { ...shared, stopwatch: this.stopwatch });
    this.saver = new Saver(setup, { ...shared, check: () => this.stepper.check(), log });
  }

  get step(): number {
    return this.stepper.step;
  }

  /** Whether a signal or a hook has asked for the run to end, on any rank. All ranks ask together. */
  isStopped(): boolean {
    return onAnyRank(this.options.context.cluster, this.#stopRequested || Boolean(this.options.signal?.aborted));
  }

  get #reachedSteps(): boolean {
    return this.step >= (this.setup.config.train.steps ?? Number.POSITIVE_INFINITY);
  }

  async run(): Promise<void> {
    const { train } = this.setup.config;
    const { current, fresh } = this.setup.remaining;
    const { state } = this.passes;
    const endless = Number.POSITIVE_INFINITY;
    const isOver = (state === "converged" && patienceOf(train) > 0) || (state === "epochs" && fresh.length > 0);
    if (current) this.options.evaluator.holdOutFrom(current);
    // New files end a pass that only `train.steps` bounds, once it has seen every row.
    if (current && !isOver)
      await this.#runPass(current, train.epochs ?? (fresh.length > 0 ? 1 : endless), fresh.length === 0);
    if (fresh.length > 0 && !this.isStopped() && !this.#reachedSteps) {
      this.passes.begin(fresh, this.step);
      this.options.evaluator.holdOutFrom(fresh);
      await this.#runPass(fresh, fresh[0].stream ? 1 : (train.epochs ?? endless), true);
    }
    if (!this.isStopped() && this.step > 0) await this.#finish();
    if (this.restoredStep === undefined) await this.saver.saveIfUnsaved(this.step);
    this.stopwatch.lap("saving");
  }

  async #finish(): Promise<void> {
    const { evaluator, context, signal } = this.options;
    if (this.passes.state !== "converged") await this.#evaluate(true);
    const { best } = this.passes.progress;
    if (patienceOf(this.setup.config.train) > 0 && best && best.step < this.step && !this.isStopped()) {
      context.log(`Going back to step ${best.step}, which had the best evaluation.`, "progress");
      const { progress } = this.passes;
      const saved = await goBack(this.setup, context, best.step);
      Object.assign(progress, saved, { pass: { ...saved.pass, state: "converged" } });
      this.restoredStep = best.step;
      await this.saver.save("base", best.step);
      this.stopwatch.lap("saving");
    }
    await evaluator
      .conclude(this.restoredStep ?? this.step, signal)
      .catch((error: unknown) => this.#failAfterSaving(error));
    this.stopwatch.lap("evaluation");
  }

  async #runPass(files: readonly DataFile[], epochs: number, isLast: boolean): Promise<void> {
    const { config } = this.setup;
    const { log } = this.options.context;
    const { pass, consumed } = this.passes.progress;
    if (this.#reachedSteps || pass.position.epoch >= epochs) return;
    if (pass.state === "epochs" && consumed.length > 0)
      log(
        `Repeating only the last pass, over ${namesOf(files)}, and not the ${count(consumed.length, "file")} before it.`,
      );
    const queue = this.options.prefetcher.read(trainingJob(this.setup, files, epochs, pass.position));
    const total = this.stepper.rows + this.#rowsLeft(files, epochs, pass);
    pass.state = "reading";
    while (pass.state === "reading" && !this.isStopped()) {
      // Files can be read again, once mended; a stream cannot.
      const batch = await queue
        .take(PATIENCE_MS)
        .catch((error: unknown) => (files[0].stream ? this.#failAfterSaving(error) : Promise.reject(error)));
      this.stopwatch.lap("waiting for data");
      if (batch === "end") {
        pass.state = "epochs";
        pass.position = { ...START, epoch: epochs };
      } else if (batch === "idle") await this.saver.saveIfDue(this.step, false);
      else {
        await this.stepper.take(batch, queue, Number.isFinite(total) ? total : undefined);
        if (this.#reachedSteps) pass.state = "steps";
        else await this.#afterStep(isLast ? queue : undefined, pass);
      }
    }
    queue.close();
    this.skippedRows += queue.skipped;
    reportSkipped(queue.skipped, log);
    if (pass.state === "epochs" && config.train.epochs === undefined && isLast)
      log(`The stream ended at step ${this.step}, before train.steps.`);
  }

  /** An estimate, for showing progress. It is infinite where there is none. */
  #rowsLeft(files: readonly DataFile[], epochs: number, { position }: Pass): number {
    const { train, data } = this.setup.config;
    const endless = Number.POSITIVE_INFINITY;
    const inEpoch = position.window * (data.shuffle_rows || train.batch_size) + position.taken;
    const inFiles =
      ((estimateRows(files) ?? endless) * (epochs - position.epoch) - inEpoch) * (1 - (train.holdout ?? 0));
    return Math.round(Math.min(inFiles, ((train.steps ?? endless) - this.step) * train.batch_size));
  }

  /** The last step's evaluation and save are left to the end of the run, which would repeat them. */
  async #afterStep(lastQueue: Batches | undefined, pass: Pass): Promise<void> {
    const { train } = this.setup.config;
    const evaluates = train.eval_every > 0 && this.step % train.eval_every === 0;
    if ((!evaluates && !this.saver.due(this.step)) || (await lastQueue?.isEnding(10 * PATIENCE_MS))) return;
    const isBest = evaluates && (await this.#evaluate(false));
    const stale = Math.floor((this.step - (this.passes.progress.best?.step ?? this.step)) / train.eval_every);
    if (evaluates && lastQueue && !this.isStopped() && patienceOf(train) > 0 && stale >= patienceOf(train)) {
      this.options.context.log(`Stopping early, after ${count(stale, "evaluation")} without a better one.`, "progress");
      pass.state = "converged";
    } else await this.saver.saveIfDue(this.step, isBest);
    this.stopwatch.lap("saving");
  }

  /** A bad row in the evaluation data or on a stream must not cost the steps before it. */
  async #failAfterSaving(error: unknown): Promise<never> {
    if (!(error instanceof InputError) || !isShared(this.options.context.cluster, error) || this.step === 0)
      throw error;
    const step = this.restoredStep ?? this.step;
    await this.saver.saveIfUnsaved(step);
    throw new InputError(`${error.message}. The run is saved at step ${step}; --resume goes on`);
  }

  /** Returns whether this step is the best so far. */
  async #evaluate(isLast: boolean): Promise<boolean> {
    const { step } = this;
    const { evaluator, record, hooks, signal, context } = this.options;
    const evaluation = await evaluator
      .watch(step, isLast, signal)
      .catch((error: unknown) => this.#failAfterSaving(error));
    this.stopwatch.lap("evaluation");
    if (!evaluation) return false;
    const { progress } = this.passes;
    progress.best = betterOf(progress.best, step, evaluation);
    record.evaluated(step, evaluation);
    try {
      await attempt(context.cluster, () => hooks.afterEval?.({ step, eval: evaluation }, this.#control));
    } catch (error) {
      await this.saver.saveIfUnsaved(step);
      throw error;
    }
    return progress.best?.step === step;
  }
}
