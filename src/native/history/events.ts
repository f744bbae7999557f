// The order of the events that histories are made from. An event is a row of 64-bit integers, each as two words with
// the low one first: its user, its time, its item, and then any attributes. Events are ordered by all of them in turn.

/** Compares the first `words` words of two events. */
export function compareEvents(a: Int32Array, atA: number, b: Int32Array, atB: number, words: number): number {
  for (let low = 0; low < words; low += 2) {
    const difference = a[atA + low + 1] - b[atB + low + 1] || (a[atA + low] >>> 0) - (b[atB + low] >>> 0);
    if (difference !== 0) return difference;
  }
  return 0;
}

export interface SortEventsArgs {
  /** [events, words] */
  events: Int32Array;
  /** The words of one event: an even number, and at least 6. */
  words: number;
  /** [events, words]: receives the distinct events, in order. It must not overlap `events`. */
  sorted: Int32Array;
}

/** Returns how many distinct events there are. */
function sortEvents({ events, words, sorted }: SortEventsArgs): number {
  const compare = (a: number, b: number): number => compareEvents(events, a, events, b, words);
  const starts = Array.from({ length: events.length / words }, (_, event) => event * words).sort(compare);
  const distinct = starts.filter((start, at) => at === 0 || compare(starts[at - 1], start) !== 0);
  for (const [at, start] of distinct.entries()) sorted.set(events.subarray(start, start + words), at * words);
  return distinct.length;
}

export interface HistoryKernels {
  sortEvents(args: SortEventsArgs): number;
}

export const referenceHistoryKernels: HistoryKernels = { sortEvents };
