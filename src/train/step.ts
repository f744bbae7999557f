// One training step: look-up, forward and backward pass, exchange between ranks, update and eviction.
import type { Stopwatch } from "../base/stopwatch.js";
import { reduce } from "../cluster/values.js";
import type { Batch } from "../data/loader/batch.js";
import type { Embeddings } from "../embedding/embeddings.js";
import { statisticsWeightOf } from "../graph/ops/batch/norm.js";
import { inputNames } from "../models/forward.js";
import type { Model } from "../models/model.js";
import { DenseSum } from "./dense-sum.js";
import { ModelGradients } from "./gradients/model-gradients.js";

/** The keys of `[train]` that change a step. Each is off if absent. */
export interface StepSettings {
  batch_size?: number;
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
export interface Step {
  readonly gradients: ModelGradients;
  /** Steps that changed no weight, because a gradient overflowed under `loss_scale`. */
  readonly skipped: number;
  /** Whether `run` returns before its loss is known. */
  readonly runsAhead: boolean;
  /**
   * Takes the step numbered `step`, from 0, at `factor` times the base rates, and gives the loss before it. The dense
   * weights take `denseShare` of that rate. The embeddings of `next` are fetched meanwhile.
   */
  run(
    batch: Batch,
    step: number,
    factor: number,
    next: Batch | undefined,
    watch: StepWatch,
    denseShare: number,
  ): Promise<{ loss: number | Promise<number> }>;
}

/** A step that waits for each of its results. A loss that is not finite updates no weight. */
export class TrainStep implements Step {
  readonly gradients: ModelGradients;
  skipped = 0;
  readonly runsAhead = false;
  readonly #settings: StepSettings;
  readonly #embeddingInputs: string[];
  readonly #denseSum: DenseSum | undefined;

  constructor(
    private readonly model: Model,
    { batch_size, loss_scale, clip_norm, aggregation }: StepSettings = {},
  ) {
    // Always the same keys: given an object with others, as each of autotune's trials has, V8 compiles the step again.
    this.#settings = { batch_size, loss_scale, aggregation };
    this.#embeddingInputs = inputNames(model.network, "embeddings");
    this.gradients = new ModelGradients(model, clip_norm);
    this.#denseSum = model.cluster.size > 1 ? new DenseSum(model.cluster) : undefined;
  }

  async run(
    batch: Batch,
    step: number,
    factor: number,
    next?: Batch,
    watch: StepWatch = {},
    denseShare = 1,
  ): Promise<{ loss: number }> {
    const { network, embeddings, cluster, device } = this.model;
    const { batch_size = 1, loss_scale = 1, aggregation } = this.#settings;
    const { stopwatch, onGradients } = watch;
    const { rows, share, backward, finish } = this.gradients.lookUp(batch, step, next);
    if (device?.ranks) await device.ranks.pool();
    stopwatch?.lap("table look-up");
    const ownLoss = await backward(loss_scale);
    stopwatch?.lap("network");
    if (onGradients) {
      await onGradients();
      stopwatch?.lap("between steps");
    }
    let [loss] = reduce(cluster, "sum", [ownLoss]);
    if (this.#denseSum) stopwatch?.lap("waiting for ranks");
    if (Number.isFinite(loss)) {
      if (aggregation === "adacons")
        await network.editGradient((gradient) => this.#denseSum?.weighByConsensus(gradient, share, loss_scale));
      const statisticsWeight = statisticsWeightOf(batch.globalRows, batch_size);
      await this.#update(rows, step, factor, denseShare, statisticsWeight, stopwatch);
    } else if (loss_scale !== 1) {
      // It may be only the scale that overflowed.
      [loss] = reduce(cluster, "sum", [await backward(1)]);
      if (Number.isFinite(loss)) this.skipped++;
    }
    if (Number.isFinite(loss)) {
      finish?.();
      embeddings.evict(step);
    }
    embeddings.sumStatistics();
    stopwatch?.lap("row update");
    if (embeddings.usesDisk) {
      await embeddings.finishPrefetch();
      stopwatch?.lap("waiting for disk");
    }
    return { loss };
  }

  /** What holds the embeddings' summed gradients: the ranks' tables on their GPUs, or the host's. */
  get #tables(): Pick<Embeddings, "squaredNorm" | "update"> {
    return this.model.device?.ranks ?? this.model.embeddings;
  }

  /** Ranks exchange the dense gradients while the embeddings are updated, unless both must wait for their norm. */
  async #update(
    rows: number,
    step: number,
    factor: number,
    denseShare: number,
    statisticsWeight: number,
    stopwatch: Stopwatch | undefined,
  ): Promise<void> {
    const { network, embeddings, device } = this.model;
    const tables = this.#tables;
    const needsNorm = this.#settings.loss_scale !== undefined || this.gradients.maxNorm !== undefined;
    const embeddingWork = async (): Promise<void> => {
      if (device?.ranks) await device.ranks.sumGradients();
      else await network.readInputGradients(this.#embeddingInputs, rows, (inputs) => embeddings.sumGradients(inputs));
      if (!needsNorm) tables.update({ step, factor, scale: 1 });
      stopwatch?.lap("row update");
    };
    const denseSum = this.#denseSum;
    if (denseSum) {
      await network.editGradient(async (gradient) => {
        const wait = denseSum.start(gradient);
        await embeddingWork();
        wait();
        stopwatch?.lap("dense exchange");
      });
    } else await embeddingWork();
    const scale = needsNorm ? await this.#gradientScale() : 1;
    if (scale === undefined) {
      this.skipped++;
      return;
    }
    if (needsNorm) tables.update({ step, factor, scale });
    network.update({ step, factor: factor * denseShare, scale, statisticsWeight });
    stopwatch?.lap("dense update");
  }

  /** The factor that undoes the loss scale and clips the gradients; undefined if one has overflowed under that scale. */
  async #gradientScale(): Promise<number | undefined> {
    const { network, cluster } = this.model;
    const { loss_scale } = this.#settings;
    const dense = cluster.rank === 0 ? await network.squaredGradientNorm() : 0;
    const [squares] = reduce(cluster, "sum", [dense + this.#tables.squaredNorm()]);
    if (loss_scale !== undefined && !Number.isFinite(squares)) return undefined;
    return Math.min(1 / (loss_scale ?? 1), (this.gradients.maxNorm ?? Number.POSITIVE_INFINITY) / Math.sqrt(squares));
  }
}
