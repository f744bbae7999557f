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

/** All that says what a model is, but for its weights. */
export interface ModelSpec {
  config: Config;
  schema: Schema;
  graph: Graph;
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
  readonly #pooled: Pooled;

  constructor(
    readonly spec: ModelSpec,
    { kernels, maxRows, training, scratchFolder, log }: ModelOptions,
  ) {
    const { config, schema, graph } = spec;
    const optimizers = training ? resolveOptimizers(config.optimizer) : undefined;
    const seed = config.train?.seed ?? DEFAULT_SEED;
    const uses = tableUses(schema);
    const tables = resolveTables([...new Set(uses.map((use) => use.table))], config.embedding, scratchFolder);
    const wide = graph.some((node) => node.op === "input" && node.name === "wide" && node.width > 0);
    this.network = new Network(graph, kernels, { maxRows, optimizer: optimizers?.dense });
    if (training) this.network.initialize(seed);
    this.embeddings = new Embeddings({ kernels, uses, tables, wide, optimizers, seed, log });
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
    network.labels.set(batch.labels.subarray(0, batch.rows * this.spec.schema.labels.length));
    const loss = network.backward(batch.rows);
    if (Number.isFinite(loss)) {
      network.update(step, factor);
      embeddings.update([network.inputGradient("embeddings"), network.inputGradient("wide")], step, factor);
    }
    await embeddings.settled();
    return loss;
  }

  close(): Promise<void> {
    return this.embeddings.close();
  }

  #setDense({ rows, dense }: Batch): void {
    const { values, stride } = this.network.input("dense");
    values.set(dense.subarray(0, rows * stride));
  }
}
