import type { Matrix } from "../backend/cpu/network.js";
import { grown } from "../base/arrays.js";
import type { Communicator } from "../cluster/communicator.js";
import type { Batch } from "../data/loader/batch.js";
import type { TableUse } from "../features/schema.js";
import type { PoolArgs } from "../native/table/bags.js";
import type { UpdateStep } from "../optim/optimizer.js";
import { DistinctIds } from "./distinct-ids.js";
import { type Exchange, LocalExchange } from "./exchange.js";
import { lookupsOf } from "./lookups.js";
import { ReplicatedExchange } from "./replicated-exchange.js";
import { ShardedExchange } from "./sharded-exchange.js";
import type { TableGroup } from "./table-group.js";

/** The pooled rows, and the pooled wide weights; or the gradients of both. */
export type Pooled = [deep: Matrix, wide: Matrix];

/** One group's part in a step. */
export class Stage {
  readonly #lookups: Int32Array[];
  readonly #reading: Exchange;
  #current: Exchange;
  /** The coming batch, where its rows are being prefetched. */
  #ahead: Exchange;
  /** A row for each key that is held, and for each that is asked for: its weights, and later its gradient. */
  #held: Float32Array = new Float32Array(0);
  #asked: Float32Array = this.#held;

  constructor(
    readonly group: TableGroup,
    uses: readonly TableUse[],
    private readonly wide: number,
    cluster: Communicator,
  ) {
    this.#lookups = lookupsOf(
      uses,
      group.tables.map(({ name }) => name),
      wide,
    );
    const exchange = (trains: boolean): Exchange => {
      const asked = new DistinctIds(group.kernels, group.tables.length, this.#lookups[0]);
      if (group.shard.cluster.size > 1) return new ShardedExchange(asked, group);
      return trains && cluster.size > 1 ? new ReplicatedExchange(asked, group, cluster) : new LocalExchange(asked);
    };
    [this.#reading, this.#current, this.#ahead] = [false, true, true].map(exchange);
  }

  /** The ids of the step that this rank keeps. */
  get ids(): DistinctIds {
    return this.#current.held;
  }

  read(batch: Batch, into: Pooled): void {
    this.#reading.collect(batch, undefined);
    this.group.find(this.#reading.held);
    this.#pool(this.#reading, into);
  }

  collect(batch: Batch, times: Int32Array | undefined): void {
    this.#current.collect(batch, times);
  }

  /** In place of `collect`, for the batch that was prefetched. */
  advance(): void {
    [this.#current, this.#ahead] = [this.#ahead, this.#current];
  }

  fetch(step: number, into: Pooled): void {
    this.group.admit(this.ids, step);
    this.#pool(this.#current, into);
  }

  /** Starts to read the next batch's rows from disk. */
  prefetch(next: Batch, times: Int32Array | undefined): Promise<void> | undefined {
    const { held } = this.#ahead;
    this.#ahead.collect(next, times);
    this.group.find(held);
    return this.group.disk?.prefetch(held.keys, held.places);
  }

  /** Sums each row's gradients over the global batch. The function that it returns waits for the other ranks' terms. */
  sumGradients(gradients: Pooled): () => void {
    const { asked } = this.#current;
    for (const args of this.#poolArgs(asked, gradients)) this.group.kernels.unpool({ starts: asked.starts, ...args });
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

  #pool(exchange: Exchange, into: Pooled): void {
    const { group } = this;
    this.#held = grown(this.#held, exchange.held.places.length * group.store.width);
    group.gather(exchange.held, this.#held);
    this.#asked = exchange.deliver(this.#held);
    for (const args of this.#poolArgs(exchange.asked, into)) group.kernels.pool(args);
  }

  #poolArgs({ bags: { rows, offsets, inverse } }: DistinctIds, matrices: Pooled): PoolArgs[] {
    const { width } = this.group.store;
    const dim = width - this.wide;
    return this.#lookups.map((lookups, part) => ({
      rows,
      offsets,
      inverse,
      lookups,
      values: this.#asked,
      rowWidth: width,
      from: part * dim,
      to: part === 0 ? dim : width,
      pooled: matrices[part].values,
      stride: matrices[part].stride,
    }));
  }
}
