// Finds the time from which on rows are held out, whatever order the rows come in.
import { MICROS_PER_SECOND, timeAt } from "../../native/scan/values/times.js";

/** Past this many distinct times, neighbouring ones are counted together. */
const MAX_BINS = 2 ** 16;
const LAST_SECOND = 2 ** 32 - 1;
/** Rows with one time stay together, so more may be held out than was asked for, but never more than this share. */
const MAX_SHARE = 2 / 3;

export interface LatestRows {
  /** The earliest of their times, in Unix seconds. */
  from: number;
  rows: number;
}

/** The timestamp at this word of a record, in whole Unix seconds from 1970 to 2106, as a batch has it. */
export function secondsAt(records: Int32Array, word: number): number {
  return Math.min(Math.max(timeAt(records, word) / MICROS_PER_SECOND, 0), LAST_SECOND) >>> 0;
}

/** The rows at each time. What it holds in the end does not depend on the order in which they were added. */
export class TimeCounts {
  /** By the first second of each bin. */
  bins = new Map<number, number>();
  /** The seconds in a bin: a power of two. */
  width = 1;

  add(seconds: number, rows = 1): void {
    const bin = seconds - (seconds % this.width);
    this.bins.set(bin, (this.bins.get(bin) ?? 0) + rows);
    if (this.bins.size > MAX_BINS) this.#widen(2 * this.width);
  }

  merge({ bins, width }: Pick<TimeCounts, "bins" | "width">): void {
    if (width > this.width) this.#widen(width);
    for (const [seconds, rows] of bins) this.add(seconds, rows);
  }

  /** The latest rows that come nearest to this share of all. Undefined if too many rows have the same time. */
  latest(share: number): LatestRows | undefined {
    let total = 0;
    const cuts = [...this.bins]
      .sort(([a], [b]) => b - a)
      .map(([from, rows]) => {
        total += rows;
        return { from, rows: total };
      });
    const distance = ({ rows }: LatestRows): number => Math.abs(Math.log(rows / (share * total)));
    return cuts
      .filter(({ rows }) => rows <= Math.max(share, MAX_SHARE) * total)
      .reduce<LatestRows | undefined>((best, cut) => (best && distance(best) <= distance(cut) ? best : cut), undefined);
  }

  #widen(width: number): void {
    const narrow = this.bins;
    this.bins = new Map();
    this.width = width;
    for (const [seconds, rows] of narrow) this.add(seconds, rows);
  }
}
