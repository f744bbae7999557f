import { count, type Log } from "../base/words.js";

const HOUR = 3600;

/** At most one in this many of a batch's times can be an outlier. */
const OUTLIER_ONE_IN = 10;
/** An outlier is further ahead of the other times than this many times their span. */
const OUTLIER_SPANS = 10;

/**
 * The latest time seen in training, in Unix seconds. Outliers far in the future do not move it, or one wrong timestamp
 * would evict every id.
 */
export class DataClock {
  now = 0;
  #hasWarned = false;
  /** A time given to `advanceTo` that was far ahead, and that no second call has confirmed yet. */
  #unconfirmed: number | undefined;
  /** A jump of up to this many seconds is always accepted. */
  readonly #maxSafeJump: number;

  /**
   * `horizon` is the shortest eviction threshold: a smaller jump cannot empty a table. A jump of under an hour is
   * accepted even so, because real logs have such pauses.
   */
  constructor(
    horizon: number,
    private readonly log: Log,
  ) {
    this.#maxSafeJump = Math.max(HOUR, horizon);
  }

  /** Takes in a batch's times, which are unsigned. Returns whether it had outliers, which count as seen at `now`. */
  advance(signedTimes: Int32Array): boolean {
    const times = new Uint32Array(signedTimes.buffer, signedTimes.byteOffset, signedTimes.length);
    let latest = this.now;
    for (let row = 0; row < times.length; row++) latest = Math.max(latest, times[row]);
    this.now = this.#isFarAhead(latest) ? this.#latestWithoutOutliers(times, latest) : latest;
    return this.now < latest;
  }

  /**
   * Takes in one time for a whole batch. There are no others to compare it to, so a time far ahead moves the clock only
   * if the next is far ahead too. If the previous call's time was unconfirmed, returns when its batch counts as seen.
   */
  advanceTo(time: number): number | undefined {
    const previous = this.#unconfirmed;
    if (previous !== undefined) {
      if (this.#isFarAhead(time)) this.now = Math.min(previous, time);
      if (this.#isFarAhead(previous)) this.#warn(1, previous, this.now);
      else this.now = Math.max(this.now, previous);
    }
    const previousSeenAt = previous === undefined ? undefined : this.now;
    this.#unconfirmed = this.#isFarAhead(time) ? time : undefined;
    if (this.#unconfirmed === undefined) this.now = Math.max(this.now, time);
    return previousSeenAt;
  }

  #isFarAhead(time: number): boolean {
    return time - this.now > this.#maxSafeJump;
  }

  /** Looks among the latest times for a gap so wide that all after it are outliers. */
  #latestWithoutOutliers(times: Uint32Array, latest: number): number {
    const sorted = times.toSorted();
    const maxOutliers = Math.ceil(sorted.length / OUTLIER_ONE_IN);
    for (let first = Math.max(1, sorted.length - maxOutliers); first < sorted.length; first++) {
      const trusted = Math.max(this.now, sorted[first - 1]);
      // The span leaves out the earliest eighth, which may be wrong too.
      const span = sorted[first - 1] - sorted[first >> 3];
      if (sorted[first] - trusted <= Math.max(this.#maxSafeJump, OUTLIER_SPANS * span)) continue;
      this.#warn(sorted.length - first, sorted[first], trusted);
      return trusted;
    }
    return latest;
  }

  #warn(outliers: number, earliestOutlier: number, trusted: number): void {
    if (this.#hasWarned) return;
    this.#hasWarned = true;
    const [from, now] = [earliestOutlier, trusted].map((time) => new Date(1000 * time).toISOString());
    this.log(
      `Warning: ${count(outliers, "timestamp")} from ${from} on, far in the future of the others; such rows count as seen at the clock's time, now ${now}.`,
    );
  }
}

export function wallClock(): number {
  return Math.floor(Date.now() / 1000);
}
