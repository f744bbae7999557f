import { grown } from "../base/arrays.js";
import type { Kernels } from "../native/kernels.js";
import { KEY_WORDS } from "../native/table/bags.js";
import { type IdIndex, Place } from "../native/table/id-index.js";
import { recordWords } from "../native/table/rows.js";
import type { MemoryBudget } from "./budget.js";
import { KeyList } from "./key-list.js";
import type { MemoryRows } from "./memory-rows.js";
import { RowFiles } from "./row-files.js";

/** A slot's heat: none if it is free, else how many passes of the clock hand it survives, plus one. */
const Heat = { free: 0, cold: 1, hottest: 4, pinned: 128 } as const;
const MIN_SPILL = 4096;
/** The last word of a record on disk, so that one whose end was lost does not pass for a row of zeros. */
const END_MARK = -1;

/**
 * Keeps as many rows as the budget allows in memory and the rest in files. A row is in one place or the other, and
 * only its bytes move. On disk it follows its key, whose table is complemented so that zeros are no key.
 */
export class DiskTier {
  /** Each table's rows on disk. */
  readonly coldRows: number[];
  readonly #files: RowFiles;
  readonly #words: number;
  #owners: Int32Array;
  #heat: Uint8Array;
  #hand: number = Place.firstSlot;
  #buffer = new Int32Array(0);
  readonly #moving = new KeyList();
  readonly #missed = new KeyList();
  readonly #staged = new KeyList();
  #stagedKeys: Int32Array | undefined;
  #staging = new Int32Array(0);

  constructor(
    private readonly kernels: Kernels,
    private readonly index: IdIndex,
    private readonly rows: MemoryRows,
    folders: readonly string[],
    private readonly budget: MemoryBudget,
  ) {
    this.#words = KEY_WORDS + recordWords(rows) + 1;
    this.#files = new RowFiles(kernels, folders, this.#words);
    this.coldRows = Array.from({ length: index.tables.length / 2 }, () => 0);
    this.#owners = new Int32Array(0);
    this.#heat = new Uint8Array(0);
  }

  get recordBytes(): number {
    return 4 * this.#words;
  }

  /** Starts to read the rows that `keys` will need. The result holds until any row moves. */
  async prefetch(keys: Int32Array, places: Int32Array): Promise<void> {
    const staged = this.#pickCold(this.#staged, keys, places);
    this.#stagedKeys = undefined;
    this.#staging = grown(this.#staging, staged.length * this.#words);
    await this.#files.readLater(staged.places, this.#staging);
    this.#stagedKeys = keys;
  }

