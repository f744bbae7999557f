// One training step that stays on a GPU. It is one submission, and the host waits for none of its results.
import type { GpuExecutable } from "../backend/gpu/executable.js";
import { checkGradients, Verdict } from "../backend/gpu/kernels/update.js";
import type { Batch } from "../data/loader/batch.js";
import type { DeviceTables } from "../embedding/device/device-tables.js";
import { statisticsWeightOf } from "../graph/ops/batch/norm.js";
import type { Model } from "../models/model.js";
import { retrievalOf } from "../tasks/retrieval.js";
import { ModelGradients } from "./gradients/model-gradients.js";
import type { Step, StepSettings, StepWatch } from "./step.js";

/** For one rank. Several have to wait for each other's arrays, so they take a `TrainStep`. */
export class DeviceStep implements Step {
  readonly gradients: ModelGradients;
  /** Of the steps whose loss has arrived. */
  skipped = 0;
  readonly runsAhead = true;

  constructor(
    private readonly model: Model,
    private readonly network: GpuExecutable,
    private readonly tables: DeviceTables,
    private readonly settings: StepSettings,
  ) {
    this.gradients = new ModelGradients(model, settings.clip_norm);
  }

  /**
   * Returns once the step has been submitted. If its loss turns out not to be finite, the weights are spoilt, and the
   * model must not be saved.
   */
  async run(
    batch: Batch,
    step: number,
    factor: number,
    next: Batch | undefined,
    { stopwatch, onGradients }: StepWatch,
    denseShare: number,
  ): Promise<{ loss: Promise<number> }> {
    const { model, network, tables } = this;
    const { backward, finish } = this.gradients.lookUp(batch, step, next);
    stopwatch?.lap("table look-up");
    await tables.makeRoom();
    stopwatch?.lap("waiting for the GPU");
    // An `await` from here on would submit the calls so far.
    network.profiled("table look-up", () => tables.pool());
    stopwatch?.lap("table look-up");
    const ownLoss = backward(this.settings.loss_scale ?? 1);
    ownLoss.catch(() => {}); // Whoever waits for the step's loss gets the error.
    stopwatch?.lap("network");
    if (onGradients) await onGradients();
    const loss = Promise.all([
      this.#unscaledLoss(batch) ?? ownLoss,
      this.#update(batch, step, factor, denseShare),
    ]).then(([value]) => value);
    loss.catch(() => {});
    network.memory.gpu.submit();
    finish?.();
    model.embeddings.evict(step);
    stopwatch?.lap("row update");
    await model.embeddings.finishPrefetch();
    if (model.embeddings.usesDisk) stopwatch?.lap("waiting for disk");
    return { loss };
  }

  /** A recommender's loss is bounded by its temperature, so no scale makes it overflow. */
  #unscaledLoss({ rows }: Batch): Promise<number> | undefined {
    const { spec } = this.model;
    const { loss_scale } = this.settings;
    if (loss_scale === undefined || retrievalOf(spec)) return undefined;
    return this.network.unscaledLoss(rows, loss_scale).then((loss) => loss / (spec.graph.members?.count ?? 1));
  }

  /** Under a loss scale, it gives a promise that settles once `skipped` has counted this step. */
  #update(batch: Batch, step: number, factor: number, denseShare: number): Promise<void> | undefined {
    const { network, tables } = this;
    const [lossScale, { maxNorm }] = [this.settings.loss_scale, this.gradients];
    const verdict = network.profiled("row update", () => {
      const sums = tables.sumGradients();
      const gradients = [...sums.flat(), network.denseGradient];
      const own = lossScale || maxNorm ? checkGradients(network.memory, gradients, { lossScale, maxNorm }) : undefined;
      tables.update(sums, { step, factor, scale: 1 }, own);
      return own;
    });
    const statisticsWeight = statisticsWeightOf(batch.globalRows, this.settings.batch_size ?? 1);
    network.update({ step, factor: factor * denseShare, scale: 1, statisticsWeight }, verdict);
    if (!verdict || !lossScale) return undefined;
    return network.memory.gpu.read(verdict, Verdict.length).then((words) => {
      this.skipped += new Float32Array(words)[Verdict.isSkipped];
    });
  }
}
