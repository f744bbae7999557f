import { Network } from "../backend/cpu/network.js";
import type { Log } from "../base/words.js";
import { ALONE } from "../cluster/alone.js";
import type { Communicator } from "../cluster/communicator.js";
import type { Batch } from "../data/loader/batch.js";
import { Embeddings } from "../embedding/embeddings.js";
import type { PooledMatrix } from "../embedding/pooling.js";
import type { Kernels } from "../native/kernels.js";
import { poolingSpecOf } from "./forward.js";
import type { ModelSpec } from "./spec.js";

export interface ModelOptions {
  kernels: Kernels;
  maxRows: number;
  /** A model that only scores has no gradients and no optimizer slots. */
  training: boolean;
  /** The ranks that share the model. Default: this process alone. */
  cluster?: Communicator;
  log: Log;
}

/**
 * Embedding tables and a network, with the forward pass that training and scoring share. On several ranks, all of them
 * make each call, each with its part of the global batch.
 */
export class Model {
  readonly network: Network;
  readonly embeddings: Embeddings;
  readonly cluster: Communicator;
  /** The network's inputs that look-ups fill. */
  readonly pooled: PooledMatrix[];

  constructor(
    readonly spec: ModelSpec,
    { kernels, maxRows, training, cluster = ALONE, log }: ModelOptions,
  ) {
    const { graph, seed, tables } = spec;
    const optimizers = training ? spec.optimizers : undefined;
    const mixed = training && spec.mixedPrecision;
    if (mixed && !kernels.multipliesBf16)
      log('train.precision = "mixed" needs AVX512-BF16, which these kernels lack here; training in float32.');
    this.network = new Network(graph, kernels, { maxRows, optimizer: optimizers?.dense, mixed });
    if (training) this.network.initialize(seed);
    this.embeddings = new Embeddings({ kernels, cluster, ...poolingSpecOf(spec), tables, optimizers, seed, log });
    this.cluster = cluster;
    this.pooled = [this.network.input("embeddings"), this.network.input("wide")];
  }

  /** The logits, example by example, valid until the model runs again. */
  score(batch: Batch): Float32Array {
    this.embeddings.read(batch, this.pooled);
    this.setDense(batch);
    this.network.forward(batch.rows);
    return this.network.logits.subarray(0, batch.rows * this.spec.schema.labels.length);
  }

  setDense({ rows, dense }: Batch): void {
    const { values, stride } = this.network.input("dense");
    values.set(dense.subarray(0, rows * stride));
  }

  close(): Promise<void> {
    return this.embeddings.close();
  }
}
