import { setImmediate } from "node:timers/promises";
import type { CallOptions } from "../base/progress.js";
import type { Stopwatch } from "../base/stopwatch.js";
import { dateLoadedIds } from "../checkpoint/model-state.js";
import type { Batch, Batches } from "../data/loader/batch.js";
import { rateAt } from "../optim/optimizer.js";
import { rateFactor } from "../optim/schedule.js";
import { type Optimizers, resolveOptimizers } from "../optim/settings.js";
import { batchArrays } from "../report/dumps.js";
import type { RunRecord } from "../report/run-record.js";
import { divergence } from "./divergence.js";
import type { RunControl, TrainHooks } from "./hooks.js";
import type { Passes } from "./passes.js";
import type { Setup } from "./setup.js";
import { TrainStep } from "./step.js";

export interface StepperOptions extends Pick<CallOptions, "onProgress"> {
  passes: Passes;
  record: RunRecord;
  hooks: TrainHooks;
  control: RunControl;
  stopwatch: Stopwatch;
}

/** Takes a run's steps, and counts and records them. */
export class Stepper {
  step: number;
  /** In this call, not before a resume. */
  rows = 0;
  skippedSteps = 0;
  lastStepAt = performance.now();
  readonly #optimizers: Optimizers;
  readonly #trainStep: TrainStep;
  #lastBatch: Batch | undefined;
  #recentLoss: number | undefined;

  constructor(
    private readonly setup: Setup,
    private readonly options: StepperOptions,
  ) {
    this.step = setup.resumed?.step ?? 0;
    this.#trainStep = new TrainStep(setup.model, setup.config.train);
    this.#optimizers = resolveOptimizers(setup.config.optimizer);
  }

  /** The last update comes after the last loss, and may be the one that diverged. */
  async check(): Promise<void> {
    const { model } = this.setup;
    if (this.#lastBatch && !(await model.score(this.#lastBatch)).every(Number.isFinite))
      throw divergence(model, this.#lastBatch, this.step);
  }

  /** `total` is the rows that the call expects, for showing progress. */
  async take(batch: Batch, queue: Batches, total: number | undefined): Promise<void> {
    const { config, model } = this.setup;
    const { passes, record, hooks, control, stopwatch, onProgress } = this.options;
    const { pass } = passes.progress;
    if (this.#lastBatch) queue.recycle(this.#lastBatch);
    else if (this.setup.undated) dateLoadedIds(model, batch);
    this.#lastBatch = batch;
    const factor = rateFactor(config.schedule, this.step - pass.schedule_offset);
    const onGradients = config.train.dump_steps?.includes(this.step) ? () => this.#dump(batch) : undefined;
    const loss = await this.#trainStep.run(batch, this.step, factor, queue.peek(), { stopwatch, onGradients });
    if (!Number.isFinite(loss)) throw divergence(model, batch, this.step);
    this.lastStepAt = performance.now();
    const rows = batch.globalRows;
    const step = ++this.step;
    this.rows += rows;
    this.skippedSteps = this.#trainStep.skipped;
    passes.progress.rows += rows;
    pass.position = batch.position;
    this.#recentLoss = loss + 0.95 * ((this.#recentLoss ?? loss) - loss);
    const [dense_lr, sparse_lr] = [rateAt(this.#optimizers.dense, factor), rateAt(this.#optimizers.sparse, factor)];
    record.stepped({ step, rows, loss, dense_lr, sparse_lr });
    onProgress?.({ task: "Training", done: this.rows, total, unit: "row", loss: this.#recentLoss });
    await hooks.afterStep?.({ step, rows, loss }, control);
    // Signals, timers and the reader's messages run here.
    await setImmediate();
    stopwatch.lap("between steps");
  }

  async #dump(batch: Batch): Promise<void> {
    const { network, spec } = this.setup.model;
    const captured = (await network.capture(batch.rows)).map(({ name, ...array }) => [name, array]);
    return this.options.record.dump(this.step, { ...batchArrays(batch, spec.schema), ...Object.fromEntries(captured) });
  }
}
