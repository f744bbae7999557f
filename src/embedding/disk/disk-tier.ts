import { grown } from "../../base/arrays.js";
import type { Kernels } from "../../native/kernels.js";
import { KEY_WORDS } from "../../native/table/bags.js";
import { IndexedTable, Key, Place } from "../../native/table/constants.js";
import { type CopyRecordsArgs, recordWords } from "../../native/table/embeddings.js";
import type { IdIndex } from "../../native/table/id-index.js";
import { KeyList } from "../memory/key-list.js";
import type { MemoryStore } from "../memory/memory-store.js";
import type { MemoryBudget } from "./budget.js";
import { RecordFiles } from "./record-files.js";
import { SlotHeat } from "./slot-heat.js";

/** Embeddings go to disk this many at a time, or a 16th of the budget if that is less. */
const MIN_SPILL = 4096;
/** The last word of a record on disk, so that one whose end was lost is not taken for an embedding of zeros. */
const END_MARK = -1;

/** Gets a key's number, and the array and the word at which its record starts. */
type VisitRecord = (i: number, records: Int32Array, at: number) => void;

/**
 * Keeps as many embeddings in memory as the budget allows, and the rest in files. An embedding is in one place or the
 * other, and moving never changes it. A record on disk is a `Key`, the record from memory, and `END_MARK`. The key's
 * table number is complemented, so that a run of zeros is no valid key.
 */
export class DiskTier {
  /** For each table, how many of its embeddings are on disk. */
  readonly countsOnDisk: number[];
  readonly #files: RecordFiles;
  readonly #words: number;
  /** For each slot in memory, the key of its embedding. */
  #owners = new Int32Array(0);
  readonly #heat: SlotHeat;
  #victims = new Int32Array(0);
  #holdsAddresses = false;
  #buffer = new Int32Array(0);
  /** The records on their way to disk. */
  #spilled = new Int32Array(0);
  readonly #moving = new KeyList();
  readonly #missed = new KeyList();
  readonly #prefetched = new KeyList();
  #prefetchedKeys: Int32Array | undefined;
  #prefetchBuffer = new Int32Array(0);
  #peekBuffer = new Int32Array(0);

  constructor(
    private readonly kernels: Kernels,
    private readonly index: IdIndex,
    private readonly store: MemoryStore,
    folders: readonly string[],
    private readonly budget: MemoryBudget,
    /** Such a slot's record is out of date, so it must stay in memory. */
    private readonly isOnDevice: (slot: number) => boolean | undefined,
  ) {
    this.#words = KEY_WORDS + recordWords(store) + 1;
    this.#heat = new SlotHeat(kernels);
    this.#files = new RecordFiles(kernels, folders, this.#words);
    this.countsOnDisk = Array.from({ length: index.tables.length / IndexedTable.length }, () => 0);
  }

  get recordBytes(): number {
    return 4 * this.#words;
  }

  /** Starts to read the embeddings that `keys` will need. What it reads is valid until any embedding moves. */
  async prefetch(keys: Int32Array, places: Int32Array): Promise<void> {
    // The few that are still being written are read when their step comes, from the page cache.
    const wanted = this.#pickOnDisk(this.#prefetched, keys, places).keepIf((address) => this.#files.isWritten(address));
    this.#prefetchedKeys = undefined;
    this.#prefetchBuffer = grown(this.#prefetchBuffer, wanted.length * this.#words);
    await this.#files.readLater(wanted.places, this.#prefetchBuffer);
    this.#prefetchedKeys = keys;
  }

  /**
   * Brings the embeddings at `places` into memory, updating `places`, and leaves room for `fresh` new ones. If the keys were
   * prefetched, those that make way are written while the step runs. It must then end with `finishWrites` and `reclaim`.
   */
  makeResident(keys: Int32Array, places: Int32Array, fresh: number): void {
    const onDisk = this.#pickOnDisk(this.#missed, keys, places).length;
    const isPrefetched = this.#prefetchedKeys === keys;
    this.#heat.use(places, () => this.#makeRoom(onDisk + fresh, isPrefetched));
    const prefetched = isPrefetched ? this.#load(this.#prefetched, this.#prefetchBuffer, places) : 0;
    this.#prefetchedKeys = undefined;
    if (prefetched < onDisk) {
      const missed = prefetched === 0 ? this.#missed : this.#pickOnDisk(this.#missed, keys, places);
      this.#load(missed, this.#read(missed), places);
    }
    if (!isPrefetched) this.reclaim();
  }

