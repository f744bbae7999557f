import { Network } from "../backend/cpu/network.js";
import { sum } from "../base/arrays.js";
import type { Stopwatch } from "../base/stopwatch.js";
import type { Log } from "../base/words.js";
import { ALONE } from "../cluster/alone.js";
import type { Communicator } from "../cluster/communicator.js";
import { reduce } from "../cluster/values.js";
import { DEFAULT_SEED, resolveOptimizers } from "../config/resolve.js";
import type { Config } from "../config/schema.js";
import type { Batch } from "../data/loader/batch.js";
import { Embeddings } from "../embedding/embeddings.js";
import { resolveTables } from "../embedding/settings.js";
import type { Pooled } from "../embedding/stage.js";
import { type Schema, tableUses } from "../features/schema.js";
import type { Graph } from "../graph/graph.js";
import type { Kernels } from "../native/kernels.js";
import { DenseSum } from "./dense-sum.js";
import { labelTotals, setLabels } from "./loss-weights.js";

/** All that says what a model is, but for its weights. */
export interface ModelSpec {
  config: Config;
  schema: Schema;
  graph: Graph;
}

/** How many wide weights each row ends in: none, or one for each label. */
export function wideWeights({ graph, schema }: Pick<ModelSpec, "graph" | "schema">): number {
  return graph.some((node) => node.op === "input" && node.name === "wide" && node.width > 0) ? schema.labels.length : 0;
}

export interface ModelOptions {
  kernels: Kernels;
  maxRows: number;
  /** A model that only scores has no gradients and no optimizer slots. */
  training: boolean;
  /** Where the disk tier goes, unless the config says. */
  scratchFolder: string;
  /** The ranks that share the model. Default: this process alone. */
  cluster?: Communicator;
  log: Log;
}

export interface StepWatch {
  stopwatch?: Stopwatch;
  /** Runs between the backward pass and the update. */
  onGradients?: () => Promise<void>;
}

/**
 * Tables and a network. Training and scoring share its forward pass. On several ranks, all of them make each call, each
 * with its part of the global batch.
 */
export class Model {
  readonly network: Network;
  readonly embeddings: Embeddings;
  readonly cluster: Communicator;
  /** Steps that changed no weight, as a gradient overflowed under `train.loss_scale`. */
  skippedSteps = 0;
  readonly #pooled: Pooled;
  readonly #kernels: Kernels;
  readonly #denseSum: DenseSum | undefined;

  constructor(
    readonly spec: ModelSpec,
    { kernels, maxRows, training, scratchFolder, cluster = ALONE, log }: ModelOptions,
  ) {
    const { config, schema, graph } = spec;
    const optimizers = training ? resolveOptimizers(config.optimizer) : undefined;
    const seed = config.train?.seed ?? DEFAULT_SEED;
    const uses = tableUses(schema);
    const tables = resolveTables([...new Set(uses.map((use) => use.table))], config.embedding, scratchFolder);
    const wide = wideWeights(spec);
    const mixed = training && config.train?.precision === "mixed";
    if (mixed && !kernels.multipliesBf16)
      log('train.precision = "mixed" needs AVX512-BF16, which these kernels lack here; training in float32.');
    this.network = new Network(graph, kernels, { maxRows, optimizer: optimizers?.dense, mixed });
    if (training) this.network.initialize(seed);
    this.embeddings = new Embeddings({ kernels, cluster, uses, tables, wide, optimizers, seed, log });
    this.cluster = cluster;
    this.#denseSum = cluster.size > 1 ? new DenseSum(this.network, cluster) : undefined;
    this.#kernels = kernels;
    this.#pooled = [this.network.input("embeddings"), this.network.input("wide")];
  }

  /** The logits, row by row, valid until the model runs again. */
  score(batch: Batch): Float32Array {
    this.embeddings.read(batch, this.#pooled);
    this.#setDense(batch);
    this.network.forward(batch.rows);
    return this.network.logits.subarray(0, batch.rows * this.spec.schema.labels.length);
  }

  /**
   * Takes the step numbered `step`, from 0, at `factor` times the base rates, and returns the loss before it.
   * A loss that is not finite updates no weight. The rows of `next` are fetched meanwhile.
   */
  async trainStep(batch: Batch, step: number, factor: number, next?: Batch, watch: StepWatch = {}): Promise<number> {
    const { network, embeddings, cluster } = this;
    const { schema, config } = this.spec;
    const { seed = DEFAULT_SEED, loss_scale = 1, aggregation } = config.train ?? {};
    const { stopwatch, onGradients } = watch;
    const own = labelTotals(schema, batch);
    const totals = reduce(cluster, "sum", own);
    embeddings.fetch(batch, step, this.#pooled, next);
    stopwatch?.lap("table look-up");
    this.#setDense(batch);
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
      if (Number.isFinite(loss)) this.skippedSteps++;
    }
    if (Number.isFinite(loss)) embeddings.evict(step);
    await embeddings.settled();
    embeddings.tally();
    stopwatch?.lap("row update");
    return loss;
  }

  /** The dense gradients travel while the rows are updated, unless both have to wait for their norm. */
  #update(step: number, factor: number, stopwatch: Stopwatch | undefined): void {
    const { network, embeddings } = this;
    const { loss_scale, clip_norm } = this.spec.config.train ?? {};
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
      this.skippedSteps++;
      return;
    }
    embeddings.update({ step, factor, scale });
    if (!needsNorm) awaitDense();
    network.update({ step, factor, scale });
    stopwatch?.lap("dense update");
  }

  /** What undoes the loss scale and clips the gradients; undefined if one has overflowed under that scale. */
  #gradientScale(): number | undefined {
    const { loss_scale, clip_norm } = this.spec.config.train ?? {};
    const dense = this.cluster.rank === 0 ? this.#kernels.sumSquares({ values: this.network.gradient }) : 0;
    const [squares] = reduce(this.cluster, "sum", [dense + this.embeddings.squaredNorm()]);
    if (loss_scale !== undefined && !Number.isFinite(squares)) return undefined;
    return Math.min(1 / (loss_scale ?? 1), (clip_norm ?? Number.POSITIVE_INFINITY) / Math.sqrt(squares));
  }

  close(): Promise<void> {
    return this.embeddings.close();
  }

  #setDense({ rows, dense }: Batch): void {
    const { values, stride } = this.network.input("dense");
    values.set(dense.subarray(0, rows * stride));
  }
}
