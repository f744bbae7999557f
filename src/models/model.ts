import type { Log } from "../base/words.js";
import { DEFAULT_SEED, resolveOptimizers } from "../config/resolve.js";
import type { Config } from "../config/schema.js";
import type { Batch } from "../data/batch.js";
import { type Schema, tableUses } from "../data/schema.js";
import { Embeddings, type Pooled } from "../embedding/embeddings.js";
import { resolveTables } from "../embedding/settings.js";
import type { Graph } from "../graph/graph.js";
import { Network } from "../graph/network.js";
import type { Kernels } from "../kernels/kernels.js";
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
  log: Log;
}

/** Tables and a network. Training and scoring share its forward pass. */
export class Model {
  readonly network: Network;
  readonly embeddings: Embeddings;
  /** Steps that changed no weight, as a gradient overflowed under `train.loss_scale`. */
  skippedSteps = 0;
  readonly #pooled: Pooled;
  readonly #kernels: Kernels;

  constructor(
    readonly spec: ModelSpec,
    { kernels, maxRows, training, scratchFolder, log }: ModelOptions,
  ) {
    const { config, schema, graph } = spec;
    const optimizers = training ? resolveOptimizers(config.optimizer) : undefined;
    const seed = config.train?.seed ?? DEFAULT_SEED;
    const uses = tableUses(schema);
    const tables = resolveTables([...new Set(uses.map((use) => use.table))], config.embedding, scratchFolder);
    const wide = wideWeights(spec);
    this.network = new Network(graph, kernels, { maxRows, optimizer: optimizers?.dense });
    if (training) this.network.initialize(seed);
    this.embeddings = new Embeddings({ kernels, uses, tables, wide, optimizers, seed, log });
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
  async trainStep(batch: Batch, step: number, factor: number, next?: Batch): Promise<number> {
    const { network, embeddings } = this;
    embeddings.fetch(batch, step, this.#pooled, next);
    this.#setDense(batch);
    const { schema, config } = this.spec;
    const { seed = DEFAULT_SEED, loss_scale = 1 } = config.train ?? {};
    setLabels(network, schema, batch, labelTotals(schema, batch), loss_scale);
    network.drawDropout(seed, step, 0, batch.rows);
    const loss = network.backward(batch.rows) / loss_scale;
    if (Number.isFinite(loss)) {
      embeddings.sumGradients([network.inputGradient("embeddings"), network.inputGradient("wide")]);
      const scale = this.#gradientScale();
      if (scale === undefined) this.skippedSteps++;
      else for (const part of [network, embeddings]) part.update({ step, factor, scale });
      embeddings.evict(step);
    }
    await embeddings.settled();
    return loss;
  }

  /** What undoes the loss scale and clips the gradients; undefined if one has overflowed under that scale. */
  #gradientScale(): number | undefined {
    const { loss_scale, clip_norm } = this.spec.config.train ?? {};
    if (loss_scale === undefined && clip_norm === undefined) return 1;
    const squares = this.#kernels.sumSquares({ values: this.network.gradient }) + this.embeddings.squaredNorm();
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
