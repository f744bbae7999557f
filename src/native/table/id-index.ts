// Probing of the id index: open addressing with linear probing, in segments that grow one at a time.
//
// Table t has one segment, in page 64 t, or once it is split, 64 from that page on. A segment is a
// header and then entries.

import { GOLDEN, hashId, mix32 } from "../hash.js";
import type { ArrayPages, Pages } from "../pages.js";
import { KEY_WORDS } from "./bags.js";

export const SEGMENTS = 64;
export const PARTITIONS = 1024;
/** A segment takes no new entry once its size is at its limit. */
export const Header = { size: 0, limit: 1, words: 4 } as const;
/** An entry has the first four words, or all six. `lastTime` is unsigned. */
export const Entry = { low: 0, high: 1, place: 2, count: 3, lastStep: 4, lastTime: 5 } as const;
/** An id's place: one of these, its slot in memory from `firstSlot` up, or the complement of its address on disk. */
export const Place = { absent: 0, waiting: 1, firstSlot: 2 } as const;
/** The bit of a count that is set when the id is seen. The count saturates below it. */
export const CHANGED = 1 << 31;

export interface IdIndex {
  pages: Pages;
  /** Two words a table: 1 if it is split, and the words in an entry. */
  tables: Int32Array;
}

/** The unit that checkpoints are ordered by. A split table's segment holds 16 partitions in a row. */
export function partitionOf(low: number, high: number): number {
  return mix32(hashId(low, high, GOLDEN) ^ high ^ GOLDEN) >>> 22;
}

export function pageOf(index: IdIndex, table: number, low: number, high: number): number {
  return table * SEGMENTS + (index.tables[2 * table] ? partitionOf(low, high) >>> 4 : 0);
}

/** The word at which the search for an id starts. It takes 25 bits of the hash, so doubles hold the product. */
export function homeOf(segment: Int32Array, entryWords: number, low: number, high: number): number {
  const capacity = (segment.length - Header.words) / entryWords;
  return Header.words + Math.floor(((hashId(low, high, GOLDEN) >>> 7) * capacity) / 2 ** 25) * entryWords;
}

/** The word at which the id's entry starts, or the empty entry where it would go. */
export function probe(segment: Int32Array, entryWords: number, low: number, high: number): number {
  let at = homeOf(segment, entryWords, low, high);
  while (segment[at + Entry.place] !== Place.absent && (segment[at] !== low || segment[at + Entry.high] !== high)) {
    at += entryWords;
    if (at === segment.length) at = Header.words;
  }
  return at;
}

function locate(index: IdIndex, table: number, low: number, high: number): [Int32Array, number] {
  const segment = (index.pages as ArrayPages).words[pageOf(index, table, low, high)];
  return [segment, probe(segment, index.tables[2 * table + 1], low, high)];
}

function claim(index: IdIndex, table: number, low: number, high: number): [Int32Array, number] | undefined {
  const [segment, at] = locate(index, table, low, high);
  if (segment[at + Entry.place] === Place.absent) {
    if (segment[Header.size] >= segment[Header.limit]) return undefined;
    segment[Header.size]++;
    segment.set([low, high, Place.waiting], at);
  }
  return [segment, at];
}

export interface PlacesArgs {
  index: IdIndex;
  keys: Int32Array;
  /** One for each key. */
  places: Int32Array;
}

export interface ObserveArgs extends PlacesArgs {
  starts: Int32Array;
  /** Each table's next key. It stops short of the table's last where a segment has to grow first. */
  next: Int32Array;
  /** Whether this call goes on from one that stopped short, with the same `places`. */
  resumes: boolean;
  occurrences: Int32Array;
  latest?: Int32Array;
  step: number;
  /** The count at which each table's ids are due a row. */
  thresholds: Int32Array;
}

/** Stands in `places` for a new id that has no entry yet. */
const PENDING = 1 << 31;

function countKey(args: ObserveArgs, table: number, i: number, [segment, at]: [Int32Array, number]): void {
  const count = Math.min((segment[at + Entry.count] & ~CHANGED) + args.occurrences[i], ~CHANGED);
  segment[at + Entry.count] = count | CHANGED;
  if (args.index.tables[2 * table + 1] > Entry.lastStep) {
    segment[at + Entry.lastStep] = args.step;
    if (args.latest) segment[at + Entry.lastTime] = Math.max(segment[at + Entry.lastTime] >>> 0, args.latest[i] >>> 0);
  }
  const place = segment[at + Entry.place];
  args.places[i] = place === Place.waiting && count >= args.thresholds[table] ? Place.absent : place;
}

/**
 * Counts a training step's keys, the known ones first, and gives their places. An id that is due a row and has
 * none gets `absent`.
 */
export function observe(args: ObserveArgs): void {
  const { index, keys, places, starts, next } = args;
  for (let table = 0; table < starts.length - 1; table++) {
    for (let i = next[table]; !args.resumes && i < starts[table + 1]; i++) {
      const [segment, at] = locate(index, table, keys[KEY_WORDS * i], keys[KEY_WORDS * i + 1]);
      if (segment[at + Entry.place] === Place.absent) places[i] = PENDING;
      else countKey(args, table, i, [segment, at]);
    }
    for (; next[table] < starts[table + 1]; next[table]++) {
      const i = next[table];
      if (places[i] !== PENDING) continue;
      const found = claim(index, table, keys[KEY_WORDS * i], keys[KEY_WORDS * i + 1]);
      if (!found) break;
      countKey(args, table, i, found);
    }
  }
}

