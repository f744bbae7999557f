import { grown } from "../base/arrays.js";
import type { Communicator } from "../cluster/communicator.js";
import type { UpdateStep } from "../optim/optimizer.js";
import type { DistinctIds, IdBatch, OnFound } from "./distinct-ids.js";
import { type Exchange, LocalExchange, type ReadingExchange } from "./exchange/exchange.js";
import { ReplicatedExchange } from "./exchange/replicated.js";
import { ShardedExchange } from "./exchange/sharded.js";
import { type PooledMatrix, Pooling, type PoolingSpec } from "./pooling.js";
import type { TableGroup } from "./table-group.js";

/** One table group's part of a step: collects the ids, gathers and pools the embeddings, and updates them. */
export class GroupStep {
  readonly #pooling: Pooling;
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
    this.#pooling = new Pooling(group.kernels, spec, names);
    const isSharded = group.shard.cluster.size > 1;
    const reading = (asked = this.#pooling.newIds()): ReadingExchange =>
      isSharded ? new ShardedExchange(asked, group) : new LocalExchange(asked);
    const training = (): Exchange =>
      !isSharded && cluster.size > 1 ? new ReplicatedExchange(this.#pooling.newIds(), group, cluster) : reading();
    this.#reading = reading();
    this.#current = training();
    this.#next = training();
  }

  /** The ids of the step that this rank holds. */
  get ids(): DistinctIds {
    return this.#current.held;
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
    this.#pool(this.#reading, inputs);
  }

  collect(batch: IdBatch, times: Int32Array | undefined): void {
    this.#current.collect(batch, times);
  }

  /** In place of `collect`, for the batch that was prefetched. */
  usePrefetched(): void {
    [this.#current, this.#next] = [this.#next, this.#current];
  }

  fetch(step: number, inputs: readonly PooledMatrix[]): void {
    this.group.admit(this.ids, step);
    this.#pool(this.#current, inputs);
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
    this.#pooling.unpool(this.#current.asked, this.#asked, gradients);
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

  #pool(exchange: Exchange, inputs: readonly PooledMatrix[]): void {
    this.#held = grown(this.#held, exchange.held.places.length * this.#pooling.width);
    this.group.gather(exchange.held, this.#held);
    this.#asked = exchange.deliver(this.#held);
    this.#pooling.pool(exchange.asked, this.#asked, inputs);
  }
}