  /** Brings the rows at `places` into memory, updating `places`, and leaves room for `fresh` new ones. */
  makeResident(keys: Int32Array, places: Int32Array, fresh: number): void {
    let cold = 0;
    for (let i = 0; i < places.length; i++) {
      const place = places[i];
      if (place >= Place.firstSlot) this.#heat[place] = Math.min(this.#heat[place] + 1, Heat.hottest) | Heat.pinned;
      else if (place < 0) cold++;
    }
    this.#makeRoom(cold + fresh);
    for (let i = 0; i < places.length; i++) if (places[i] >= Place.firstSlot) this.#heat[places[i]] &= ~Heat.pinned;

    if (this.#stagedKeys === keys) this.#load(this.#staged, this.#staging, places);
    this.#stagedKeys = undefined;
    const missed = this.#pickCold(this.#missed, keys, places);
    this.#load(missed, this.#read(missed), places);
    this.#files.reclaim((records, first) => this.#rescue(records, first));
  }

  /** Notes whose row a slot now holds. */
  adopt(slot: number, keys: Int32Array, key: number): void {
    if (slot >= this.#heat.length) {
      const length = Math.max(slot + 1, Math.min(this.budget.rows + Place.firstSlot, 8 * slot + 4096));
      const [heat, owners] = [new Uint8Array(length), new Int32Array(KEY_WORDS * length)];
      heat.set(this.#heat);
      owners.set(this.#owners);
      [this.#heat, this.#owners] = [heat, owners];
    }
    for (let word = 0; word < KEY_WORDS; word++) this.#owners[KEY_WORDS * slot + word] = keys[KEY_WORDS * key + word];
    this.#heat[slot] = Heat.cold;
  }

  forget(table: number, place: number): void {
    if (place >= Place.firstSlot) this.#heat[place] = Heat.free;
    else {
      this.#files.discard(~place);
      this.coldRows[table]--;
    }
  }

  /** Shows each row that is on disk, without moving it: its number in `keys`, and its record. */
  peek(keys: Int32Array, places: Int32Array, visit: (i: number, records: Int32Array, at: number) => void): void {
    const cold = this.#pickCold(this.#missed, keys, places);
    const records = this.#read(cold);
    const { origins, keys: coldKeys } = cold;
    for (let i = 0; i < cold.length; i++) {
      this.#checkKey(records, coldKeys, i);
      visit(origins[i], records, i * this.#words + KEY_WORDS);
    }
  }

  close(): void {
    this.#files.close();
  }

  /** The list's places are addresses. */
  #pickCold(list: KeyList, keys: Int32Array, places: Int32Array): KeyList {
    list.reset(places.length);
    for (let i = 0; i < places.length; i++) if (places[i] < 0) list.pick(keys, i, ~places[i]);
    return list;
  }

  #read(list: KeyList): Int32Array {
    this.#buffer = grown(this.#buffer, list.length * this.#words);
    this.#files.read(list.places, this.#buffer);
    return this.#buffer;
  }

  #checkKey(records: Int32Array, keys: Int32Array, i: number): void {
    const [at, key] = [i * this.#words, KEY_WORDS * i];
    const hasKey = records[at] === keys[key] && records[at + 1] === keys[key + 1] && records[at + 2] === ~keys[key + 2];
    if (!hasKey || records[at + this.#words - 1] !== END_MARK) {
      throw this.#files.damaged("a row is not the one that was written");
    }
  }

  /** Moves the listed records into memory, but for those that were evicted since they were read. */
  #load(list: KeyList, records: Int32Array, places: Int32Array): void {
    const { keys, origins, places: slots } = list;
    const loaded = this.#moving.reset(list.length);
    for (let i = 0; i < list.length; i++) {
      const place = ~slots[i];
      slots[i] = Place.absent;
      if (places[origins[i]] !== place) continue;
      this.#checkKey(records, keys, i);
      this.forget(keys[KEY_WORDS * i + 2], place);
      slots[i] = this.rows.take();
      places[origins[i]] = slots[i];
      this.adopt(slots[i], keys, i);
      this.#heat[slots[i]]++;
      loaded.pick(keys, i, slots[i]);
    }
    this.kernels.writeRecords(this.#copyArgs(slots, records));
    this.kernels.setPlaces({ index: this.index, keys: loaded.keys, places: loaded.places });
  }

  #copyArgs(places: Int32Array, records: Int32Array): Parameters<Kernels["readRecords"]>[0] {
    return {
      store: this.rows,
      places,
      from: 0,
      to: recordWords(this.rows),
      buffer: records.subarray(KEY_WORDS),
      stride: this.#words,
    };
  }

  /** The clock algorithm: rows that are used often cool down over several passes before they go. */
  #makeRoom(incoming: number): void {
    const excess = this.rows.size + incoming - this.budget.rows;
    if (excess <= 0) return;
    const wanted = Math.max(excess, Math.min(MIN_SPILL, this.budget.rows >> 4));
    const victims = this.#moving.reset(wanted);
    const heat = this.#heat;
    const { end } = this.rows;
    let slot = this.#hand;
    for (let visits = Heat.hottest * end; victims.length < wanted && visits > 0; visits--) {
      slot = slot + 1 < end ? slot + 1 : Place.firstSlot;
      if (heat[slot] !== Heat.free && heat[slot] < Heat.pinned && --heat[slot] === Heat.free)
        victims.pick(this.#owners, slot, slot);
    }
    this.#hand = slot;

    const { keys, places } = victims;
    this.#buffer = grown(this.#buffer, victims.length * this.#words);
    this.kernels.readRecords(this.#copyArgs(places, this.#buffer));
    for (let i = 0; i < victims.length; i++) {
      const [at, table] = [i * this.#words, keys[KEY_WORDS * i + 2]];
      this.#buffer[at] = keys[KEY_WORDS * i];
      this.#buffer[at + 1] = keys[KEY_WORDS * i + 1];
      this.#buffer[at + 2] = ~table;
      this.#buffer[at + this.#words - 1] = END_MARK;
      this.coldRows[table]++;
      this.rows.free(places[i]);
    }
    this.#append(victims, this.#buffer);
  }

  #append({ keys, places }: KeyList, records: Int32Array): void {
    this.#files.append(records, places);
    for (let i = 0; i < places.length; i++) places[i] = ~places[i];
    this.kernels.setPlaces({ index: this.index, keys, places });
  }

  #rescue(records: Int32Array, first: number): void {
    const count = records.length / this.#words;
    const keys = new Int32Array(KEY_WORDS * count);
    const places = new Int32Array(count);
    for (let i = 0, at = 0; i < count; i++, at += this.#words) {
      const table = ~records[at + 2];
      if (table < 0 || table >= this.coldRows.length)
        throw this.#files.damaged("a row is not the one that was written");
      keys[KEY_WORDS * i] = records[at];
      keys[KEY_WORDS * i + 1] = records[at + 1];
      keys[KEY_WORDS * i + 2] = table;
    }
    this.kernels.findPlaces({ index: this.index, keys, places });
    const live = this.#moving.reset(count);
    for (let i = 0; i < count; i++) {
      if (places[i] !== ~(first + i)) continue;
      records.copyWithin(live.length * this.#words, i * this.#words, (i + 1) * this.#words);
      live.pick(keys, i, 0);
      this.#files.discard(first + i);
    }
    this.#append(live, records);
  }
}
