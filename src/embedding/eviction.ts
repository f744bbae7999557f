// Which ids a table forgets. It reads only the index, so where rows are kept never changes the choice.
import { count, type Log, quote } from "../base/words.js";
import { hashId } from "../kernels/hash.js";
import { CHANGED, Entry, Header, Place } from "../kernels/id-index.js";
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
function cutOff(segments: Int32Array[], words: number, waiting: boolean, wanted: number): number[] {
  const found: number[] = [];
  let left = wanted;
  for (const [digit, limit] of [2 ** 31, 2 ** 31, 2 ** 32, 2 ** 32].entries()) {
    let low = 0;
    for (let span = limit; span > 1; ) {
      const width = Math.ceil(span / BUCKETS);
      const histogram = new Int32Array(BUCKETS);
      for (const segment of segments) {
        for (let at = Header.words; at < segment.length; at += words) {
          const place = segment[at + Entry.place];
          if (place === Place.absent || (place === Place.waiting) !== waiting) continue;
          let equal = 0;
          while (equal < digit && digitOf(segment, at, equal) === found[equal]) equal++;
          const offset = equal === digit ? digitOf(segment, at, digit) - low : -1;
          if (offset >= 0 && offset < span) histogram[Math.floor(offset / width)]++;
        }
      }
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

/** Returns how many of the rows, or of the waiting ids, went. */
function cap(group: TableGroup, table: number, waiting: boolean, size: number, most: number): number {
  if (size <= most) return 0;
  const excess = size - most + Math.floor(most * CAP_SLACK);
  const greatest = cutOff(group.index.segments(table), group.index.entryWords(table), waiting, excess);
  removeWhere(group, table, (segment, at) => {
    if ((segment[at + Entry.place] === Place.waiting) !== waiting) return false;
    let digit = 0;
    while (digit < greatest.length - 1 && digitOf(segment, at, digit) === greatest[digit]) digit++;
    return digitOf(segment, at, digit) <= greatest[digit];
  });
  return excess;
}

/** Runs after the step numbered `step`, from 0. `clock` is in seconds. */
export function evict(group: TableGroup, step: number, clock: number, log: Log): void {
  for (const [number, table] of group.tables.entries()) {
    if (group.index.entryWords(number) <= Entry.lastStep) continue;
    const { name, counters, evictionSeconds, evictionSteps, rows } = table;
    if ((step + 1) % table.evictEverySteps === 0 && Number.isFinite(Math.min(evictionSeconds, evictionSteps))) {
      const evicted = removeWhere(
        group,
        number,
        (segment, at) =>
          clock - (segment[at + Entry.lastTime] >>> 0) >= evictionSeconds ||
          step - segment[at + Entry.lastStep] >= evictionSteps,
      );
      counters.evicted += evicted;
      if (rows >= 20 && evicted > 0.95 * rows && Number.isFinite(evictionSeconds)) {
        const now = new Date(1000 * clock).toISOString();
        log(
          `Warning: eviction removed ${evicted} of the ${rows} rows of table ${quote(name)}, with the clock at ${now}; check the timestamps and their order, or raise embedding.eviction_threshold.`,
        );
      }
    }
    const wasCapped = counters.capped > 0;
    const wereCountsCapped = counters.waiting_capped > 0;
    counters.capped += cap(group, number, false, table.rows, table.maxRows);
    counters.waiting_capped += cap(group, number, true, group.index.size(number) - table.rows, table.maxWaiting);
    if (!wasCapped && counters.capped > 0)
      log(
        `Table ${quote(name)} has reached max_rows, ${count(table.maxRows, "row")}; it now drops its least valuable ones.`,
      );
    if (!wereCountsCapped && counters.waiting_capped > 0)
      log(
        `Table ${quote(name)} has reached max_waiting, ${count(table.maxWaiting, "id")}; it now drops its lowest counts.`,
      );
  }
}
