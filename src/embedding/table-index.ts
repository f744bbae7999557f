import { sum } from "../base/arrays.js";
import type { Kernels } from "../native/kernels.js";
import {
  Entry,
  Header,
  homeOf,
  type IdIndex,
  type ObserveArgs,
  PARTITIONS,
  Place,
  pageOf,
  probe,
  SEGMENTS,
} from "../native/table/id-index.js";
import { allocateGuarded } from "./guarded-pages.js";
import type { Shard } from "./shard.js";

const FIRST_CAPACITY = 256;
/** A table splits here, so that no later growth rehashes more than a 64th of it. */
const SPLIT_CAPACITY = 2 ** 18;
/** Small segments double. Larger ones stay between 70% and 87.5% full, which bounds the bytes an id. */
const DOUBLING_CAPACITY = 2 ** 15;
const GROWTH = 1.25;
const MAX_LOAD = 0.875;

/** The ids of several tables, each with its place, its count and perhaps when it was last seen. */
export class TableIndex implements IdIndex {
  readonly pages: IdIndex["pages"];
  readonly tables: Int32Array;
  readonly #views: Int32Array[] = [];

  constructor(
    private readonly kernels: Kernels,
    entryWords: readonly number[],
    hugePages: boolean,
    private readonly shard: Shard,
  ) {
    this.pages = kernels.createPages(hugePages);
    this.tables = Int32Array.from(entryWords.flatMap((words) => [0, words]));
    for (const table of entryWords.keys()) this.#allocate(table * SEGMENTS, FIRST_CAPACITY);
  }

  entryWords(table: number): number {
    return this.tables[2 * table + 1];
  }

  /** In the order of their partitions. They are valid until the table grows. */
  segments(table: number): Int32Array[] {
    return this.#views.slice(table * SEGMENTS, table * SEGMENTS + (this.tables[2 * table] ? SEGMENTS : 1));
  }

  size(table: number): number {
    return sum(this.segments(table).map((segment) => segment[Header.size]));
  }

  bytes(table: number): number {
    return sum(this.segments(table).map((segment) => segment.byteLength));
  }

  observe(args: Omit<ObserveArgs, "index" | "next" | "resumes">): void {
    const { starts, keys } = args;
    const next = starts.slice();
    for (let stalled = true, resumes = false; stalled; resumes = true) {
      this.kernels.observe({ index: this, next, resumes, ...args });
      stalled = false;
      for (let table = 0; table < starts.length - 1; table++) {
        if (next[table] === starts[table + 1]) continue;
        this.#grow(table, pageOf(this, table, keys[3 * next[table]], keys[3 * next[table] + 1]));
        stalled = true;
      }
    }
  }

  put(table: number, entries: Int32Array): void {
    for (let left = entries; ; this.#grow(table, pageOf(this, table, left[Entry.low], left[Entry.high]))) {
      left = left.subarray(this.kernels.putEntries({ index: this, table, entries: left }));
      if (left.length === 0) return;
    }
  }

  /**
   * Makes room for the shard's part of a table of `total` ids. Ids that come in an index's own order would otherwise
   * pile up at the start of a segment that is still small.
   */
  reserve(table: number, total: number): void {
    const ids = this.shard.partOf(total);
    const capacity = ids / (MAX_LOAD / Math.sqrt(GROWTH));
    if (capacity > SPLIT_CAPACITY && !this.tables[2 * table]) this.#rebuild(table, table * SEGMENTS, capacity, true);
    const segments = this.segments(table);
    for (const [number, segment] of segments.entries()) {
      const share = segments.length > 1 ? this.#shareOf(number) : 1;
      if (segment[Header.limit] < ids * share) this.#rebuild(table, table * SEGMENTS + number, capacity * share, false);
    }
  }

  /** Notes that an id, if it is there, was seen at `time`. The table must track recency. */
  touch(table: number, low: number, high: number, time: number): void {
    const segment = this.#views[pageOf(this, table, low, high)];
    const at = probe(segment, this.entryWords(table), low, high);
    if (segment[at + Entry.place] !== Place.absent)
      segment[at + Entry.lastTime] = Math.max(segment[at + Entry.lastTime] >>> 0, time);
  }

  /** Returns the place that the id had. */
  remove(table: number, low: number, high: number): number {
    const segment = this.#views[pageOf(this, table, low, high)];
    const words = this.entryWords(table);
    const span = segment.length - Header.words;
    let hole = probe(segment, words, low, high);
    const place = segment[hole + Entry.place];
    if (place === Place.absent) return place;
    // Later entries of the run move back where that keeps them reachable, so no tombstone is needed.
    for (let at = hole + words; ; at += words) {
      if (at === segment.length) at = Header.words;
      if (segment[at + Entry.place] === Place.absent) break;
      const home = homeOf(segment, words, segment[at], segment[at + Entry.high]);
      if ((at - home + span) % span < (at - hole + span) % span) continue;
      for (let word = 0; word < words; word++) segment[hole + word] = segment[at + word];
      hole = at;
    }
    for (let word = 0; word < words; word++) segment[hole + word] = 0;
    segment[Header.size]--;
    return place;
  }

  release(): void {
    for (const page of this.#views.keys()) this.pages.release(page);
  }

  /** The part of the shard's ids that falls into a segment of a split table. */
  #shareOf(segment: number): number {
    const { shard } = this;
    const span = PARTITIONS / SEGMENTS;
    return shard.overlap(segment * span, (segment + 1) * span) / (shard.end - shard.first);
  }

  #allocate(page: number, least: number): void {
    const capacity = Math.max(FIRST_CAPACITY, Math.ceil(least));
    const words = Header.words + capacity * this.entryWords(Math.floor(page / SEGMENTS));
    this.#views[page] = allocateGuarded(words, () => this.pages.allocate(page, words));
    this.#views[page][Header.limit] = Math.floor(capacity * MAX_LOAD);
  }

  #grow(table: number, page: number): void {
    const capacity = (this.#views[page].length - Header.words) / this.entryWords(table);
    const isWhole = !this.tables[2 * table];
    const factor = isWhole || capacity < DOUBLING_CAPACITY ? 2 : GROWTH;
    this.#rebuild(table, page, capacity * factor, isWhole && capacity * factor > SPLIT_CAPACITY);
  }

  #rebuild(table: number, page: number, capacity: number, split: boolean): void {
    const old = this.#views[page];
    // `put` may rebuild in turn, so each level parks its old segment on a page of its own.
    const parked = Math.max(this.#views.length, (this.tables.length / 2) * SEGMENTS);
    this.#views.length = parked + 1;
    this.pages.move(page, parked);
    if (split) this.tables[2 * table] = 1;
    for (let number = 0; number < (split ? SEGMENTS : 1); number++) {
      // Unequal sizes keep the segments from all growing in the same step.
      const stagger = GROWTH ** (((number * this.shard.cluster.size) % SEGMENTS) / SEGMENTS - 0.5);
      this.#allocate(page + number, split ? capacity * this.#shareOf(number) * stagger : capacity);
    }
    this.put(table, old.subarray(Header.words));
    this.pages.release(parked);
    this.#views.length = parked;
  }
}
