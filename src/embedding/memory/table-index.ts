import { grown } from "../../base/arrays.js";
import {
  IndexEntry,
  IndexedTable,
  MAX_COUNT,
  MAX_UNSLICED_IDS,
  PARTITIONS,
  Place,
  SEGMENT_HEADER_WORDS,
  SEGMENTS,
  SegmentHeader,
  SegmentRemoval,
  Slice,
} from "../../native/table/constants.js";
import type { Victims } from "../../native/table/eviction.js";
import {
  entryWordsOf,
  type IdIndex,
  isSplit,
  type ObserveArgs,
  probe,
  removeAt,
  segmentPageOf,
} from "../../native/table/id-index.js";
import type { TableKernels } from "../../native/table/kernels.js";
import type { Shard } from "../shard.js";
import { allocateChecked } from "./allocate.js";

const MIN_CAPACITY = 256;
/** A table splits here, so that no later growth rehashes more than a 64th of it. */
const SPLIT_CAPACITY = 2 ** 18;
/**
 * Small segments double. Larger ones grow by less, to stay between 70% and 87.5% full and so bound the bytes per id.
 */
const DOUBLING_CAPACITY = 2 ** 15;
const GROWTH = 1.25;
const MAX_LOAD = 0.875;
/** These bound the memory that growing and evicting take meanwhile. */
const ENTRIES_MOVED_AT_ONCE = 2 ** 20;
const ENTRIES_REMOVED_AT_ONCE = 2 ** 17;

/** A segment, and the entries that it is to have room for. */
type Sized = [page: number, capacity: number];

/** Scratch memory that all tables' evictions share. */
let removed = new Int32Array(0);

/** The ids of several tables, each with its place, its count and perhaps when it was last seen. */
export class TableIndex implements IdIndex {
  readonly pages: IdIndex["pages"];
  readonly tables: Int32Array;
  /** The one of the two `MARKS` that ids get as they change. */
  mark = MAX_COUNT + 1;
  readonly #views: Int32Array[] = [];
  /** The first of the pages after the tables' own, where old segments wait while they are copied. */
  #sparePage: number;

  constructor(
    private readonly kernels: TableKernels,
    entryWords: readonly number[],
    hugePages: boolean,
    private readonly shard: Shard,
  ) {
    this.pages = kernels.createPages(hugePages);
    this.#sparePage = entryWords.length * SEGMENTS;
    this.tables = new Int32Array(IndexedTable.length * entryWords.length);
    for (const [table, words] of entryWords.entries()) {
      this.tables[IndexedTable.length * table + IndexedTable.entryWords] = words;
    }
    this.#allocate(entryWords.map((_, table) => [table * SEGMENTS, MIN_CAPACITY]));
  }

  entryWords(table: number): number {
    return entryWordsOf(this, table);
  }

  /** In the order of their partitions. They are valid until the table grows. */
  segments(table: number): Int32Array[] {
    return this.#views.slice(table * SEGMENTS, table * SEGMENTS + (isSplit(this, table) ? SEGMENTS : 1));
  }

  size(table: number): number {
    return this.segments(table).reduce((total, segment) => total + segment[SegmentHeader.size], 0);
  }

  bytes(table: number): number {
    return this.segments(table).reduce((total, segment) => total + 4 * segment.length, 0);
  }

  /** Runs the kernel of that name, growing the segments that it finds full. */
  observe(args: Omit<ObserveArgs, "index" | "mark" | "resumes">): void {
    const { slices } = args;
    // Threads can share a table only once it is split.
    for (let at = 0, first = 0; at < slices.length; at += Slice.length) {
      const table = slices[at + Slice.table];
      if (at === 0 || table !== slices[at - Slice.length + Slice.table]) first = slices[at + Slice.begin];
      if (slices[at + Slice.end] - first > MAX_UNSLICED_IDS && !isSplit(this, table))
        this.#split(table, 2 * this.#capacityOf(table * SEGMENTS));
    }
    const refusals = (resumes: boolean): number =>
      this.kernels.observe({ index: this, mark: this.mark, resumes, ...args });
    for (let resumes = false; refusals(resumes) > 0; resumes = true) this.#growFullSegments();
  }

  /** Adds or replaces entries, growing the segments that are full. */
  put(table: number, entries: Int32Array): void {
    while (this.kernels.putEntries({ index: this, table, entries }) > 0) this.#growFullSegments();
  }

