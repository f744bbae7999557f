import pMap from "p-map";

/**
 * Works on up to `concurrency` items at a time. After a failure it starts no more, and throws once the running ones
 * have ended, so that the caller can clean up safely. `pMap` alone would throw while they still run.
 */
export async function forEachConcurrently<T>(
  items: Iterable<T> | AsyncIterable<T>,
  concurrency: number,
  work: (item: T) => Promise<void>,
): Promise<void> {
  const failures: unknown[] = [];
  async function* untilFailure(): AsyncGenerator<T> {
    try {
      for await (const item of items) {
        yield item;
        if (failures.length > 0) return;
      }
    } catch (error) {
      failures.push(error);
    }
  }
  await pMap(untilFailure(), (item) => work(item).catch((error: unknown) => failures.push(error)), { concurrency });
  if (failures.length > 0) throw failures[0];
}