  finishWrites(): Promise<void> {
    return this.#files.finishWrites();
  }

  /** Frees the disk space of embeddings that have moved or gone. No prefetch or write may be under way. */
  reclaim(): void {
    if (!this.#holdsAddresses) this.#files.reclaim((records, first) => this.#relocate(records, first));
  }

  /** Until `releaseAddresses`, every record on disk stays readable where it is, even if its embedding moves or goes. */
  holdAddresses(): void {
    // Saves may follow each other without a step between them.
    this.reclaim();
    this.#holdsAddresses = true;
  }

  releaseAddresses(): void {
    this.#holdsAddresses = false;
  }

  /** Whether holding addresses has made the files larger than they ever get otherwise. */
  get isOvergrown(): boolean {
    return this.#files.isOvergrown;
  }

  /** Notes which key's embedding a slot now holds. */
  adopt(slot: number, keys: Int32Array, key: number, isNew = true): void {
    if (KEY_WORDS * slot >= this.#owners.length) {
      // A save may hold on to slots, and then more than the budget's are handed out.
      const most =
        slot < this.budget.capacity + Place.firstSlot ? this.budget.capacity + Place.firstSlot : slot + 1 + (slot >> 4);
      const length = Math.min(most, 8 * slot + 4096);
      const owners = new Int32Array(KEY_WORDS * length);
      owners.set(this.#owners);
      this.#owners = owners;
      this.#heat.reserve(length);
    }
    for (let word = 0; word < KEY_WORDS; word++) this.#owners[KEY_WORDS * slot + word] = keys[KEY_WORDS * key + word];
    this.#heat.add(slot, isNew);
  }

  forget(table: number, place: number): void {
    if (place >= Place.firstSlot) this.#heat.remove(place);
    else {
      this.#files.discard(~place);
      this.countsOnDisk[table]--;
    }
  }

  /** Visits each embedding that is on disk, without moving it. */
  peek(keys: Int32Array, places: Int32Array, visit: VisitRecord): void {
    const onDisk = this.#pickOnDisk(this.#missed, keys, places);
    this.#visit(onDisk, this.#read(onDisk), visit);
  }

  /** As `peek`, but it reads on other threads. Steps may be taken meanwhile if the addresses are held. */
  async peekLater(keys: Int32Array, places: Int32Array, visit: VisitRecord): Promise<void> {
    const onDisk = this.#pickOnDisk(new KeyList(), keys, places);
    await this.#files.finishWrites();
    const records = grown(this.#peekBuffer, onDisk.length * this.#words);
    // A call that comes before this one has ended gets a buffer of its own.
    this.#peekBuffer = new Int32Array(0);
    await this.#files.readLater(onDisk.places, records);
    this.#visit(onDisk, records, visit);
    this.#peekBuffer = records;
  }

  close(): void {
    this.#files.close();
  }

  #visit({ length, origins, keys }: KeyList, records: Int32Array, visit: VisitRecord): void {
    for (let i = 0; i < length; i++) {
      this.#checkKey(records, keys, i);
      visit(origins[i], records, i * this.#words + KEY_WORDS);
    }
  }

  /** Lists the keys that are on disk, with their addresses as the list's places. */
  #pickOnDisk(list: KeyList, keys: Int32Array, places: Int32Array): KeyList {
    return list.resize(this.kernels.pickOnDisk({ keys, places, picked: list.resize(places.length) }));
  }

  #read(list: KeyList): Int32Array {
    this.#buffer = grown(this.#buffer, list.length * this.#words);
    this.#files.read(list.places, this.#buffer);
    return this.#buffer;
  }

  #checkKey(records: Int32Array, keys: Int32Array, i: number): void {
    const [at, key] = [i * this.#words, KEY_WORDS * i + Key.low];
    const hasKey =
      records[at + Key.low] === keys[key + Key.low] &&
      records[at + Key.high] === keys[key + Key.high] &&
      records[at + Key.table] === ~keys[key + Key.table];
    if (!hasKey || records[at + this.#words - 1] !== END_MARK) {
      throw this.#files.damaged("an embedding is not the one that was written");
    }
  }

  /** Moves the listed records into memory, except those that have moved or gone since they were read. Returns how many. */
  #load(list: KeyList, records: Int32Array, places: Int32Array): number {
    const { keys, origins, places: slots } = list;
    const loaded = this.#moving.reset(list.length);
    for (let i = 0; i < list.length; i++) {
      const place = ~slots[i];
      slots[i] = Place.absent;
      if (places[origins[i]] !== place) continue;
      this.#checkKey(records, keys, i);
      this.forget(keys[KEY_WORDS * i + Key.table], place);
      slots[i] = this.store.take();
      places[origins[i]] = slots[i];
      this.adopt(slots[i], keys, i, false);
      loaded.pick(keys, i, slots[i]);
    }
    this.kernels.writeRecords(this.#copyArgs(slots, records));
    this.kernels.setPlaces({ index: this.index, keys: loaded.keys, places: loaded.places });
    return loaded.length;
  }

  #copyArgs(places: Int32Array, records: Int32Array): CopyRecordsArgs {
    return {
      store: this.store,
      places,
      from: 0,
      to: recordWords(this.store),
      buffer: records.subarray(KEY_WORDS),
      stride: this.#words,
    };
  }

  /** Moves embeddings to disk. */
  #makeRoom(incoming: number, writesLater: boolean): void {
    const excess = this.#heat.size + incoming - this.budget.capacity;
    if (excess <= 0) return;
    const wanted = Math.max(excess, Math.min(MIN_SPILL, this.budget.capacity >> 4));
    this.#victims = grown(this.#victims, wanted);
    const slots = this.#victims.subarray(0, wanted);
    const found = this.#heat.evict(slots, this.isOnDevice);
    const victims = this.#moving.reset(found);
    for (let i = 0; i < found; i++) victims.pick(this.#owners, slots[i], slots[i]);

    const { keys, places } = victims;
    this.#spilled = grown(this.#spilled, found * this.#words);
    const records = this.#spilled;
    for (let i = 0, at = 0; i < found; i++, at += this.#words) {
      const table = keys[KEY_WORDS * i + Key.table];
      records[at + Key.low] = keys[KEY_WORDS * i + Key.low];
      records[at + Key.high] = keys[KEY_WORDS * i + Key.high];
      records[at + Key.table] = ~table;
      records[at + this.#words - 1] = END_MARK;
      this.countsOnDisk[table]++;
      this.store.free(places[i]);
    }
    // Last, or the loop above would have to fetch the records from the other threads' caches.
    this.kernels.readRecords(this.#copyArgs(places, records));
    this.#append(victims, records, writesLater);
  }

  #append({ keys, places }: KeyList, records: Int32Array, writesLater = false): void {
    if (writesLater) this.#files.appendLater(records, places);
    else this.#files.append(records, places);
    for (let i = 0; i < places.length; i++) places[i] = ~places[i];
    this.kernels.setPlaces({ index: this.index, keys, places });
  }

  /** Appends again those of a segment's records that the index still points to. */
  #relocate(records: Int32Array, first: number): void {
    const count = records.length / this.#words;
    const keys = new Int32Array(KEY_WORDS * count);
    const places = new Int32Array(count);
    for (let i = 0, at = 0; i < count; i++, at += this.#words) {
      const table = ~records[at + Key.table];
      if (table < 0 || table >= this.countsOnDisk.length)
        throw this.#files.damaged("an embedding is not the one that was written");
      keys[KEY_WORDS * i + Key.low] = records[at + Key.low];
      keys[KEY_WORDS * i + Key.high] = records[at + Key.high];
      keys[KEY_WORDS * i + Key.table] = table;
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
