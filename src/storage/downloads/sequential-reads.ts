// Notices an object that is read from one place onwards, so that its next bytes are on their way before they are wanted.
import { type ListedObject, READ_AHEAD_BYTES } from "./messages.js";

/** A read that leaves out no more than this still goes on from the one before. */
const MAX_GAP_BYTES = 2 ** 15;
const MAX_OBJECTS = 256;

/** Reads that have followed each other. */
interface Streak {
  start: number;
  lastOffset: number;
  end: number;
  requestedTo: number;
}

export class SequentialReads {
  /** By URL. The object that was read longest ago comes first. */
  readonly #streaks = new Map<string, Streak>();

  /** Notes a read, and returns the range to download in advance, if any. The longer the streak, the longer the range. */
  next({ url, bytes }: ListedObject, offset: number, length: number): [offset: number, length: number] | undefined {
    const end = offset + length;
    const before = this.#streaks.get(url);
    const goesOn = before && offset >= before.lastOffset && offset <= before.end + MAX_GAP_BYTES;
    const streak = { start: offset, requestedTo: end, ...(goesOn && before), lastOffset: offset, end };
    this.#streaks.delete(url);
    this.#streaks.set(url, streak);
    if (this.#streaks.size > MAX_OBJECTS) this.#streaks.delete(this.#streaks.keys().next().value as string);
    const ahead = Math.min(READ_AHEAD_BYTES / 2, 2 * (offset - streak.start));
    // Waiting until half is used up makes for fewer and longer requests.
    if (streak.requestedTo - end > ahead / 2) return undefined;
    const from = Math.max(end, streak.requestedTo);
    streak.requestedTo = Math.min(bytes, end + ahead);
    return streak.requestedTo > from ? [from, streak.requestedTo - from] : undefined;
  }
}
