// A recommender's two towers, for scoring. They run training's graph, wherever the embeddings come from.
import type { Executable } from "../backend/backend.js";
import { InputError } from "../base/errors.js";
import { count, formatBytes } from "../base/words.js";
import { ALONE } from "../cluster/alone.js";
import type { Communicator } from "../cluster/communicator.js";
import { type Assets, MAX_MEMORY_ASSET_BYTES } from "../data/assets.js";
import { Interactions } from "../data/interactions/interactions.js";
import { type Batch, emptyBatch } from "../data/loader/batch.js";
import { EntityEncoder } from "../features/towers/entity-encoder.js";
import type { Tower } from "../features/towers/tower-schema.js";
import { type EmbeddingReader, writeDense, writePooled } from "../models/forward.js";
import type { Model } from "../models/model.js";
import { denseInputOf } from "../models/retrieval/towers.js";
import type { ModelDescription } from "../models/spec.js";
import type { Kernels } from "../native/kernels.js";
import { type RetrievalSpec, retrievalOf } from "../tasks/retrieval.js";
import { HistoryInput, type ItemLists, lastOfEach, partsOf } from "./history-input.js";
import { ItemShares } from "./item-shares.js";
import { TowerBatches } from "./tower-batches.js";

/** The most queries in one call, and the items that are computed at once. */
const TOWER_ROWS = 2048;
/** What the towers' network needs room for. Histories with more positions in all are read in several passes. */
export const TOWER_CAPACITY = { maxRows: TOWER_ROWS, maxPositions: 2 ** 15 };

/** A model's live tables, or an export's store. It calls `use` while the batch's embeddings are valid. */
export interface TowerEmbeddings {
  withEmbeddings<T>(batch: Batch, use: (embeddings: EmbeddingReader) => Promise<T>): Promise<T>;
}

/** The catalogue's vectors are one array, and one file of an export. */
export function requireVectorsFit(items: number, dim: number): void {
  if (4 * items * dim < MAX_MEMORY_ASSET_BYTES) return;
  throw new InputError(
    `the vectors of ${count(items, "item")} of width ${dim} would take ${formatBytes(MAX_MEMORY_ASSET_BYTES)} or more; lower model.embedding_dim to ${Math.floor((MAX_MEMORY_ASSET_BYTES - 1) / (4 * items))}, or leave out rare items`,
  );
}

/** On several ranks, all of them make each call. */
export class Towers {
  readonly interactions: Interactions;
  readonly dim: number;
  readonly historyLength: number;
  readonly cluster: Communicator;
  readonly kernels: Kernels;
  readonly #batches: TowerBatches;
  readonly #history: HistoryInput;

  constructor(
    readonly description: ModelDescription,
    private readonly network: Executable,
    private readonly source: TowerEmbeddings,
    readonly assets: Assets,
    { kernels, cluster = ALONE }: { kernels: Kernels; cluster?: Communicator },
  ) {
    ({ dim: this.dim, historyLength: this.historyLength } = retrievalOf(description) as RetrievalSpec);
    this.cluster = cluster;
    this.kernels = kernels;
    this.interactions = new Interactions(description.schema, assets, kernels);
    this.#batches = new TowerBatches(description.schema);
    this.#history = new HistoryInput(network, this.dim, kernels);
  }

  /** With a model's live tables, and the assets that it has now. */
  static of(model: Model): Towers {
    const { spec, network, assets, cluster, kernels } = model;
    return new Towers(spec, network, model, assets, { kernels, cluster });
  }

  /** `[items, dim]`, in shared memory. */
  async itemVectors(): Promise<Float32Array> {
    const { interactions, dim, cluster } = this;
    const { size } = interactions.items;
    requireVectorsFit(size, dim);
    const vectors = new Float32Array(new SharedArrayBuffer(4 * size * dim));
    const encoder = new EntityEncoder(this.description.schema, "item", interactions, this.assets, this.kernels);
    const batch = emptyBatch();
    for (let first = 0; first < size; first += TOWER_ROWS * cluster.size) {
      const rows = Math.min(TOWER_ROWS * cluster.size, size - first);
      const shares = new ItemShares(cluster, rows, dim);
      encoder.encode(
        new Int32Array(shares.rows).map((_, row) => first + shares.first + row),
        batch,
      );
      shares.gather(await this.#whole("item", batch), vectors.subarray(first * dim, (first + rows) * dim));
    }
    return vectors;
  }

  /** `[rows, dim]`, for a batch of the query tower's schema. Of each history, it reads the last `historyLength` items. */
  queryVectors(queries: Batch, histories: ItemLists, itemVectors: Float32Array): Promise<Float32Array> {
    if (this.historyLength === 0) return this.#whole("query", queries);
    const { network, dim } = this;
    const latest = lastOfEach(histories, queries.rows, this.historyLength);
    return this.#withFeatures("query", queries, async () => {
      const vectors = new Float32Array(queries.rows * dim);
      // All passes start before any is awaited, since another call would overwrite the features.
      const passes = Array.from(partsOf(latest, TOWER_CAPACITY.maxPositions), ({ first, end, lists }) => {
        this.#history.write(lists, itemVectors);
        return network.forward(end, ["query"], ([made]) => vectors.set(made.subarray(first * dim), first * dim));
      });
      await Promise.all(passes);
      return vectors;
    });
  }

  #whole(tower: Tower, batch: Batch): Promise<Float32Array> {
    return this.#withFeatures(tower, batch, () => this.network.forward(batch.rows, [tower], ([made]) => made.slice()));
  }

  #withFeatures(tower: Tower, batch: Batch, run: () => Promise<Float32Array>): Promise<Float32Array> {
    const { network } = this;
    const joined = emptyBatch();
    this.#batches.join({ [tower]: { batch } }, joined);
    return this.source.withEmbeddings(joined, (embeddings) => {
      writePooled(network, embeddings, joined);
      writeDense(network, [denseInputOf(tower)], batch);
      return run();
    });
  }
}
