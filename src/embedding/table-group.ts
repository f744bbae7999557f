import { asFloats, grown } from "../base/arrays.js";
import { InputError, RunError } from "../base/errors.js";
import type { Log } from "../base/words.js";
import { ALONE } from "../cluster/alone.js";
import type { Communicator } from "../cluster/communicator.js";
import { foldName } from "../data/column-names.js";
import { deriveSeed } from "../native/hash.js";
import type { Kernels } from "../native/kernels.js";
import { Place, Tally } from "../native/table/id-index.js";
import { type RowShape, recordWords, widenBf16 } from "../native/table/rows.js";
import { ruleAt, slotNames, slotStarts, type UpdateStep } from "../optim/optimizer.js";
import type { OptimizerSettings } from "../optim/settings.js";
import { cachedRowBytes, MemoryBudget } from "./budget.js";
import { DiskTier } from "./disk-tier.js";
import type { DistinctIds } from "./distinct-ids.js";
import { KeyList } from "./key-list.js";
import { MemoryRows } from "./memory-rows.js";
import { type TableSettings, tracksRecency } from "./settings.js";
import { Shard } from "./shard.js";
import { hitRate, type TableCounters, type TableStatistics } from "./statistics.js";
import { TableIndex } from "./table-index.js";

const FIRST_DEVIATION = 0.01;

/** Columns of a row that one optimizer updates. */
export interface RowPart {
  from: number;
  to: number;
  optimizer: OptimizerSettings;
}

export interface Table extends TableSettings {
  rows: number;
  counters: TableCounters;
  /** Ids removed since the last save, as low and high words, where deltas need them. */
  removed?: { ids: Int32Array; count: number };
}

interface PlacedKeys {
  keys: Int32Array;
  places: Int32Array;
}

export interface GroupOptions {
  kernels: Kernels;
  tables: TableSettings[];
  width: number;
  /** None, if the rows are only read. */
  parts: RowPart[];
  seed: number;
  /** This group's part of its tables' `memory_mb`. */
  budgetShare: number;
  /** The ranks that share the tables. Default: this process alone. */
  cluster?: Communicator;
  log: Log;
}

export function rowShape({ tables, width, parts }: Pick<GroupOptions, "tables" | "width" | "parts">): RowShape {
  return { width, bf16: tables[0].bf16, slots: Math.max(0, ...parts.map((part) => slotNames(part.optimizer).length)) };
}

/** Tables whose rows have one shape and one home, so that each kernel call serves them all. */
export class TableGroup {
  readonly kernels: Kernels;
  readonly tables: Table[];
  /** The ids that are kept here: all of them, if the tables are replicated. */
  readonly shard: Shard;
  /** Whether these are replicas of rank 0's tables, which alone are counted and saved. */
  readonly isCopy: boolean;
  readonly index: TableIndex;
  readonly store: MemoryRows;
  readonly budget: MemoryBudget | undefined;
  readonly disk: DiskTier | undefined;
  readonly #seeds: Int32Array;
  readonly #thresholds: Int32Array;
  readonly #slotStarts: Float32Array;
  readonly #tallies: Int32Array;
  readonly #fresh = new KeyList();
  /** Why the tables can no longer be used. */
  #refusal: Error | undefined;

  constructor(private readonly options: GroupOptions) {
    const { kernels, tables, width, parts, seed, cluster = ALONE } = options;
    const [{ hugePages, disk, replicate }] = tables;
    const shape = rowShape(options);
    this.kernels = kernels;
    this.shard = new Shard(replicate ? ALONE : cluster);
    this.isCopy = replicate && cluster.rank > 0;
    this.tables = tables.map((table) => {
      const counters = { admitted: 0, evicted: 0, capped: 0, waiting_capped: 0, lookups: 0, hits: 0 };
      return { ...table, rows: 0, counters };
    });
    this.index = new TableIndex(
      kernels,
      tables.map((table) => (tracksRecency(table) ? 6 : 4)),
      hugePages,
      this.shard,
    );
    this.store = new MemoryRows(kernels, shape, hugePages);
    // Folded, so that a header in another case trains the same model.
    this.#seeds = Int32Array.from(tables, (table) => deriveSeed(seed, "table", foldName(table.name)));
    this.#thresholds = Int32Array.from(tables, (table) => table.accessThreshold);
    this.#tallies = new Int32Array(Tally.words * tables.length);
    this.#slotStarts = new Float32Array(shape.slots * width);
    for (const { from, to, optimizer } of parts) {
      for (const [slot, start] of slotStarts(optimizer).entries())
        this.#slotStarts.fill(start, slot * width + from, slot * width + to);
    }
    if (!disk) return;
    this.budget = new MemoryBudget(disk, options.budgetShare, shape, options.log);
    this.disk = new DiskTier(kernels, this.index, this.store, disk.folders, this.budget);
  }

