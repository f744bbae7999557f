// One training step: look-up, forward and backward pass, exchange between ranks, update and eviction.
import { sum } from "../base/arrays.js";
import type { Stopwatch } from "../base/stopwatch.js";
import { reduce } from "../cluster/values.js";
import type { Batch } from "../data/loader/batch.js";
import type { Model } from "../models/model.js";
import type { Kernels } from "../native/kernels.js";
import { DenseSum } from "./dense-sum.js";
import { labelTotals, setLabels } from "./loss-weights.js";

/** The keys of `[train]` that change a step. Each is off if absent. */
export interface StepSettings {
  loss_scale?: number;
  clip_norm?: number;
  aggregation?: "mean" | "adacons";
}

export interface StepWatch {
  stopwatch?: Stopwatch;
  /** Runs between the backward pass and the update. */
  onGradients?: () => Promise<void>;
}

/** Trains a model, one batch at a time. On several ranks, all of them take each step. */
export class TrainStep {
  /** Steps that changed no weight, because a gradient overflowed under `loss_scale`. */
  skipped = 0;
  readonly #denseSum: DenseSum | undefined;

  constructor(
    private readonly model: Model,
    private readonly kernels: Kernels,
    private readonly settings: StepSettings = {},
  ) {
    this.#denseSum = model.cluster.size > 1 ? new DenseSum(model.network, model.cluster) : undefined;
  }

  /**
   * Takes the step numbered `step`, from 0, at `factor` times the base rates, and returns the loss before it.
   * A loss that is not finite updates no weight. The embeddings of `next` are fetched meanwhile.
   */
  async run(batch: Batch, step: number, factor: number, next?: Batch, watch: StepWatch = {}): Promise<number> {
    const { model } = this;
    const { network, embeddings, cluster } = model;
    const { schema, seed } = model.spec;
    const { loss_scale = 1, aggregation } = this.settings;
    const { stopwatch, onGradients } = watch;
    const own = labelTotals(schema, batch);
    const totals = reduce(cluster, "sum", own);
    embeddings.fetch(batch, step, model.pooled, next);
    stopwatch?.lap("table look-up");
    model.setDense(batch);
    network.drawDropout(seed, step, batch.firstRow, batch.rows);
    const backward = (scale: number): number => {
      setLabels(network, schema, batch, totals, scale);
      return network.backward(batch.rows) / scale;
    };
    const ownLoss = backward(loss_scale);
    stopwatch?.lap("network");
    if (onGradients) {
      await onGradients();
      stopwatch?.lap("between steps");
    }
    let [loss] = reduce(cluster, "sum", [ownLoss]);
    if (this.#denseSum) stopwatch?.lap("waiting for ranks");
    if (Number.isFinite(loss)) {
      if (aggregation === "adacons") this.#denseSum?.weighByConsensus(sum(own) / sum(totals), loss_scale);
      this.#update(step, factor, stopwatch);
    } else if (loss_scale !== 1) {
      // It may be only the scale that overflowed.
      [loss] = reduce(cluster, "sum", [backward(1)]);
      if (Number.isFinite(loss)) this.skipped++;
    }
    if (Number.isFinite(loss)) embeddings.evict(step);
    await embeddings.finishPrefetch();
    embeddings.sumStatistics();
    stopwatch?.lap("row update");
    return loss;
  }

  /** Ranks exchange the dense gradients while the embeddings are updated, unless both must wait for their norm. */
  #update(step: number, factor: number, stopwatch: Stopwatch | undefined): void {
    const { network, embeddings } = this.model;
    const { loss_scale, clip_norm } = this.settings;
    const needsNorm = loss_scale !== undefined || clip_norm !== undefined;
    const wait = this.#denseSum?.start();
    const awaitDense = (): void => {
      stopwatch?.lap("row update");
      wait?.();
      if (wait) stopwatch?.lap("dense exchange");
    };
    embeddings.sumGradients([network.inputGradient("embeddings"), network.inputGradient("wide")]);
    if (needsNorm) awaitDense();
    const scale = needsNorm ? this.#gradientScale() : 1;
    if (scale === undefined) {
      this.skipped++;
      return;
    }
    embeddings.update({ step, factor, scale });
    if (!needsNorm) awaitDense();
    network.update({ step, factor, scale });
    stopwatch?.lap("dense update");
  }

  /** The factor that undoes the loss scale and clips the gradients; undefined if one has overflowed under that scale. */
  #gradientScale(): number | undefined {
    const { network, embeddings, cluster } = this.model;
    const { loss_scale, clip_norm } = this.settings;
    const dense = cluster.rank === 0 ? this.kernels.sumSquares({ values: network.gradient }) : 0;
    const [squares] = reduce(cluster, "sum", [dense + embeddings.squaredNorm()]);
    if (loss_scale !== undefined && !Number.isFinite(squares)) return undefined;
    return Math.min(1 / (loss_scale ?? 1), (clip_norm ?? Number.POSITIVE_INFINITY) / Math.sqrt(squares));
  }
}
