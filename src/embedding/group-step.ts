import { grown } from "../base/arrays.js";
import type { Communicator } from "../cluster/communicator.js";
import type { UpdateStep } from "../optim/optimizer.js";
import type { DistinctIds, IdBatch, OnFound } from "./distinct-ids.js";
import { type Exchange, LocalExchange, type ReadingExchange } from "./exchange/exchange.js";
import { ReplicatedExchange } from "./exchange/replicated.js";
import { ShardedExchange } from "./exchange/sharded.js";
import { type PooledMatrix, Pooling, type PoolingSpec } from "./pooling.js";
import type { TableGroup } from "./table-group.js";

/**
 * One table group's part of a step: collects the ids, gathers and pools the embeddings, and updates them. Of a group
 * that has a cache on a device, it only collects and admits the ids, and `DeviceTables` does the rest.
 */
export class GroupStep {
  readonly holdsCounts: boolean;
  readonly pooling: Pooling;
  /** For scoring. */
  readonly #reading: ReadingExchange;
  /** For this training step, and for the next one while its embeddings are prefetched. */
  #current: Exchange;
  #next: Exchange;
  /**
   * `[keys, width]`, for the keys that this rank holds and for those that its batch asks for. They hold the weights,
   * and later the gradients. In a single process they are one array.
   */
  #held: Float32Array = new Float32Array(0);
  #asked: Float32Array = this.#held;

  constructor(
    readonly group: TableGroup,
    spec: PoolingSpec,
    cluster: Communicator,
  ) {
    const names = group.tables.map(({ name }) => name);
    this.holdsCounts = group.tables[0].holdsCounts ?? false;
    this.pooling = new Pooling(group.kernels, spec, names, group.store.width);
    const isSharded = group.shard.cluster.size > 1;
    const reading = (asked = this.pooling.newIds()): ReadingExchange =>
      isSharded ? new ShardedExchange(asked, group) : new LocalExchange(asked);
    const training = (): Exchange =>
      !isSharded && cluster.size > 1 ? new ReplicatedExchange(this.pooling.newIds(), group, cluster) : reading();
    this.#reading = reading();
    this.#current = training();
    this.#next = training();
  }

  /** The ids of the step that this rank holds. */
  get ids(): DistinctIds {
    return this.#current.held;
  }

  /** Moves the training step's embeddings and gradients between the ranks. */
  get exchange(): Exchange {
    return this.#current;
  }

  /** The exchange of the last `find` or `read`. */
  get reading(): Exchange {
    return this.#reading;
  }

  find(batch: IdBatch, onFound?: OnFound): void {
    this.#reading.collect(batch, undefined);
    this.group.find(this.#reading.held);
    if (!onFound) return;
    this.#reading.deliverPlaces();
    onFound(this.#reading.asked);
  }

  read(batch: IdBatch, inputs: readonly PooledMatrix[], onFound?: OnFound): void {
    this.find(batch, onFound);
    if (this.group.cache) return;
    this.#gather(this.#reading);
    this.pooling.pool(this.#reading.asked, this.#asked, inputs);
  }

  collect(batch: IdBatch, times: Int32Array | undefined): void {
    this.#current.collect(batch, times);
  }

  /** In place of `collect`, for the batch that was prefetched. */
  usePrefetched(): void {
    [this.#current, this.#next] = [this.#next, this.#current];
  }

  fetch(step: number, inputs: readonly PooledMatrix[], folds: Int32Array): void {
    this.group.admit(this.ids, step);
    if (this.group.cache) return;
    this.#gather(this.#current);
    if (this.holdsCounts) this.pooling.poolOtherFolds(this.#current.asked, this.#asked, inputs, folds);
    else this.pooling.pool(this.#current.asked, this.#asked, inputs);
  }

  /** Starts to read the next batch's embeddings from disk. */
  prefetch(next: IdBatch, times: Int32Array | undefined): Promise<void> | undefined {
    const { held } = this.#next;
    this.#next.collect(next, times);
    this.group.find(held);
    return this.group.disk?.prefetch(held.keys, held.places);
  }

  /**
   * Starts to sum each embedding's gradients over the global batch. The function that it returns waits for the sums.
   */
  sumGradients(gradients: readonly PooledMatrix[]): () => void {
    this.pooling.unpool(this.#current.asked, this.#asked, gradients);
    return this.#current.sum(this.#asked, this.#held);
  }

  /** Of the summed gradients. */
  squaredNorm(): number {
    const { kernels, store } = this.group;
    return kernels.sumSquares({ values: this.#held.subarray(0, this.ids.places.length * store.width) });
  }

  update(at: UpdateStep): void {
    this.group.update(this.ids, this.#held, at);
  }

  /** Adds the global batch to its ids' counts. */
  count(rowCounts: Float32Array, folds: Int32Array, step: number): void {
    this.pooling.sumByFold(this.#current.asked, this.#asked, rowCounts, folds);
    this.#current.sum(this.#asked, this.#held)();
    const [{ kernels, store }, { keys, places }] = [this.group, this.ids];
    kernels.addCounts({ store, keys, places, sums: this.#held, step });
  }

  #gather(exchange: Exchange): void {
    this.#held = grown(this.#held, exchange.held.places.length * this.pooling.width);
    this.group.gather(exchange.held, this.#held);
    this.#asked = exchange.deliver(this.#held);
  }
}