  /** Counts a training step's ids, admits those that are due, and leaves all their rows in memory. */
  admit(distinct: DistinctIds, step: number): void {
    this.budget?.checkFirstBatch(distinct);
    this.change(() => this.#admit(distinct, step));
  }

  /** Runs a change that may fail halfway, on a full disk for one. The index and the rows then disagree for good. */
  change(action: () => void): void {
    this.checkUsable();
    try {
      action();
    } catch (cause) {
      const message = `the table cannot be used after an earlier failure: ${(cause as Error).message}`;
      this.#refusal = new RunError(message, { cause });
      throw cause;
    }
  }

  checkUsable(): void {
    if (this.#refusal) throw this.#refusal;
  }

  #admit(distinct: DistinctIds, step: number): void {
    const { keys, places, starts, occurrences, latest } = distinct;
    this.index.observe({ keys, places, starts, occurrences, latest, step, thresholds: this.#thresholds });
    const tallies = this.#tallies;
    const fresh = this.#fresh.pickAbsent(this.kernels, distinct, tallies);
    let waiting = 0;
    for (let table = 0, at = 0; table < this.tables.length; table++, at += Tally.words) {
      const { counters } = this.tables[table];
      counters.lookups += starts[table + 1] - starts[table];
      counters.hits += tallies[at + Tally.inMemory];
      counters.admitted += tallies[at + Tally.absent];
      waiting += tallies[at + Tally.waiting];
    }
    this.budget?.stretch(places.length - waiting, distinct);
    this.createRows(keys, places, fresh);
    this.kernels.setPlaces({ index: this.index, keys: fresh.keys, places: fresh.places });
  }

  /** Gives each key of `fresh` a new row, and brings the other keys' rows into memory. The index is the caller's to update. */
  createRows(keys: Int32Array, places: Int32Array, fresh: KeyList): void {
    this.disk?.makeResident(keys, places, fresh.length);
    const { keys: freshKeys, places: slots, origins } = fresh;
    for (let i = 0; i < slots.length; i++) {
      slots[i] = this.store.take();
      places[origins[i]] = slots[i];
      this.tables[freshKeys[3 * i + 2]].rows++;
      this.disk?.adopt(slots[i], freshKeys, i);
    }
    const start = { seeds: this.#seeds, deviation: FIRST_DEVIATION, slotStarts: this.#slotStarts };
    this.kernels.initRows({ store: this.store, keys: freshKeys, places: slots, ...start });
  }

  find({ keys, places }: PlacedKeys): void {
    this.checkUsable();
    this.kernels.findPlaces({ index: this.index, keys, places });
  }

  /** Copies out the weights at `places`, wherever they are. An id without a row reads as zeros. */
  gather({ keys, places }: PlacedKeys, values: Float32Array): void {
    const { width, bf16 } = this.store;
    this.kernels.gatherRows({ store: this.store, places, values });
    let floats: Float32Array | undefined;
    this.disk?.peek(keys, places, (i, records, at) => {
      floats ??= asFloats(records);
      for (let j = 0; j < width; j++) {
        values[i * width + j] = bf16 ? widenBf16(records[at + (j >> 1)] >>> (16 * (j & 1))) : floats[at + j];
      }
    });
  }

  /** Applies one summed gradient to each row that `admit` placed. */
  update({ keys, places }: DistinctIds, gradient: Float32Array, at: UpdateStep): void {
    this.checkUsable();
    for (const { from, to, optimizer } of this.options.parts) {
      const rule = ruleAt(optimizer, at);
      if (rule)
        this.kernels.updateRows({
          store: this.store,
          keys,
          places,
          seeds: this.#seeds,
          rule,
          gradient,
          from,
          to,
          step: at.step,
        });
    }
  }

  /** Forgets an id: its count, its row and its slots. Returns the place that it had. */
  remove(number: number, low: number, high: number): number {
    const table = this.tables[number];
    const place = this.index.remove(number, low, high);
    if (place === Place.absent) return place;
    if (table.removed) {
      const { removed } = table;
      removed.ids = grown(removed.ids, 2 * removed.count + 2);
      removed.ids[2 * removed.count] = low;
      removed.ids[2 * removed.count++ + 1] = high;
    }
    if (place === Place.waiting) return place;
    table.rows--;
    this.disk?.forget(number, place);
    if (place >= Place.firstSlot) this.store.free(place);
    return place;
  }

  statistics(number: number): TableStatistics {
    const { name, rows, counters } = this.tables[number];
    const cold = this.disk?.coldRows[number] ?? 0;
    const rowBytes = this.disk ? cachedRowBytes(this.store) : 4 * recordWords(this.store);
    return {
      name,
      width: this.store.width,
      rows,
      waiting: this.index.size(number) - rows,
      ...counters,
      hit_rate: hitRate(counters),
      memory_bytes: this.index.bytes(number) + (rows - cold) * rowBytes,
      disk_bytes: cold * (this.disk?.recordBytes ?? 0),
    };
  }

  close(): void {
    this.#refusal = new InputError("the table is closed; make a new one");
    this.index.release();
    this.store.release();
    this.disk?.close();
  }
}
