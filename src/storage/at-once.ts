/** Works on up to `most` items at a time. After a failure it starts no more, and throws once the others have ended. */
export async function eachAtOnce<T>(
  items: Iterable<T> | AsyncIterable<T>,
  most: number,
  work: (item: T) => Promise<void>,
): Promise<void> {
  const failures: unknown[] = [];
  let running = 0;
  let wake = (): void => {};
  const oneEnded = (): Promise<void> =>
    new Promise((resolve) => {
      wake = resolve;
    });
  try {
    for await (const item of items) {
      running++;
      work(item)
        .catch((error: unknown) => failures.push(error))
        .then(() => {
          running--;
          wake();
        });
      while (running >= most) await oneEnded();
      if (failures.length > 0) break;
    }
  } finally {
    while (running > 0) await oneEnded();
  }
  if (failures.length > 0) throw failures[0];
}
