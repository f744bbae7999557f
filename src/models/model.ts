import type { Capacity, Executable } from "../backend/backend.js";
import { cpuBackend } from "../backend/cpu/backend.js";
import { gpuBackend } from "../backend/gpu/backend.js";
import type { Gpu } from "../backend/gpu/device/gpu.js";
import { GpuExecutable } from "../backend/gpu/executable.js";
import type { Log } from "../base/words.js";
import { ALONE } from "../cluster/alone.js";
import type { Communicator } from "../cluster/communicator.js";
import { reduce } from "../cluster/values.js";
import { type Asset, type Assets, closeAssets } from "../data/assets.js";
import type { Batch } from "../data/loader/batch.js";
import { DeviceTables } from "../embedding/device/device-tables.js";
import { RankTables } from "../embedding/device/rank-tables.js";
import type { OnFound } from "../embedding/distinct-ids.js";
import { Embeddings } from "../embedding/embeddings.js";
import type { Kernels } from "../native/kernels.js";
import { type EmbeddingReader, poolingSpecOf } from "./forward.js";
import type { ModelSpec } from "./spec.js";

export interface ModelOptions extends Capacity {
  kernels: Kernels;
  /** With it, the network runs there. */
  gpu?: Gpu;
  /** A model that only scores has no gradients and no optimizer slots. */
  training: boolean;
  /** The ranks that share the model. Default: this process alone. */
  cluster?: Communicator;
  log: Log;
}

/**
 * A model's live state: its network, its embedding tables and its assets. A `TrainStep` trains it, and a `Scorer` scores with it.
 * On several ranks, each holds a copy of the network and its share of the tables.
 */
export class Model {
  readonly network: Executable;
  readonly embeddings: Embeddings;
  /** For training on a GPU. It has `ranks` if there are several. */
  readonly device: { network: GpuExecutable; tables: DeviceTables; ranks: RankTables | undefined } | undefined;
  readonly cluster: Communicator;
  readonly kernels: Kernels;
  readonly #assets = new Map<string, Asset>();

  constructor(
    readonly spec: ModelSpec,
    { kernels, gpu, maxRows, maxSequenceRows, maxPositions, training, cluster = ALONE, log }: ModelOptions,
  ) {
    const { graph, seed, tables } = spec;
    const optimizers = training ? spec.optimizers : undefined;
    const mixed = training && spec.mixedPrecision;
    if (mixed && gpu) log('train.precision = "mixed" has no effect on a GPU; training in float32.');
    else if (mixed && !kernels.multipliesBf16)
      log('train.precision = "mixed" needs AVX512-BF16, which these kernels lack here; training in float32.');
    const sumOverRanks = cluster.size > 1 ? (own: Float64Array) => reduce(cluster, "sum", own) : undefined;
    const pooling = poolingSpecOf(spec);
    this.network = (gpu ? gpuBackend(gpu) : cpuBackend(kernels)).compile(graph, {
      maxRows,
      maxSequenceRows,
      maxPositions,
      training: optimizers && { optimizer: optimizers.dense, seed, mixed, sumOverRanks, lookups: pooling.features },
    });
    this.embeddings = new Embeddings({ kernels, cluster, ...pooling, tables, optimizers, seed, log });
    const { network, embeddings } = this;
    if (network instanceof GpuExecutable && training) {
      const onDevice = new DeviceTables(network, embeddings, kernels, spec.deviceMb, log);
      const ranks = cluster.size > 1 ? new RankTables(network, onDevice) : undefined;
      this.device = { network, tables: onDevice, ranks };
    }
    this.cluster = cluster;
    this.kernels = kernels;
  }

  /** Reads the live tables for scoring, as an `EmbeddingSource` does. On several ranks, await each call before the next. */
  withEmbeddings<T>(batch: Batch, use: (embeddings: EmbeddingReader) => Promise<T>, onFound?: OnFound): Promise<T> {
    const { device, embeddings } = this;
    if (device?.ranks) return device.ranks.read(batch, onFound).then((pool) => use({ readOnDevice: pool }));
    if (device) return use({ readOnDevice: () => device.tables.read(batch, onFound) });
    return use({ read: (_, into) => embeddings.read(batch, into, onFound) });
  }

  /** A training step's look-up, as `Embeddings.fetch`. `names` are the network's pooled inputs. */
  lookUp(names: readonly string[], batch: Batch, step: number, next?: Batch): void {
    const { device, network, embeddings } = this;
    if (device) device.tables.admit(batch, step, next);
    else network.writeInputs(names, batch.rows, (inputs) => embeddings.fetch(batch, step, inputs, next));
  }

  /** Every rank has all of them. */
  get assets(): Assets {
    return this.#assets;
  }

  /** Adds assets, and closes those of the same names. The model closes these in its turn. */
  replaceAssets(assets: Assets): void {
    closeAssets(new Map([...this.#assets].filter(([name]) => assets.has(name))));
    for (const [name, asset] of assets) this.#assets.set(name, asset);
  }

  close(): Promise<void> {
    closeAssets(this.#assets);
    this.#assets.clear();
    this.network.close?.();
    return this.embeddings.close();
  }
}
