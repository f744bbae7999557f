import { isDeepStrictEqual } from "node:util";
import { grown, sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import type { Log } from "../base/words.js";
import type { Optimizers } from "../config/resolve.js";
import type { Batch } from "../data/batch.js";
import type { TableUse } from "../data/schema.js";
import type { Matrix } from "../graph/network.js";
import type { PoolArgs } from "../kernels/bags.js";
import type { Kernels } from "../kernels/kernels.js";
import type { UpdateStep } from "../optim/optimizer.js";
import { cachedRowBytes } from "./budget.js";
import { DataClock, wallClock } from "./clock.js";
import { DistinctIds } from "./distinct-ids.js";
import { evict } from "./eviction.js";
import type { TableSettings } from "./settings.js";
import type { TableStatistics } from "./statistics.js";
import { type RowPart, rowShape, TableGroup } from "./table-group.js";

export interface EmbeddingsOptions {
  kernels: Kernels;
  /** The batch's id features, in order. */
  uses: TableUse[];
  tables: TableSettings[];
  /** The wide weights that each row ends in. */
  wide: number;
  /** None, if the rows are only read. */
  optimizers?: Optimizers;
  seed: number;
  log: Log;
}

/** The pooled rows, and the pooled wide weights; or the gradients of both. */
export type Pooled = [deep: Matrix, wide: Matrix];

/** A group with what a step needs to use it. */
interface Stage {
  group: TableGroup;
  dim: number;
  /** For each part of `Pooled` that the model has. */
  lookups: Int32Array[];
  current: DistinctIds;
  /** The coming batch, where its rows were prefetched. */
  ahead: DistinctIds;
  aheadOf?: Batch;
  prefetching?: Promise<void>;
  /** A row for each key: its weights, and later its gradient. */
  values: Float32Array;
}

export interface TableHandle {
  group: TableGroup;
  number: number;
}

function rowParts(dim: number, wide: number, optimizers: Optimizers | undefined): RowPart[] {
  if (!optimizers) return [];
  const { sparse } = optimizers;
  if (!wide || isDeepStrictEqual(sparse, optimizers.wide)) return [{ from: 0, to: dim + wide, optimizer: sparse }];
  return [
    { from: 0, to: dim, optimizer: sparse },
    { from: dim, to: dim + wide, optimizer: optimizers.wide },
  ];
}

/** All of a model's tables: from a batch's ids to pooled rows, and from their gradients to updates. */
export class Embeddings {
  readonly clock: DataClock;
  /** By name, in the order of the features. */
  readonly tables = new Map<string, TableHandle>();
  readonly #stages: Stage[] = [];
  readonly #usesDataTime: boolean;
  #wallTime = 0;

  constructor(private readonly options: EmbeddingsOptions) {
    const { uses, tables, wide, optimizers, log } = options;
    const horizon = Math.min(...tables.filter((table) => !table.wallClock).map((table) => table.evictionSeconds));
    this.clock = new DataClock(horizon, log);
    this.#usesDataTime = Number.isFinite(horizon);

    const alike = new Map<string, { dim: number; tables: TableSettings[] }>();
    for (const table of tables) {
      const { dim } = uses.find((use) => use.table === table.name) as TableUse;
      const key = JSON.stringify([dim, table.bf16, table.hugePages, table.wallClock, table.disk]);
      alike.set(key, { dim, tables: [...(alike.get(key)?.tables ?? []), table] });
    }
    const plans = [...alike.values()].map(({ dim, tables }) => {
      const plan = { dim, tables, width: dim + wide, parts: rowParts(dim, wide, optimizers) };
      const features = uses.filter((use) => tables.some((table) => table.name === use.table)).length;
      return { ...plan, budgetKey: tables[0].disk?.budgetKey, need: features * cachedRowBytes(rowShape(plan)) };
    });
    try {
      for (const plan of plans) {
        const budgetShare =
          plan.need / sum(plans.filter((other) => other.budgetKey === plan.budgetKey).map((other) => other.need));
        this.#addStage(new TableGroup({ ...options, ...plan, budgetShare }), plan.dim);
      }
    } catch (error) {
      this.#closeGroups();
      throw error;
    }
    for (const { name } of tables) {
      const { group } = this.#stages.find((stage) => stage.group.tables.some((table) => table.name === name)) as Stage;
      this.tables.set(name, { group, number: group.tables.findIndex((table) => table.name === name) });
    }
  }

  #addStage(group: TableGroup, dim: number): void {
    const { kernels, uses, wide } = this.options;
    let end = 0;
    const columns = uses.map((use) => {
      end += use.dim;
      return end - use.dim;
    });
    const lookups = (wide ? [columns, uses.map((_, feature) => feature * wide)] : [columns]).map((column) =>
      Int32Array.from(
        group.tables.flatMap((table, number) =>
          uses.flatMap((use, feature) =>
            use.table === table.name ? [number, feature, Number(use.pooling === "mean"), column[feature]] : [],
          ),
        ),
      ),
    );
    const [current, ahead] = [0, 1].map(() => new DistinctIds(kernels, group.tables.length, lookups[0]));
    this.#stages.push({ group, dim, lookups, current, ahead, values: new Float32Array(0) });
  }

  /** Pools rows without counting or inserting anything. */
  read(batch: Batch, into: Pooled): void {
    for (const stage of this.#stages) {
      stage.group.find(stage.current.collect(batch, undefined));
      this.#pool(stage, into);
    }
  }

  /** Pools a training step's rows, and starts to fetch those of `next` from disk. Await `settled` before any later use. */
  fetch(batch: Batch, step: number, into: Pooled, next?: Batch): void {
    this.#wallTime = wallClock();
    const times = this.#usesDataTime ? batch.times.subarray(0, batch.rows) : undefined;
    if (times && times.length < batch.rows)
      throw new InputError(
        'embedding.eviction_threshold needs times; set data.timestamp, or embedding.eviction_clock = "wall"',
      );
    const unclamped = times?.slice();
    if (times) this.clock.advance(times);
    const isAsPrefetched = isDeepStrictEqual(times, unclamped);
    for (const stage of this.#stages) {
      if (stage.aheadOf === batch && isAsPrefetched) [stage.current, stage.ahead] = [stage.ahead, stage.current];
      else stage.current.collect(batch, this.#timesFor(stage.group, batch));
      stage.aheadOf = undefined;
    }
    // The neediest group refuses first, so that the size that it names does for those that share its budget.
    const need = ({ group, current }: Stage): number => group.budget?.enoughMb(current) ?? 0;
    for (const { group, current } of this.#stages.toSorted((a, b) => need(b) - need(a)))
      group.budget?.checkFirstBatch(current);

    for (const stage of this.#stages) {
      const { group } = stage;
      if (group.tables[0].wallClock) stage.current.latest?.fill(this.#wallTime);
      group.admit(stage.current, step);
      this.#pool(stage, into);
      if (!group.disk || !next) continue;
      group.find(stage.ahead.collect(next, this.#timesFor(group, next)));
      stage.aheadOf = next;
      stage.prefetching = group.disk.prefetch(stage.ahead.keys, stage.ahead.places);
      stage.prefetching.catch(() => {}); // `settled` reports it.
    }
  }

  /** Sums each row's gradients over the batch. */
  sumGradients(gradients: Pooled): void {
    for (const stage of this.#stages) {
      for (const args of this.#poolArgs(stage, gradients))
        this.options.kernels.unpool({ ...args, starts: stage.current.starts });
    }
  }

  /** Of the summed gradients. */
  squaredNorm(): number {
    const used = ({ group, current, values }: Stage): Float32Array =>
      values.subarray(0, current.places.length * group.store.width);
    return sum(this.#stages.map((stage) => this.options.kernels.sumSquares({ values: used(stage) })));
  }

  /** Updates each row once, by its summed gradient. */
  update(at: UpdateStep): void {
    for (const { group, current, values } of this.#stages) group.update(current, values, at);
  }

  evict(step: number): void {
    for (const { group } of this.#stages) evict(group, step, this.timeOf(group), this.options.log);
  }

  /** The time that a group's ids age by. */
  timeOf(group: TableGroup): number {
    return group.tables[0].wallClock ? this.#wallTime || wallClock() : this.clock.now;
  }

  async settled(): Promise<void> {
    const results = await Promise.allSettled(this.#stages.map((stage) => stage.prefetching));
    for (const stage of this.#stages) stage.prefetching = undefined;
    for (const result of results) if (result.status === "rejected") throw result.reason;
  }

  statistics(): TableStatistics[] {
    return [...this.tables.values()].map(({ group, number }) => group.statistics(number));
  }

  async close(): Promise<void> {
    await this.settled().catch(() => {});
    this.#closeGroups();
  }

  /** Last first, so that the group that made a folder finds it empty. */
  #closeGroups(): void {
    for (const { group } of this.#stages.toReversed()) group.close();
  }

  #timesFor(group: TableGroup, { times, rows }: Batch): Int32Array | undefined {
    return this.#usesDataTime || group.tables[0].wallClock ? grown(times, rows) : undefined;
  }

  #pool(stage: Stage, into: Pooled): void {
    stage.values = grown(stage.values, stage.current.places.length * stage.group.store.width);
    stage.group.gather(stage.current, stage.values);
    for (const args of this.#poolArgs(stage, into)) this.options.kernels.pool(args);
  }

  #poolArgs({ group, dim, lookups, current, values }: Stage, matrices: Pooled): PoolArgs[] {
    return lookups.map((lookup, part) => ({
      ...current.bags,
      lookups: lookup,
      values,
      rowWidth: group.store.width,
      from: part * dim,
      to: part === 0 ? dim : group.store.width,
      pooled: matrices[part].values,
      stride: matrices[part].stride,
    }));
  }
}
