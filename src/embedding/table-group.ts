import { asFloats, grown } from "../base/arrays.js";
import { InputError, RunError } from "../base/errors.js";
import type { Log } from "../base/words.js";
import { ALONE } from "../cluster/alone.js";
import type { Communicator } from "../cluster/communicator.js";
import { foldName } from "../data/column-names.js";
import { deriveSeed } from "../native/hash.js";
import type { Kernels } from "../native/kernels.js";
import { KEY_WORDS } from "../native/table/bags.js";
import { IndexEntry, Key, Place, PlaceCounts, SEGMENTS, SHORT_ENTRY_WORDS, Slice } from "../native/table/constants.js";
import { type EmbeddingShape, recordWords, widenBf16 } from "../native/table/embeddings.js";
import type { Victims } from "../native/table/eviction.js";
import { ruleAt, slotNames, slotStarts, type UpdateStep } from "../optim/optimizer.js";
import type { OptimizerSettings } from "../optim/settings.js";
import type { EmbeddingCache } from "./cache.js";
import { cachedEmbeddingBytes, MemoryBudget } from "./disk/budget.js";
import { DiskTier } from "./disk/disk-tier.js";
import type { DistinctIds } from "./distinct-ids.js";
import { KeyList } from "./memory/key-list.js";
import { MemoryStore } from "./memory/memory-store.js";
import { TableIndex } from "./memory/table-index.js";
import { type TableSettings, tracksRecency } from "./settings.js";
import { Shard } from "./shard.js";
import { hitRate, type TableCounters, type TableStatistics } from "./statistics.js";

const INITIAL_DEVIATION = 0.01;

/** The columns of an embedding that one optimizer updates. */
export interface OptimizedColumns {
  from: number;
  to: number;
  optimizer: OptimizerSettings;
}

export interface TableState extends TableSettings {
  /** How many embeddings it has. */
  size: number;
  counters: TableCounters;
  /** Ids removed since the last save, as low and high words. Only a run that saves deltas keeps them. */
  removed?: { ids: Int32Array; count: number };
}

interface PlacedKeys {
  keys: Int32Array;
  places: Int32Array;
}

/** A save that reads a group while training goes on. It is told of ids before they change, to keep what it still needs. */
export interface OpenSnapshot {
  keep(keys: Int32Array): void;
  /** Returns whether it takes over the id's slot in memory, to free it later. */
  keepRemoved(table: number, entries: Int32Array, at: number): boolean;
}

export interface GroupOptions {
  kernels: Kernels;
  tables: TableSettings[];
  width: number;
  /** None, if the embeddings are only read. */
  parts: OptimizedColumns[];
  seed: number;
  /** This group's part of its tables' `memory_mb`. */
  budgetShare: number;
  /** The ranks that share the tables. Default: this process alone. */
  cluster?: Communicator;
  log: Log;
}

export function embeddingShape({
  tables,
  width,
  parts,
}: Pick<GroupOptions, "tables" | "width" | "parts">): EmbeddingShape {
  return { width, bf16: tables[0].bf16, slots: Math.max(0, ...parts.map((part) => slotNames(part.optimizer).length)) };
}

/** Tables whose embeddings have the same shape and placement, so that one kernel call serves them all. */
export class TableGroup {
  readonly kernels: Kernels;
  readonly tables: TableState[];
  /** The ids that are kept here: all of them, if the tables are replicated. */
  readonly shard: Shard;
  /** Whether these are replicas of rank 0's tables, of which only rank 0's are counted and saved. */
  readonly isCopy: boolean;
  readonly index: TableIndex;
  readonly store: MemoryStore;
  readonly budget: MemoryBudget | undefined;
  readonly disk: DiskTier | undefined;
  /** What a new embedding starts from: each table's seed, its weights' deviation, and its slots, `[slots, width]`. */
  readonly start: { seeds: Int32Array; deviation: number; slotStarts: Float32Array };
  readonly parts: readonly OptimizedColumns[];
  /** Set before the first step, where training runs on a device. */
  cache: EmbeddingCache | undefined;
  snapshot: OpenSnapshot | undefined;
  readonly #thresholds: Int32Array;
  readonly #placeCounts: Int32Array;
  #entryStarts = new Int32Array(0);
  readonly #fresh = new KeyList();
  /** Why the tables can no longer be used. */
  #unusable: Error | undefined;

