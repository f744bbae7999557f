import { count, type Log } from "../base/words.js";

const HOUR = 3600;

/** The greatest time seen in training, in Unix seconds, but for stray times far ahead of all others. */
export class DataClock {
  now = 0;
  #hasWarned = false;
  #held: number | undefined;
  readonly #leastGap: number;

  /**
   * `horizon` is the shortest eviction threshold: a smaller jump cannot empty a table. Under an hour, a jump is
   * believed all the same, as real logs have such pauses.
   */
  constructor(
    horizon: number,
    private readonly log: Log,
  ) {
    this.#leastGap = Math.max(HOUR, horizon);
  }

  /** Takes in a batch's times, and sets any stray ones back to the clock. */
  advance(signedTimes: Int32Array): void {
    const times = new Uint32Array(signedTimes.buffer, signedTimes.byteOffset, signedTimes.length);
    let latest = this.now;
    for (let row = 0; row < times.length; row++) latest = Math.max(latest, times[row]);
    this.now = this.#isFar(latest) ? this.#trusted(times, latest) : latest;
  }

  /**
   * Takes in one time for a whole batch. With no others to compare it to, one that is far ahead is held back
   * until the next is far ahead too. Returns when the batch before counts as seen, if its time was held back.
   */
  advanceTo(time: number): number | undefined {
    const held = this.#held;
    if (held !== undefined) {
      if (this.#isFar(time)) this.now = Math.min(held, time);
      if (this.#isFar(held)) this.#warn(1, held, this.now);
      else this.now = Math.max(this.now, held);
    }
    const settled = held === undefined ? undefined : this.now;
    this.#held = this.#isFar(time) ? time : undefined;
    if (this.#held === undefined) this.now = Math.max(this.now, time);
    return settled;
  }

  #isFar(time: number): boolean {
    return time - this.now > this.#leastGap;
  }

  /** Strays are at most a tenth of the batch, and further ahead of the rest than ten times the rest's span. */
  #trusted(times: Uint32Array, latest: number): number {
    const sorted = times.toSorted();
    for (let first = Math.max(1, sorted.length - Math.ceil(sorted.length / 10)); first < sorted.length; first++) {
      const trusted = Math.max(this.now, sorted[first - 1]);
      if (sorted[first] - trusted <= Math.max(this.#leastGap, 10 * (sorted[first - 1] - sorted[first >> 3]))) continue;
      for (let row = 0; row < times.length; row++) times[row] = Math.min(times[row], trusted);
      this.#warn(sorted.length - first, sorted[first], trusted);
      return trusted;
    }
    return latest;
  }

  #warn(strays: number, earliest: number, trusted: number): void {
    if (this.#hasWarned) return;
    this.#hasWarned = true;
    const [stray, usual] = [earliest, trusted].map((time) => new Date(1000 * time).toISOString());
    this.log(
      `Warning: ${count(strays, "timestamp")} from ${stray} on, far in the future of the others; such rows count as seen at the clock's time, now ${usual}.`,
    );
  }
}

export function wallClock(): number {
  return Math.floor(Date.now() / 1000);
}
