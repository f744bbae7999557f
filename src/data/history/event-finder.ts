import { grown } from "../../base/arrays.js";
import type { FileKernels } from "../../native/files.js";
import { compareEvents } from "../../native/history/events.js";
import { isInMemory } from "../assets.js";
import { BLOCK_EVENTS, type EventStore, firstPast, KEY_WORDS } from "./event-store.js";

/** For each key, the events from word `starts[key]` of `words` on, oldest first. They are valid until the next search. */
export interface FoundEvents {
  words: Int32Array;
  starts: Int32Array;
  counts: Int32Array;
}

/** Finds a user's latest events before a time, whether the store is in memory or on disk. */
export class EventFinder {
  #starts = new Int32Array(0);
  #counts = new Int32Array(0);
  #requests = new Int32Array(0);
  #blocks = new Int32Array(0);

  /** `length` is the most events to find for a key. */
  constructor(
    private readonly store: EventStore,
    private readonly length: number,
    private readonly kernels: FileKernels,
  ) {}

  /** `keys` is `[keys, KEY_WORDS]`. */
  find(keys: Int32Array): FoundEvents {
    const { eventWords } = this.store;
    const total = keys.length / KEY_WORDS;
    this.#starts = grown(this.#starts, total);
    this.#counts = grown(this.#counts, total);
    const [starts, counts] = [this.#starts, this.#counts];
    const words = this.#findBlocks(keys);
    for (let key = 0; key < total; key++) {
      const [first, atKey] = [starts[key], key * KEY_WORDS];
      const end = firstPast(
        first,
        eventWords,
        counts[key],
        (at) => compareEvents(words, at, keys, atKey, KEY_WORDS) >= 0,
      );
      const ofUser = firstPast(first, eventWords, end, (at) => compareEvents(words, at, keys, atKey, 2) >= 0);
      counts[key] = Math.min(this.length, end - ofUser);
      starts[key] = first + (end - counts[key]) * eventWords;
    }
    return { words, starts, counts };
  }

  /** Sets each key's start and count to the whole blocks that may hold its events. Returns the words that hold them. */
  #findBlocks(keys: Int32Array): Int32Array {
    const { events, index, eventWords } = this.store;
    const blockWords = BLOCK_EVENTS * eventWords;
    const maxBlocks = 1 + Math.ceil((this.length - 1) / BLOCK_EVENTS);
    let requested = 0;
    for (let key = 0; key < keys.length / KEY_WORDS; key++) {
      const atKey = key * KEY_WORDS;
      const end = firstPast(
        0,
        KEY_WORDS,
        index.length / KEY_WORDS,
        (at) => compareEvents(index, at, keys, atKey, KEY_WORDS) >= 0,
      );
      let first = Math.max(0, end - 1);
      // Where a block starts with this user, the one before it may end with the user too.
      while (first > 0 && end - first < maxBlocks && compareEvents(index, first * KEY_WORDS, keys, atKey, 2) === 0)
        first--;
      this.#counts[key] = (end - first) * BLOCK_EVENTS;
      this.#starts[key] = (isInMemory(events) ? first : requested) * blockWords;
      if (isInMemory(events)) continue;
      this.#requests = grown(this.#requests, 2 * (requested + end - first));
      for (let block = first; block < end; block++, requested++) {
        this.#requests[2 * requested] = events.descriptor;
        this.#requests[2 * requested + 1] = block;
      }
    }
    if (isInMemory(events)) return events;
    this.#blocks = grown(this.#blocks, requested * blockWords);
    const requests = this.#requests.subarray(0, 2 * requested);
    this.kernels.readScattered({ requests, words: blockWords, buffer: this.#blocks });
    return this.#blocks;
  }
}