  /**
   * Makes room for the shard's part of a table of `total` ids. Ids that arrive in hash order, as a checkpoint's do,
   * would otherwise all collide at the start of a segment that is still small.
   */
  reserve(table: number, total: number): void {
    const ids = this.shard.partOf(total);
    const capacity = ids / (MAX_LOAD / Math.sqrt(GROWTH));
    if (capacity > SPLIT_CAPACITY && !isSplit(this, table)) this.#split(table, capacity);
    const segments = this.segments(table);
    const larger: Sized[] = [];
    for (const [number, segment] of segments.entries()) {
      const [share, room] = isSplit(this, table)
        ? [this.#shareOf(number), this.#segmentCapacity(number, capacity)]
        : [1, capacity];
      const needed = Math.ceil(ids * share);
      // Rounding can leave the smallest segment's room one id short of what is needed.
      if (segment[SegmentHeader.limit] < needed)
        larger.push([table * SEGMENTS + number, Math.max(room, needed / MAX_LOAD)]);
    }
    this.#enlarge(larger);
  }

  /** The id's entry, or the empty one where it would go. It is valid until the table changes. */
  entryOf(table: number, low: number, high: number): Int32Array {
    const [segment, words] = [this.#views[segmentPageOf(this, table, low, high)], this.entryWords(table)];
    const at = probe(segment, words, low, high);
    return segment.subarray(at, at + words);
  }

  /** Notes that an id, if it is there, was seen at `time`. The table must track recency. */
  touch(table: number, low: number, high: number, time: number): void {
    const segment = this.#views[segmentPageOf(this, table, low, high)];
    const at = probe(segment, this.entryWords(table), low, high);
    if (segment[at + IndexEntry.place] !== Place.absent)
      segment[at + IndexEntry.lastTime] = Math.max(segment[at + IndexEntry.lastTime] >>> 0, time);
  }

  /** The id must be there. */
  remove(table: number, low: number, high: number): void {
    const [segment, words] = [this.#views[segmentPageOf(this, table, low, high)], this.entryWords(table)];
    removeAt(segment, words, probe(segment, words, low, high));
  }

  /** Removes a table's victims, and shows `onRemoved` the entry of each. */
  removeAll(table: number, victims: Victims, onRemoved: (entries: Int32Array, at: number) => void): void {
    const segments = this.segments(table).length;
    const room = Math.ceil(Math.min(this.size(table) + 1, ENTRIES_REMOVED_AT_ONCE) / segments);
    removed = grown(removed, segments * room * IndexEntry.length);
    const progress = new Int32Array(SegmentRemoval.length * segments);
    while (this.kernels.removeEntries({ index: this, table, victims, progress, removed, room }) > 0) {
      for (let segment = 0; segment < segments; segment++) {
        const count = progress[SegmentRemoval.length * segment + SegmentRemoval.count];
        for (let i = 0; i < count; i++) onRemoved(removed, (segment * room + i) * IndexEntry.length);
      }
    }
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

  /** A segment's part of a split table's capacity. Unequal sizes keep the segments from all growing in the same step. */
  #segmentCapacity(segment: number, capacity: number): number {
    const smallest = Math.max(MIN_CAPACITY, (capacity * this.#shareOf(segment)) / Math.sqrt(GROWTH));
    return smallest * GROWTH ** (((segment * this.shard.cluster.size) % SEGMENTS) / SEGMENTS);
  }

  #allocate(segments: readonly Sized[]): void {
    const { pages } = this;
    for (const [page, capacity] of segments) {
      const entries = Math.max(MIN_CAPACITY, Math.ceil(capacity));
      const words = SEGMENT_HEADER_WORDS + entries * this.entryWords(Math.floor(page / SEGMENTS));
      this.#views[page] = allocateChecked(words, () => pages.allocate(page, words));
    }
    this.kernels.populate({ pages, numbers: Int32Array.from(segments, ([page]) => page) });
    for (const [page] of segments)
      this.#views[page][SegmentHeader.limit] = Math.floor(this.#capacityOf(page) * MAX_LOAD);
  }

  #capacityOf(page: number): number {
    return (this.#views[page].length - SEGMENT_HEADER_WORDS) / this.entryWords(Math.floor(page / SEGMENTS));
  }

  /** Makes room in each segment for the entries that it has refused. */
  #growFullSegments(): void {
    const larger: Sized[] = [];
    for (let table = 0; table < this.tables.length / IndexedTable.length; table++) {
      const isWhole = !isSplit(this, table);
      for (let page = table * SEGMENTS; page < table * SEGMENTS + (isWhole ? 1 : SEGMENTS); page++) {
        const header = this.#views[page];
        if (header[SegmentHeader.refused] === 0) continue;
        const needed = header[SegmentHeader.size] + header[SegmentHeader.refused];
        header[SegmentHeader.refused] = 0;
        let capacity = this.#capacityOf(page);
        while (capacity * MAX_LOAD < needed) capacity *= isWhole || capacity < DOUBLING_CAPACITY ? 2 : GROWTH;
        if (isWhole && capacity > SPLIT_CAPACITY) this.#split(table, capacity);
        else larger.push([page, capacity]);
      }
    }
    this.#enlarge(larger);
  }

  /** Empties the list. */
  #enlarge(segments: Sized[]): void {
    const { pages } = this;
    while (segments.length > 0) {
      let count = 0;
      for (let entries = 0; count < segments.length && entries < ENTRIES_MOVED_AT_ONCE; )
        entries += segments[count++][1];
      const some = segments.splice(0, count);
      const moves = some.map(([page], at) => [
        this.#sparePage + at,
        page,
        this.entryWords(Math.floor(page / SEGMENTS)),
      ]);
      for (const [spare, page] of moves) pages.move(page, spare);
      this.#allocate(some);
      this.kernels.rehash({ pages, moves: Int32Array.from(moves.flat()) });
      for (const [spare] of moves) pages.release(spare);
    }
  }

  #split(table: number, capacity: number): void {
    const { pages } = this;
    const first = table * SEGMENTS;
    const old = this.#views[first];
    // `put` may enlarge segments in turn, so the old one keeps its spare page until then.
    const oldPage = this.#sparePage++;
    pages.move(first, oldPage);
    this.tables[IndexedTable.length * table + IndexedTable.isSplit] = 1;
    this.#allocate(
      Array.from({ length: SEGMENTS }, (_, number): Sized => [first + number, this.#segmentCapacity(number, capacity)]),
    );
    this.put(table, old.subarray(SEGMENT_HEADER_WORDS));
    pages.release(oldPage);
    this.#sparePage--;
  }
}
