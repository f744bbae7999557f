import { count, type Log } from "../base/words.js";

const DAY = 86_400;

/** The greatest time seen in training, in Unix seconds, but for stray times far ahead of all others. */
export class DataClock {
  now = 0;
  #hasWarned = false;

  /** `horizon` is the shortest eviction threshold: a smaller jump cannot empty a table. */
  constructor(
    private readonly horizon: number,
    private readonly log: Log,
  ) {}

  /** Takes in a batch's times, and sets any stray ones back to the clock. */
  advance(signedTimes: Int32Array): void {
    const times = new Uint32Array(signedTimes.buffer, signedTimes.byteOffset, signedTimes.length);
    let latest = this.now;
    for (let row = 0; row < times.length; row++) latest = Math.max(latest, times[row]);
    const leastGap = Math.max(DAY, this.horizon);
    this.now = latest - this.now > leastGap ? this.#trusted(times, latest, leastGap) : latest;
  }

  /** Strays are at most a tenth of the batch, and further ahead of the rest than ten times the rest's span. */
  #trusted(times: Uint32Array, latest: number, leastGap: number): number {
    const sorted = times.toSorted();
    for (let first = Math.max(1, sorted.length - Math.ceil(sorted.length / 10)); first < sorted.length; first++) {
      const trusted = Math.max(this.now, sorted[first - 1]);
      if (sorted[first] - trusted <= Math.max(leastGap, 10 * (sorted[first - 1] - sorted[first >> 3]))) continue;
      for (let row = 0; row < times.length; row++) times[row] = Math.min(times[row], trusted);
      const [stray, usual] = [sorted[first], trusted].map((time) => new Date(1000 * time).toISOString());
      if (!this.#hasWarned) {
        this.log(
          `Warning: ${count(sorted.length - first, "timestamp")} from ${stray} on, far in the future of the others; such rows count as seen at the clock's time, now ${usual}.`,
        );
      }
      this.#hasWarned = true;
      return trusted;
    }
    return latest;
  }
}

export function wallClock(): number {
  return Math.floor(Date.now() / 1000);
}
