// The training loop, of runs and of autotune's trials. Whatever else happens between steps is a callback.

import { setImmediate } from "node:timers/promises";
import { ChangedInputError, InputError, RunError } from "../base/errors.js";
import { option } from "../base/option-names.js";
import { Stopwatch } from "../base/stopwatch.js";
import { isSharedError, onAnyRank } from "../cluster/values.js";
import type { RunPlan } from "../config/plan.js";
import type { Batch, Batches } from "../data/loader/batch.js";
import { PATIENCE_MS } from "../inference/measure.js";
import type { Model } from "../models/model.js";
import { rateFactor } from "../optim/schedule.js";
import type { Callback, TrainEvents, TrainerControl } from "./callbacks/callback.js";
import { DeviceStep } from "./device-step.js";
import { type BatchNumbers, DivergenceError, isFiniteModel } from "./divergence.js";
import type { RunState } from "./state.js";
import { type Step, type StepWatch, TrainStep } from "./step.js";

/** How long to wait for the reader to say whether another batch follows. */
const LAST_STEP_WAIT_MS = 10 * PATIENCE_MS;

/** These do not wait for a GPU to finish the last step. */
const EVENTS_OF_EVERY_STEP = new Set<keyof TrainEvents>(["beforeStep", "afterBackward", "afterStep", "betweenSteps"]);

/** A step whose loss has yet to be reported. */
interface RunningStep {
  loss: number | Promise<number>;
  event: Omit<TrainEvents["afterStep"], "loss">;
  numbers: BatchNumbers;
}

export interface TrainerOptions {
  model: Model;
  plan: Pick<RunPlan, "train" | "schedule">;
  state: RunState;
  callbacks: readonly Callback[];
  stopwatch?: Stopwatch;
  signal?: AbortSignal;
  /** Signals, timers and the reader's messages get a turn after this many steps. Default 1. */
  yieldEvery?: number;
  /** Whether `afterStep` must come before the next step begins, even if a GPU then idles. */
  waitsForLoss?: boolean;
}

export interface TrainerFitOptions {
  /** The epochs that the pass has had once the batches end. */
  epochs: number;
  /** False if another pass follows. */
  isLast: boolean;
  /** Whether the batches can be read only once. */
  isStream: boolean;
}

export class Trainer implements TrainerControl {
  readonly state: RunState;
  readonly stopwatch: Stopwatch;
  /** When the latest step ended, by `performance.now()`. */
  lastStepAt = performance.now();
  readonly #step: Step;
  readonly #stepLimit: number;
  readonly #watch: StepWatch;
  /** By event, the callbacks that handle it. Few do, and asking all of them at every step would show in small ones. */
  readonly #listeners = new Map<keyof TrainEvents, Callback[]>();
  #batch: Batch | undefined;
  #running: RunningStep | undefined;
  #stopRequested = false;

