import { sum } from "../../../base/arrays.js";
import { InputError } from "../../../base/errors.js";
import { quote } from "../../../base/words.js";
import type { ReadJob } from "../read-job.js";

const MAX_WORKERS = 32;
/** About twice what a thread parses in the time that another takes to start. */
const WINDOW_ROWS_PER_WORKER = 2 ** 19;

/** The workers that the reader starts with, and the most that it may come to. Without any, it reads alone. */
export interface WorkerLimits {
  least: number;
  most: number;
}

/** A single worker would only do the reader's work in its place. */
const workersFor = (readers: number): number => (readers < 2 ? 0 : readers);

/** Up to half as many as the threads that compute, unless `RECLOOM_READERS` fixes the number. */
export function workerLimits(threads: number, fixed = process.env.RECLOOM_READERS): WorkerLimits {
  if (!fixed) return { least: 0, most: workersFor(Math.min(MAX_WORKERS, threads >> 1)) };
  const readers = Number(fixed);
  if (!Number.isInteger(readers) || readers < 1 || readers > MAX_WORKERS)
    throw new InputError(
      `RECLOOM_READERS is ${quote(fixed)}; give a whole number from 1 to ${MAX_WORKERS}, or unset it`,
    );
  return { least: workersFor(readers), most: workersFor(readers) };
}

/**
 * Training waits for the whole of its first shuffle window. A large one is worth the time that workers take to start, so
 * it gets them at once.
 */
export function workersAtStart({ least, most }: WorkerLimits, { order, inputs }: ReadJob): number {
  const windowRows = Math.min(order?.shuffleRows ?? 0, sum(inputs.map(({ file }) => file.rows)));
  return Math.max(least, workersFor(Math.min(most, Math.floor(windowRows / WINDOW_ROWS_PER_WORKER))));
}
