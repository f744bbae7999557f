import { isDeepStrictEqual } from "node:util";
import { grown, sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import type { Log } from "../base/words.js";
import type { Communicator } from "../cluster/communicator.js";
import { gatherWords, onAnyRank, reduce } from "../cluster/values.js";
import type { Batch } from "../data/loader/batch.js";
import type { TableUse } from "../features/schema.js";
import type { Kernels } from "../native/kernels.js";
import type { UpdateStep } from "../optim/optimizer.js";
import type { Optimizers } from "../optim/settings.js";
import { cachedRowBytes } from "./budget.js";
import { DataClock, wallClock } from "./clock.js";
import { evict } from "./eviction.js";
import { type TableSettings, tracksRecency } from "./settings.js";
import { type Pooled, Stage } from "./stage.js";
import { type TableStatistics, totalStatistics } from "./statistics.js";
import { type RowPart, rowShape, TableGroup } from "./table-group.js";

export interface EmbeddingsOptions {
  kernels: Kernels;
  cluster: Communicator;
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

/**
 * All of a model's tables: from a batch's ids to pooled rows, and from their gradients to updates. On several ranks,
 * all of them make each call, each with its part of the global batch.
 */
export class Embeddings {
  readonly clock: DataClock;
  /** By name, in the order of the features. */
  readonly tables = new Map<string, TableHandle>();
  readonly usesDisk: boolean;
  readonly #stages: Stage[] = [];
  readonly #usesDataTime: boolean;
  readonly #usesWallTime: boolean;
  readonly #mayEvict: boolean;
  #wallTime = 0;
  #totals: TableStatistics[] | undefined;
  /** The coming batch, if its rows are being read from disk. */
  #prefetched: Batch | undefined;
  readonly #prefetching: (Promise<void> | undefined)[] = [];

  constructor(private readonly options: EmbeddingsOptions) {
    const { uses, tables, wide, optimizers, cluster, log } = options;
    const horizon = Math.min(...tables.filter((table) => !table.wallClock).map((table) => table.evictionSeconds));
    this.clock = new DataClock(horizon, log);
    this.#usesDataTime = Number.isFinite(horizon);
    this.#usesWallTime = tables.some((table) => table.wallClock);
    this.usesDisk = tables.some((table) => table.disk);
    this.#mayEvict = tables.some(tracksRecency);
    this.#readWallClock();

    const alike = new Map<string, { dim: number; tables: TableSettings[] }>();
    for (const table of tables) {
      const { dim } = uses.find((use) => use.table === table.name) as TableUse;
      const isReplicated = table.replicate && cluster.size > 1;
      const key = JSON.stringify([dim, table.bf16, table.hugePages, table.wallClock, table.disk, isReplicated]);
      alike.set(key, { dim, tables: [...(alike.get(key)?.tables ?? []), table] });
    }
    const plans = [...alike.values()].map(({ dim, tables }) => {
      const plan = { tables, width: dim + wide, parts: rowParts(dim, wide, optimizers) };
      const features = uses.filter((use) => tables.some((table) => table.name === use.table)).length;
      return { ...plan, budgetKey: tables[0].disk?.budgetKey, need: features * cachedRowBytes(rowShape(plan)) };
    });
    try {
      for (const plan of plans) {
        const budgetShare =
          plan.need / sum(plans.filter((other) => other.budgetKey === plan.budgetKey).map((other) => other.need));
        this.#stages.push(new Stage(new TableGroup({ ...options, ...plan, budgetShare }), uses, wide, cluster));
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

  /** Pools rows without counting or inserting anything. */
  read(batch: Batch, into: Pooled): void {
    for (const stage of this.#stages) stage.read(batch, into);
  }

  /** Pools a training step's rows, and starts to fetch those of `next` from disk. Await `settled` before any later use. */
  fetch(batch: Batch, step: number, into: Pooled, next?: Batch): void {
    const { cluster } = this.options;
    this.#readWallClock();
    const isClamped = this.#usesDataTime && this.#advanceClock(batch);
    // Ids are exchanged as they are collected, so the ranks must agree on which batch that is.
    const { usesDisk } = this;
    const isPrefetched = usesDisk && !onAnyRank(cluster, isClamped || this.#prefetched !== batch);
    this.#prefetched = usesDisk && !onAnyRank(cluster, !next) ? next : undefined;
    for (const stage of this.#stages) {
      if (isPrefetched && stage.group.disk) stage.advance();
      else stage.collect(batch, this.#timesFor(stage.group, batch));
    }
    // The neediest group refuses first, so that the size that it names does for those that share its budget.
    const need = ({ group, ids }: Stage): number => group.budget?.enoughMb(ids) ?? 0;
    const budgeted = usesDisk ? this.#stages.toSorted((a, b) => need(b) - need(a)) : [];
    for (const { group, ids } of budgeted) group.budget?.checkFirstBatch(ids);

    for (const stage of this.#stages) {
      const { group } = stage;
      if (group.tables[0].wallClock) stage.ids.latest?.fill(this.#wallTime);
      stage.fetch(step, into);
      if (!group.disk || !this.#prefetched) continue;
      const prefetching = stage.prefetch(this.#prefetched, this.#timesFor(group, this.#prefetched));
      prefetching?.catch(() => {}); // `settled` reports it.
      this.#prefetching.push(prefetching);
    }
  }

  /** Sums each row's gradients over the global batch. */
  sumGradients(gradients: Pooled): void {
    for (const wait of this.#stages.map((stage) => stage.sumGradients(gradients))) wait();
  }

  /** This rank's term of the summed gradients' squared norm. */
  squaredNorm(): number {
    return sum(this.#stages.map((stage) => (stage.group.isCopy ? 0 : stage.squaredNorm())));
  }

  /** Updates each row once, by its summed gradient. */
  update(at: UpdateStep): void {
    for (const stage of this.#stages) stage.update(at);
  }

  evict(step: number): void {
    if (!this.#mayEvict) return;
    for (const { group } of this.#stages) evict(group, step, this.timeOf(group), this.options.log);
  }

  /** The time that a group's ids age by. */
  timeOf(group: TableGroup): number {
    return group.tables[0].wallClock ? this.#wallTime : this.clock.now;
  }

  async settled(): Promise<void> {
    if (this.#prefetching.length === 0) return;
    const results = await Promise.allSettled(this.#prefetching.splice(0));
    for (const result of results) if (result.status === "rejected") throw result.reason;
  }

  /** Sums the ranks' statistics, so that each can then ask for them at any time. */
  tally(): void {
    const { cluster } = this.options;
    if (cluster.size > 1) this.#totals = totalStatistics(cluster, [...this.tables.values()]);
  }

  /** On several ranks, their totals at the last `tally`. */
  statistics(): TableStatistics[] {
    return this.#totals ?? [...this.tables.values()].map(({ group, number }) => group.statistics(number));
  }

  async close(): Promise<void> {
    await this.settled().catch(() => {});
    this.#closeGroups();
  }

  /** Last first, so that the group that made a folder finds it empty. */
  #closeGroups(): void {
    for (const { group } of this.#stages.toReversed()) group.close();
  }

  #readWallClock(): void {
    if (this.#usesWallTime) [this.#wallTime] = reduce(this.options.cluster, "max", [wallClock()]);
  }

  /** Returns whether any of the batch's times was set back. Strays are told by the whole global batch. */
  #advanceClock({ times, rows }: Batch): boolean {
    if (times.length < rows)
      throw new InputError(
        'embedding.eviction_threshold needs times; set data.timestamp, or embedding.eviction_clock = "wall"',
      );
    const own = times.subarray(0, rows);
    const { all, start } = gatherWords(this.options.cluster, own);
    this.clock.advance(all);
    const clamped = all.subarray(start, start + rows);
    if (isDeepStrictEqual(own, clamped)) return false;
    own.set(clamped);
    return true;
  }

  #timesFor(group: TableGroup, { times, rows }: Batch): Int32Array | undefined {
    return this.#usesDataTime || group.tables[0].wallClock ? grown(times, rows) : undefined;
  }
}