  constructor(private readonly options: TrainerOptions) {
    const { model, plan, state, callbacks, stopwatch = new Stopwatch() } = options;
    this.state = state;
    this.stopwatch = stopwatch;
    const { device } = model;
    this.#step =
      device && !device.ranks
        ? new DeviceStep(model, device.network, device.tables, plan.train)
        : new TrainStep(model, plan.train);
    this.#stepLimit = plan.train.steps;
    const afterBackward = (): Promise<void> => this.emit("afterBackward", { batch: this.#batch as Batch });
    this.#watch = { stopwatch, onGradients: callbacks.some((one) => one.afterBackward) ? afterBackward : undefined };
  }

  /** Steps that changed no weight, because a gradient overflowed under `train.loss_scale`. */
  get skippedSteps(): number {
    return this.#step.skipped;
  }

  get hasReachedStepLimit(): boolean {
    return this.state.step >= this.#stepLimit;
  }

  /** Trains until the batches end, the step limit is reached, a callback ends the pass, or the run is stopped. */
  async fit(batches: Batches, options: TrainerFitOptions): Promise<void> {
    try {
      await this.#takeSteps(batches, options);
    } catch (error) {
      this.#running = undefined;
      // The loss is summed over the ranks, so they all find together that it is not finite.
      const isTogether = error instanceof DivergenceError || isSharedError(this.options.model.cluster, error);
      await this.emit("afterSteps", { hasFailed: true, isTogether });
      throw error;
    }
    await this.emit("afterSteps", { hasFailed: false, isTogether: true });
  }

  async #takeSteps(batches: Batches, { epochs, isLast, isStream }: TrainerFitOptions): Promise<void> {
    const { state, stopwatch } = this;
    state.startReading();
    this.#step.gradients.beginPass();
    while (state.pass.state === "reading" && !this.isStopped()) {
      const batch = await batches.take(PATIENCE_MS).catch((error: unknown) => {
        if (error instanceof RunError || error instanceof ChangedInputError) return this.#saveAndFail(error);
        // A bad file can be mended and read again, but a stream's rows are gone.
        return isStream ? this.failAfterSaving(error) : Promise.reject(error);
      });
      stopwatch.lap("waiting for data");
      if (batch === "end") state.finishEpochs(epochs);
      else if (batch === "idle") await this.emit("onIdle", {});
      else {
        await this.#takeStep(batch, batches);
        if (this.hasReachedStepLimit) state.reachStepLimit();
        else await this.#betweenSteps(batches, isLast);
      }
    }
    await this.#awaitRunningStep();
  }

  async #takeStep(batch: Batch, batches: Batches): Promise<void> {
    const { plan, yieldEvery = 1, waitsForLoss } = this.options;
    const { state } = this;
    // The batch before was kept until now for `requireFiniteModel`.
    if (this.#batch) batches.recycle(this.#batch);
    this.#batch = batch;
    await this.emit("beforeStep", { batch });
    const factor = rateFactor(state.fitted(plan.schedule), state.scheduleStep);
    const { denseShare } = state;
    const { loss } = await this.#step.run(batch, state.step, factor, batches.peek(), this.#watch, denseShare);
    state.finishStep(batch);
    // A GPU has this step to go on with, so waiting for the one before leaves it no gap.
    await this.#awaitRunningStep();
    const runsAhead = this.#step.runsAhead && !waitsForLoss;
    // The batch is reused while a step runs ahead.
    const numbers = runsAhead ? { rows: batch.rows, labels: batch.labels.slice(), dense: batch.dense.slice() } : batch;
    this.#running = { loss, event: { step: state.step, rows: batch.globalRows, factor, denseShare }, numbers };
    if (!runsAhead) await this.#awaitRunningStep();
    if (state.step % yieldEvery === 0) await setImmediate();
    this.stopwatch.lap("between steps");
  }

  async #awaitRunningStep(): Promise<void> {
    if (!this.#running) return;
    const { loss: pending, event, numbers } = this.#running;
    const { step, rows, factor, denseShare } = event;
    this.#running = undefined;
    const loss = await pending;
    if (this.#step.runsAhead) this.stopwatch.lap("waiting for the GPU");
    if (!Number.isFinite(loss)) throw new DivergenceError(this.options.model, numbers, step - 1);
    this.lastStepAt = performance.now();
    await this.emit("afterStep", { step, rows, loss, factor, denseShare });
  }

  #betweenSteps(batches: Batches, isLastPass: boolean): Promise<void> {
    let isEnding: Promise<boolean> | undefined;
    const isLastStep = async (): Promise<boolean> => {
      if (isLastPass) isEnding ??= batches.isEnding(LAST_STEP_WAIT_MS);
      return isEnding ?? false;
    };
    return this.emit("betweenSteps", { isLastStep });
  }

  async emit<Name extends keyof TrainEvents>(name: Name, event: TrainEvents[Name]): Promise<void> {
    if (this.#running && !EVENTS_OF_EVERY_STEP.has(name)) await this.#awaitRunningStep();
    let listeners = this.#listeners.get(name);
    if (!listeners) {
      listeners = this.options.callbacks.filter((callback) => callback[name]);
      this.#listeners.set(name, listeners);
    }
    for (const callback of listeners) {
      const pending = callback[name]?.(event, this);
      if (pending) await pending;
    }
  }

  stop(): void {
    this.#stopRequested = true;
  }

  isStopped(): boolean {
    const { model, signal } = this.options;
    return onAnyRank(model.cluster, this.#stopRequested || Boolean(signal?.aborted));
  }

  /** A step's loss comes before its update, so no loss has checked the last update. */
  async requireFiniteModel(): Promise<void> {
    const { model } = this.options;
    if (!this.#batch) return;
    await this.#awaitRunningStep();
    if (!(await isFiniteModel(model, this.#batch))) throw new DivergenceError(model, this.#batch, this.state.step);
  }

  failAfterSaving(error: unknown): Promise<never> {
    return error instanceof InputError ? this.#saveAndFail(error) : Promise.reject(error);
  }

  async #saveAndFail(error: InputError | RunError): Promise<never> {
    const { step } = this.state;
    // Saving takes all ranks, so all must have the error.
    if (!isSharedError(this.options.model.cluster, error) || step === 0) throw error;
    await this.emit("beforeFailure", {});
    throw new (error instanceof InputError ? InputError : RunError)(
      `${error.message}. The run is saved at step ${step}; ${option("resume")} goes on`,
    );
  }
}
