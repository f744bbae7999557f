import { basename } from "node:path";
import { setImmediate } from "node:timers/promises";
import { InputError } from "../base/errors.js";
import { count, type Log, listOf } from "../base/words.js";
import type { Pass, Progress } from "../checkpoint/manifest.js";
import { dateLoadedIds } from "../checkpoint/model-state.js";
import { evictsByDataTime } from "../config/resolve.js";
import { type Batch, START } from "../data/batch.js";
import type { DataFile } from "../data/data-file.js";
import { schemaInputs } from "../data/dataset.js";
import type { BatchQueue, Prefetcher } from "../data/prefetch.js";
import type { Kernels } from "../kernels/kernels.js";
import { rateFactor } from "../optim/schedule.js";
import { divergence } from "./divergence.js";
import { betterOf, type Evaluator } from "./evaluator.js";
import type { RunControl, TrainHooks } from "./hooks.js";
import { recordFiles } from "./ledger.js";
import { ProgressLog } from "./progress-log.js";
import { PATIENCE_MS, reportSkipped } from "./scoring.js";
import type { Setup } from "./setup.js";
import { SaveTriggers } from "./triggers.js";

function namesOf(files: readonly { path: string }[]): string {
  const names = files.map(({ path }) => basename(path));
  return listOf(names, 4);
}

export interface LoopOptions {
  kernels: Kernels;
  prefetcher: Prefetcher;
  evaluator: Evaluator;
  hooks: TrainHooks;
  signal: AbortSignal | undefined;
  log: Log;
}

/** Steps through the data, and after each step evaluates, saves and reports as due. */
export class Loop {
  step: number;
  /** In this call, not before a resume. */
  rows = 0;
  skipped = 0;
  lastStepAt = performance.now();
  checkpoint: string | undefined;
  /** New files that the run did not get to. */
  unread: readonly DataFile[];
  #progress: Progress | undefined;
  /** Set until their checksums have been taken, which waits for the first save. */
  #unrecorded: readonly DataFile[] | undefined;
  #stopRequested = false;
  #savedStep: number;
  #savedState: Pass["state"] | undefined;
  #lastBatch: Batch | undefined;
  readonly #progressLog: ProgressLog;
  readonly #triggers: SaveTriggers;
  readonly #control: RunControl = {
    stop: () => {
      this.#stopRequested = true;
    },
    save: (options = {}) => this.setup.folder.saveAside(this.step, this.#recordedProgress(), options),
  };

  constructor(
    private readonly setup: Setup,
    private readonly options: LoopOptions,
  ) {
    this.step = setup.resumed?.step ?? 0;
    this.#savedStep = this.step;
    this.#progress = setup.resumed?.progress;
    this.#savedState = this.#progress?.pass.state;
    this.checkpoint = setup.resumed?.path;
    this.unread = setup.remaining.fresh;
    this.#progressLog = new ProgressLog(setup.model.embeddings, options.log);
    this.#triggers = new SaveTriggers(setup.config.checkpoint ?? {});
  }

  /** Whether a signal or a hook has asked for the run to end. */
  get stopped(): boolean {
    return this.#stopRequested || Boolean(this.options.signal?.aborted);
  }

