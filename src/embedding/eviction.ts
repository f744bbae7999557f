// Which ids a table forgets. It reads only the index, and a cap looks at all shards, so where rows are kept never
// changes the choice.
import { count, type Log, quote } from "../base/words.js";
import { reduce } from "../cluster/values.js";
import { hashId } from "../native/hash.js";
import { CHANGED, Entry, Header, Place } from "../native/table/id-index.js";
import type { TableGroup } from "./table-group.js";

/** A table over its cap drops this share below it, so that it is not scanned at every step. */
const CAP_SLACK = 1 / 16;
const BUCKETS = 2048;

type EntryTest = (segment: Int32Array, at: number) => boolean;

/** Returns how many rows went. */
function removeWhere(group: TableGroup, table: number, isDoomed: EntryTest): number {
  const words = group.index.entryWords(table);
  const before = group.tables[table].rows;
  for (const segment of group.index.segments(table)) {
    for (let at = Header.words; at < segment.length; at += words) {
      // A removal may move a later entry here.
      while (segment[at + Entry.place] !== Place.absent && isDoomed(segment, at))
        group.remove(table, segment[at], segment[at + Entry.high]);
    }
  }
  return before - group.tables[table].rows;
}

/** An entry's value, compared digit by digit: its count, its last step, and two words that identify it. */
function digitOf(segment: Int32Array, at: number, digit: number): number {
  if (digit === 0) return segment[at + Entry.count] & ~CHANGED;
  if (digit === 1) return segment[at + Entry.lastStep];
  if (digit === 3) return segment[at + Entry.high] >>> 0;
  // Seeded by the step, or the same ids would lose every tie and never build up a count.
  return hashId(segment[at], segment[at + Entry.high], segment[at + Entry.lastStep]);
}

/** The greatest value among the `wanted` least, as its leading digits. Histograms find it in fixed memory. */
function cutOff({ index, shard }: TableGroup, table: number, waiting: boolean, wanted: number): number[] {
  const [segments, words] = [index.segments(table), index.entryWords(table)];
  const found: number[] = [];
  let left = wanted;
  for (const [digit, limit] of [2 ** 31, 2 ** 31, 2 ** 32, 2 ** 32].entries()) {
    let low = 0;
    for (let span = limit; span > 1; ) {
      const width = Math.ceil(span / BUCKETS);
      const own = new Int32Array(BUCKETS);
      for (const segment of segments) {
        for (let at = Header.words; at < segment.length; at += words) {
          const place = segment[at + Entry.place];
          if (place === Place.absent || (place === Place.waiting) !== waiting) continue;
          let equal = 0;
          while (equal < digit && digitOf(segment, at, equal) === found[equal]) equal++;
          const offset = equal === digit ? digitOf(segment, at, digit) - low : -1;
          if (offset >= 0 && offset < span) own[Math.floor(offset / width)]++;
        }
      }
      const histogram = reduce(shard.cluster, "sum", own);
      let bucket = 0;
      while (histogram[bucket] < left) left -= histogram[bucket++];
      span = Math.min(width, span - bucket * width);
      low += bucket * width;
      if (histogram[bucket] === left) return [...found, low + span - 1];
    }
    found.push(low);
  }
  return found;
}

/** Returns how many of the rows, or of the waiting ids, went from all shards, which have `size` together. */
function cap(group: TableGroup, table: number, waiting: boolean, size: number, most: number): number {
  if (size <= most) return 0;
  const excess = size - most + Math.floor(most * CAP_SLACK);
  const greatest = cutOff(group, table, waiting, excess);
  removeWhere(group, table, (segment, at) => {
    if ((segment[at + Entry.place] === Place.waiting) !== waiting) return false;
    let digit = 0;
    while (digit < greatest.length - 1 && digitOf(segment, at, digit) === greatest[digit]) digit++;
    return digitOf(segment, at, digit) <= greatest[digit];
  });
  return excess;
}

function evictByAge(group: TableGroup, number: number, step: number, clock: number, log: Log): void {
  const { name, counters, evictionSeconds, evictionSteps, rows: ownRows } = group.tables[number];
  const ownEvicted = removeWhere(
    group,
    number,
    (segment, at) =>
      clock - (segment[at + Entry.lastTime] >>> 0) >= evictionSeconds ||
      step - segment[at + Entry.lastStep] >= evictionSteps,
  );
  counters.evicted += ownEvicted;
  const [rows, evicted] = reduce(group.shard.cluster, "sum", [ownRows, ownEvicted]);
  if (rows < 20 || evicted <= 0.95 * rows || !Number.isFinite(evictionSeconds)) return;
  const now = new Date(1000 * clock).toISOString();
  log(
    `Warning: eviction removed ${evicted} of the ${rows} rows of table ${quote(name)}, with the clock at ${now}; check the timestamps and their order, or raise embedding.eviction_threshold.`,
  );
}

function enforceCaps(group: TableGroup, log: Log): void {
  const { cluster } = group.shard;
  const ownSizes = group.tables.flatMap(({ rows }, number) => [rows, group.index.size(number) - rows]);
  const sizes = reduce(cluster, "sum", ownSizes);
  for (const [number, { name, counters, maxRows, maxWaiting }] of group.tables.entries()) {
    const rows = cap(group, number, false, sizes[2 * number], maxRows);
    const counts = cap(group, number, true, sizes[2 * number + 1], maxWaiting);
    if (cluster.rank > 0) continue;
    if (counters.capped === 0 && rows > 0)
      log(`Table ${quote(name)} has reached max_rows, ${count(maxRows, "row")}; it now drops its least valuable ones.`);
    if (counters.waiting_capped === 0 && counts > 0)
      log(`Table ${quote(name)} has reached max_waiting, ${count(maxWaiting, "id")}; it now drops its lowest counts.`);
    counters.capped += rows;
    counters.waiting_capped += counts;
  }
}

/** Runs after the step numbered `step`, from 0. `clock` is in seconds. */
export function evict(group: TableGroup, step: number, clock: number, log: Log): void {
  for (const [number, { evictEverySteps, evictionSeconds, evictionSteps }] of group.tables.entries()) {
    if ((step + 1) % evictEverySteps === 0 && Number.isFinite(Math.min(evictionSeconds, evictionSteps)))
      evictByAge(group, number, step, clock, log);
  }
  if (group.tables.some(({ maxRows, maxWaiting }) => Number.isFinite(Math.min(maxRows, maxWaiting))))
    enforceCaps(group, log);
}