/** What `pickAbsent` counts for each table. */
export const Tally = { absent: 0, waiting: 1, inMemory: 2, words: 3 } as const;

export interface PickAbsentArgs {
  keys: Int32Array;
  places: Int32Array;
  starts: Int32Array;
  /** Receive the keys whose place is `absent`, and their positions. Each has room for all. */
  picked: Int32Array;
  origins: Int32Array;
  tallies: Int32Array;
}

/** Returns how many it picked. */
export function pickAbsent({ keys, places, starts, picked, origins, tallies }: PickAbsentArgs): number {
  let count = 0;
  tallies.fill(0);
  for (let table = 0; table < starts.length - 1; table++) {
    for (let i = starts[table]; i < starts[table + 1]; i++) {
      if (places[i] >= 0) tallies[Tally.words * table + Math.min(places[i], Tally.inMemory)]++;
      if (places[i] !== Place.absent) continue;
      picked.set(keys.subarray(KEY_WORDS * i, KEY_WORDS * (i + 1)), KEY_WORDS * count);
      origins[count++] = i;
    }
  }
  return count;
}

export function findPlaces({ index, keys, places }: PlacesArgs): void {
  for (let i = 0, key = 0; i < places.length; i++, key += KEY_WORDS) {
    const [segment, at] = locate(index, keys[key + 2], keys[key], keys[key + 1]);
    places[i] = segment[at + Entry.place];
  }
}

/** Moves ids that the index holds. */
export function setPlaces({ index, keys, places }: PlacesArgs): void {
  for (let i = 0, key = 0; i < places.length; i++, key += KEY_WORDS) {
    const [segment, at] = locate(index, keys[key + 2], keys[key], keys[key + 1]);
    segment[at + Entry.place] = places[i];
  }
}

export interface PutEntriesArgs {
  index: IdIndex;
  table: number;
  /** Laid out as in a segment; empty ones are passed over. */
  entries: Int32Array;
}

/** Adds or replaces entries. Returns the words that it got through: all, unless a segment has to grow first. */
export function putEntries({ index, table, entries }: PutEntriesArgs): number {
  const words = index.tables[2 * table + 1];
  let at = 0;
  for (; at < entries.length; at += words) {
    if (entries[at + Entry.place] === Place.absent) continue;
    const found = claim(index, table, entries[at], entries[at + Entry.high]);
    if (!found) break;
    found[0].set(entries.subarray(at, at + words), found[1]);
  }
  return at;
}

/** Copies the records at `starts`, each of which opens with an id, in the order of their partitions. */
export function copyByPartition(source: Int32Array, starts: readonly number[], words: number, into: Int32Array): void {
  const partitions = starts.map((at) => partitionOf(source[at], source[at + Entry.high]));
  const next = new Int32Array(PARTITIONS + 1);
  for (const partition of partitions) next[partition + 1]++;
  for (let partition = 0; partition < PARTITIONS; partition++) next[partition + 1] += next[partition];
  for (const [i, from] of starts.entries()) {
    const to = words * next[partitions[i]]++;
    for (let word = 0; word < words; word++) into[to + word] = source[from + word];
  }
}

export interface SelectEntriesArgs {
  /** A segment without its header, and the words in an entry. */
  entries: Int32Array;
  words: number;
  /** Whether to take the waiting ids, or those with a row. */
  waiting: boolean;
  changedOnly: boolean;
  selected: Int32Array;
}

/** Copies the chosen entries in the order of their partitions, and returns how many they are. */
export function selectEntries({ entries, words, waiting, changedOnly, selected }: SelectEntriesArgs): number {
  const starts: number[] = [];
  for (let at = 0; at < entries.length; at += words) {
    const place = entries[at + Entry.place];
    if (place === Place.absent || (place === Place.waiting) !== waiting) continue;
    if (!changedOnly || entries[at + Entry.count] & CHANGED) starts.push(at);
  }
  copyByPartition(entries, starts, words, selected);
  return starts.length;
}

export interface CopyColumnArgs {
  /** With a stride of 0, one word stands for all. */
  from: Int32Array;
  fromStride: number;
  into: Int32Array;
  stride: number;
  /** What becomes of the bit `CHANGED`. */
  changed: (typeof Changed)[keyof typeof Changed];
}

export const Changed = { kept: 0, cleared: 1, set: 2 } as const;

/** Moves one word of each entry or key, until `into` ends. */
export function copyColumn({ from, fromStride, into, stride, changed }: CopyColumnArgs): void {
  const [keep, add] = [changed === Changed.cleared ? ~CHANGED : -1, changed === Changed.set ? CHANGED : 0];
  for (let at = 0, source = 0; at < into.length; at += stride, source += fromStride)
    into[at] = (from[source] & keep) | add;
}