  get #reachedSteps(): boolean {
    return this.step >= (this.setup.config.train.steps ?? Number.POSITIVE_INFINITY);
  }

  async run(): Promise<void> {
    const {
      config,
      remaining: { current, fresh },
    } = this.setup;
    const before = this.#progress?.pass.state;
    const endless = Number.POSITIVE_INFINITY;
    // New files end a pass that only `train.steps` bounds, once it has seen every row.
    if (current && !(fresh.length > 0 && before === "epochs"))
      await this.#runPass(current, config.train.epochs ?? (fresh.length > 0 ? 1 : endless), fresh.length === 0);
    if (fresh.length > 0 && !this.stopped && !this.#reachedSteps) {
      this.#beginPass(fresh);
      await this.#runPass(fresh, fresh[0].stream ? 1 : (config.train.epochs ?? endless), true);
    }
    if (!this.stopped && this.step > 0) await this.#evaluate(true);
    await this.#saveIfUnsaved();
  }

  #beginPass(files: readonly DataFile[]): void {
    const { warmup_steps, decay_start_step, decay_steps } = this.setup.config.schedule;
    const earlier = this.#progress && this.#recordedProgress();
    // New data deserves a rate that can learn it, so a decay that has begun starts again from the plateau.
    const restarts = earlier && decay_steps > 0 && this.step - earlier.pass.schedule_offset > decay_start_step;
    const schedule_offset = restarts
      ? this.step - Math.min(warmup_steps, decay_start_step)
      : (earlier?.pass.schedule_offset ?? 0);
    if (earlier)
      this.options.log(
        `Training on ${files[0].stream ? files[0].name : count(files.length, "new file")}${restarts ? ", with the rates back on their plateau" : ""}.`,
        "progress",
      );
    if (earlier?.pass.state === "steps" && earlier.pass.position.epoch === 0 && earlier.pass.files.length > 0)
      this.options.log(
        `Warning: train.steps ended the first epoch over ${namesOf(earlier.pass.files)}, and the rows that it had not reached are never trained on; give those files with the new ones to finish them first.`,
      );
    const consumed = earlier ? [...earlier.consumed, ...earlier.pass.files] : [];
    this.#progress = {
      rows: 0,
      ...earlier,
      consumed,
      pass: { files: [], position: START, state: "reading", schedule_offset },
    };
    this.#unrecorded = files;
    this.unread = [];
  }

  #recordedProgress(): Progress {
    const progress = this.#progress as Progress;
    if (this.#unrecorded) progress.pass.files = recordFiles(this.#unrecorded, this.options.kernels);
    this.#unrecorded = undefined;
    return progress;
  }

  async #runPass(files: readonly DataFile[], epochs: number, isLast: boolean): Promise<void> {
    const { config, model } = this.setup;
    const { pass, consumed } = this.#progress as Progress;
    if (this.#reachedSteps || pass.position.epoch >= epochs) return;
    if (pass.state === "epochs" && consumed.length > 0)
      this.options.log(
        `Repeating only the last pass, over ${namesOf(files)}, and not the ${count(consumed.length, "file")} before it.`,
      );
    const { schema } = model.spec;
    const { seed, drop_remainder: dropRemainder, batch_size: batchSize } = config.train;
    const order = {
      seed,
      shuffleRows: config.data.shuffle_rows,
      shuffleBlocks: !evictsByDataTime(config),
      epochs,
      dropRemainder,
      from: pass.position,
    };
    const queue = this.options.prefetcher.read({
      inputs: schemaInputs(files, schema, "train"),
      schema,
      badRows: config.data.bad_rows,
      batchSize,
      order,
    });
    pass.state = "reading";
    while (pass.state === "reading" && !this.stopped) {
      // Files can be read again, once mended; a stream cannot.
      const batch = await queue
        .take(PATIENCE_MS)
        .catch((error: unknown) => (files[0].stream ? this.#failAfterSaving(error) : Promise.reject(error)));
      if (batch === "end") {
        pass.state = "epochs";
        pass.position = { ...START, epoch: epochs };
      } else if (batch === "idle") await this.#saveIfDue(false);
      else {
        await this.#train(batch, queue, pass);
        if (this.#reachedSteps) pass.state = "steps";
        else await this.#afterStep(isLast ? queue : undefined);
      }
    }
    queue.close();
    this.skipped += queue.skipped;
    reportSkipped(queue.skipped, this.options.log);
    if (pass.state === "epochs" && config.train.epochs === undefined && isLast)
      this.options.log(`The stream ended at step ${this.step}, before train.steps.`);
  }

  async #train(batch: Batch, queue: BatchQueue, pass: Pass): Promise<void> {
    const { config, model } = this.setup;
    if (this.#lastBatch) queue.recycle(this.#lastBatch);
    else if (this.setup.undated) dateLoadedIds(model, batch);
    this.#lastBatch = batch;
    const loss = await model.trainStep(
      batch,
      this.step,
      rateFactor(config.schedule, this.step - pass.schedule_offset),
      queue.peek(),
    );
    if (!Number.isFinite(loss)) throw divergence(model, batch, this.step);
    this.lastStepAt = performance.now();
    this.step++;
    this.rows += batch.rows;
    (this.#progress as Progress).rows += batch.rows;
    pass.position = batch.position;
    this.#progressLog.add(this.step, batch.rows, loss);
    await this.options.hooks.afterStep?.({ step: this.step, rows: batch.rows, loss }, this.#control);
    // Signals, timers and the reader's messages run here.
    await setImmediate();
  }

  /** The last step's evaluation and save are left to the end of the run, which would repeat them. */
  async #afterStep(lastQueue: BatchQueue | undefined): Promise<void> {
    const { eval_every } = this.setup.config.train;
    const evaluates = eval_every > 0 && this.step % eval_every === 0;
    if ((!evaluates && !this.#triggers.due(this.step)) || (await lastQueue?.isEnding(10 * PATIENCE_MS))) return;
    await this.#saveIfDue(evaluates && (await this.#evaluate(false)));
  }

  async #saveIfDue(isBest: boolean): Promise<void> {
    const type = this.#triggers.due(this.step) ?? (isBest ? "delta" : undefined);
    if (type && this.step > this.#savedStep) await this.#save(this.setup.folder.canSaveDelta ? type : "base");
  }

  async #save(type: "base" | "delta"): Promise<void> {
    const { hooks, log } = this.options;
    const { model, folder } = this.setup;
    const { step } = this;
    // The last update comes after the last loss, and may be the one that diverged.
    if (this.#lastBatch && !model.score(this.#lastBatch).every(Number.isFinite))
      throw divergence(model, this.#lastBatch, step);
    await hooks.beforeSave?.({ step, type }, this.#control);
    const path = await folder.save(type, step, this.#recordedProgress());
    this.#savedStep = step;
    this.#savedState = this.#progress?.pass.state;
    this.checkpoint = path;
    this.#triggers.saved(type);
    log(`Saved ${path}.`, "progress");
    await hooks.afterSave?.({ step, type, path }, this.#control);
  }

  async #saveIfUnsaved(): Promise<void> {
    // A save at the last step may have come before the end of the data was known.
    const hasEnded = this.#savedState === "reading" && this.#progress?.pass.state !== "reading";
    if (this.step > this.#savedStep || hasEnded) await this.#save("base");
  }

  /** A bad row in the evaluation data or on a stream must not cost the steps before it. */
  async #failAfterSaving(error: unknown): Promise<never> {
    if (!(error instanceof InputError) || this.step === 0) throw error;
    await this.#saveIfUnsaved();
    throw new InputError(`${error.message}. The run is saved at step ${this.step}; --resume goes on`);
  }

  /** Returns whether this step is the best so far. */
  async #evaluate(isFinal: boolean): Promise<boolean> {
    const { step } = this;
    const { evaluator, hooks, signal } = this.options;
    const evaluation = await evaluator
      .run(step, isFinal, signal)
      .catch((error: unknown) => this.#failAfterSaving(error));
    if (!evaluation) return false;
    const progress = this.#progress as Progress;
    progress.best = betterOf(progress.best, step, evaluation);
    try {
      await hooks.afterEval?.({ step, eval: evaluation }, this.#control);
    } catch (error) {
      await this.#saveIfUnsaved();
      throw error;
    }
    return progress.best?.step === step;
  }
}