  constructor(options: GroupOptions) {
    const { kernels, tables, width, parts, seed, cluster = ALONE } = options;
    const [{ hugePages, disk, replicate }] = tables;
    const shape = embeddingShape(options);
    this.kernels = kernels;
    this.shard = new Shard(replicate ? ALONE : cluster);
    this.isCopy = replicate && cluster.rank > 0;
    this.tables = tables.map((table) => {
      const counters = { admitted: 0, evicted: 0, capped: 0, waiting_capped: 0, lookups: 0, hits: 0 };
      return { ...table, size: 0, counters };
    });
    this.index = new TableIndex(
      kernels,
      tables.map((table) => (tracksRecency(table) ? IndexEntry.length : SHORT_ENTRY_WORDS)),
      hugePages,
      this.shard,
    );
    this.store = new MemoryStore(kernels, shape, hugePages);
    // The name's case is ignored, so that a header in another case trains the same model.
    const seeds = Int32Array.from(tables, (table) => deriveSeed(seed, "table", foldName(table.name)));
    this.#thresholds = Int32Array.from(tables, (table) => table.accessThreshold);
    this.#placeCounts = new Int32Array(PlaceCounts.length * SEGMENTS * tables.length);
    const deviation = tables[0].startsAtZero ? 0 : INITIAL_DEVIATION;
    this.start = { seeds, deviation, slotStarts: new Float32Array(shape.slots * width) };
    this.parts = parts;
    for (const { from, to, optimizer } of parts) {
      for (const [slot, start] of slotStarts(optimizer).entries())
        this.start.slotStarts.fill(start, slot * width + from, slot * width + to);
    }
    if (!disk) return;
    this.budget = new MemoryBudget(disk, options.budgetShare, shape, options.log);
    this.disk = new DiskTier(kernels, this.index, this.store, disk.folders, this.budget, (slot) =>
      this.cache?.holds(slot),
    );
  }

