// Values far outside the range of all the others, such as the -999999999 that some systems write for "unknown".

/** How many times the range of the other values must lie between them and an outlier. */
const GAP = 10;
/** At each end, this many distinct values may be outliers, or this share of them if that is more. */
const MAX_DISTINCT = { count: 3, share: 0.01 };
/** Beside a flag or a few codes, a far value that more of the rows have is just one more code. */
const MAX_ROWS = 0.3;
/** More distinct values than this have a scale of their own, however many of the rows have the far value. */
export const MAX_CODES = 10;

/** The values less their outliers, in the same order. */
export function withoutOutliers(values: readonly number[]): readonly number[] {
  const sorted = Float64Array.from(values).sort();
  // Where each distinct value starts among the sorted ones.
  const starts = [...sorted.keys()].filter((at) => at === 0 || sorted[at] !== sorted[at - 1]);
  const distinct = starts.map((at) => sorted[at]);
  const most = Math.max(MAX_DISTINCT.count, Math.floor(MAX_DISTINCT.share * distinct.length));
  let best = { min: sorted[0], max: sorted[sorted.length - 1], rows: sorted.length };
  for (let first = 0; first <= most; first++) {
    for (let last = distinct.length - 1; last > first && last >= distinct.length - 1 - most; last--) {
      const [min, max] = [distinct[first], distinct[last]];
      const isFar = (neighbour: number | undefined, end: number): boolean =>
        neighbour === undefined || Math.abs(neighbour - end) > GAP * (max - min);
      const rows = (starts[last + 1] ?? sorted.length) - starts[first];
      const isEnough = last - first + 1 > MAX_CODES || rows >= (1 - MAX_ROWS) * sorted.length;
      if (isEnough && rows < best.rows && isFar(distinct[first - 1], min) && isFar(distinct[last + 1], max))
        best = { min, max, rows };
    }
  }
  return best.rows === values.length ? values : values.filter((value) => value >= best.min && value <= best.max);
}