  /** Counts a training step's ids, admits those that have reached their threshold, and loads all into memory. */
  admit(distinct: DistinctIds, step: number): void {
    this.budget?.checkFirstBatch(distinct);
    this.change(() => this.#admit(distinct, step));
  }

  /**
   * Runs a change that may fail halfway, as on a full disk. That leaves the index and the store inconsistent for good.
   */
  change(action: () => void): void {
    this.checkUsable();
    try {
      action();
    } catch (cause) {
      const message = `the table cannot be used after an earlier failure: ${(cause as Error).message}`;
      this.#unusable = new RunError(message, { cause });
      throw cause;
    }
  }

  checkUsable(): void {
    if (this.#unusable) throw this.#unusable;
  }

  #admit(distinct: DistinctIds, step: number): void {
    const { keys, places, slices, occurrences, latest } = distinct;
    const { kernels, index, store, disk } = this;
    this.snapshot?.keep(keys);
    this.#entryStarts = grown(this.#entryStarts, places.length);
    const sliced = { keys, places, slices, placeCounts: this.#placeCounts, entryStarts: this.#entryStarts };
    index.observe({ occurrences, latest, step, thresholds: this.#thresholds, ...sliced });
    const { absent, waiting } = this.#addToCounters(slices);
    this.budget?.growFor(places.length - waiting, distinct);
    disk?.makeResident(keys, places, absent);
    const { keys: freshKeys, places: slots, origins } = this.#fresh.resize(absent);
    const { freed, firstUnused } = store.takeMany(absent, !this.cache);
    kernels.placeNewKeys({ index, freed, firstUnused, fresh: { keys: freshKeys, places: slots, origins }, ...sliced });
    for (let i = 0; disk && i < absent; i++) disk.adopt(slots[i], freshKeys, i);
    if (this.cache) this.cache.create(freshKeys, origins);
    else kernels.initEmbeddings({ store, keys: freshKeys, places: slots, ...this.start });
  }

  /** Takes in what the index has observed. Returns how many keys are to get an embedding, and how many have to wait. */
  #addToCounters(slices: Int32Array): { absent: number; waiting: number } {
    const placeCounts = this.#placeCounts;
    const totals = { absent: 0, waiting: 0 };
    for (let slice = 0, at = 0; slice < slices.length; slice += Slice.length, at += PlaceCounts.length) {
      const table = this.tables[slices[slice + Slice.table]];
      const absent = placeCounts[at + PlaceCounts.absent];
      table.size += absent;
      table.counters.admitted += absent;
      table.counters.lookups += slices[slice + Slice.end] - slices[slice + Slice.begin];
      table.counters.hits += placeCounts[at + PlaceCounts.inMemory];
      totals.absent += absent;
      totals.waiting += placeCounts[at + PlaceCounts.waiting];
    }
    return totals;
  }

  /** Gives each key of `fresh` a new embedding, and loads the other keys' into memory. The caller updates the index. */
  createEmbeddings(keys: Int32Array, places: Int32Array, fresh: KeyList): void {
    this.disk?.makeResident(keys, places, fresh.length);
    const { keys: freshKeys, places: slots, origins } = fresh;
    for (let i = 0; i < slots.length; i++) {
      slots[i] = this.store.take();
      places[origins[i]] = slots[i];
      this.tables[freshKeys[KEY_WORDS * i + Key.table]].size++;
      this.disk?.adopt(slots[i], freshKeys, i);
    }
    this.kernels.initEmbeddings({ store: this.store, keys: freshKeys, places: slots, ...this.start });
  }

  find({ keys, places }: PlacedKeys): void {
    this.checkUsable();
    this.kernels.findPlaces({ index: this.index, keys, places });
  }

  /** Copies out the weights at `places`, wherever they are. An id without an embedding reads as zeros. */
  gather({ keys, places }: PlacedKeys, values: Float32Array): void {
    const { width, bf16 } = this.store;
    this.kernels.gatherEmbeddings({ store: this.store, places, values });
    let floats: Float32Array | undefined;
    this.disk?.peek(keys, places, (i, records, at) => {
      floats ??= asFloats(records);
      for (let j = 0; j < width; j++) {
        values[i * width + j] = bf16 ? widenBf16(records[at + (j >> 1)] >>> (16 * (j & 1))) : floats[at + j];
      }
    });
  }

  /** Applies one summed gradient to each embedding that `admit` placed. */
  update({ keys, places }: DistinctIds, gradient: Float32Array, at: UpdateStep): void {
    this.checkUsable();
    for (const { from, to, optimizer } of this.parts) {
      const rule = ruleAt(optimizer, at);
      if (rule)
        this.kernels.updateEmbeddings({
          store: this.store,
          keys,
          places,
          seeds: this.start.seeds,
          rule,
          gradient,
          from,
          to,
          step: at.step,
        });
    }
  }

  /** Forgets an id: its count, its embedding and its optimizer state. Returns the place that it had. */
  remove(number: number, low: number, high: number): number {
    const entry = this.index.entryOf(number, low, high);
    const place = entry[IndexEntry.place];
    if (place === Place.absent) return place;
    this.#forget(number, entry, 0);
    this.index.remove(number, low, high);
    return place;
  }

  /** As `remove`, for all that an eviction takes from a table. */
  removeAll(number: number, victims: Victims): void {
    this.index.removeAll(number, victims, (entries, at) => this.#forget(number, entries, at));
  }

  /** Frees all that an id has outside the index. */
  #forget(number: number, entries: Int32Array, at: number): void {
    const table = this.tables[number];
    const place = entries[at + IndexEntry.place];
    const isSlotKept = this.snapshot?.keepRemoved(number, entries, at);
    if (table.removed) {
      const { removed } = table;
      removed.ids = grown(removed.ids, 2 * removed.count + 2);
      removed.ids[2 * removed.count] = entries[at + IndexEntry.low];
      removed.ids[2 * removed.count++ + 1] = entries[at + IndexEntry.high];
    }
    if (place === Place.waiting) return;
    table.size--;
    this.disk?.forget(number, place);
    if (place >= Place.firstSlot) {
      this.cache?.forget(place);
      if (!isSlotKept) this.store.free(place);
    }
  }

  statistics(number: number): TableStatistics {
    const { name, size, counters } = this.tables[number];
    const onDisk = this.disk?.countsOnDisk[number] ?? 0;
    const embeddingBytes = this.disk ? cachedEmbeddingBytes(this.store) : 4 * recordWords(this.store);
    return {
      name,
      width: this.store.width,
      rows: size,
      waiting: this.index.size(number) - size,
      ...counters,
      hit_rate: hitRate(counters),
      memory_bytes: this.index.bytes(number) + (size - onDisk) * embeddingBytes,
      disk_bytes: onDisk * (this.disk?.recordBytes ?? 0),
    };
  }

  close(): void {
    this.#unusable = new InputError("the table is closed; make a new one");
    this.cache?.release();
    this.index.release();
    this.store.release();
    this.disk?.close();
  }
}
