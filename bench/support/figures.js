// Sums up results, and words them.
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
export const medianOf = (results, key) => median(results.map((result) => result[key]));
export const mean = (values) => values.reduce((total, value) => total + value, 0) / values.length;

export const thousands = (value) => `${(value / 1000).toFixed(value < 1e5 ? 1 : 0)}k`;
export const millions = (value) => `${(value / 1e6).toFixed(1)}M`;
export const mebibytes = (bytes) => `${Math.round(bytes / 2 ** 20)} MiB`;
export const inSeconds = (seconds) => `${seconds.toFixed(1)} s`;

/** As in "1.50x (300k against 200k)". */
export function ratio(ours, theirs, format = thousands) {
  return `${(ours / theirs).toFixed(2)}x (${format(ours)} against ${format(theirs)})`;
}

/** Where the time of a result of `train` went, but for its final save. */
export function stageShares({ profile: { stages }, seconds }) {
  return Object.entries(stages)
    .map(([stage, spent]) => [stage, Math.round((100 * spent) / seconds)])
    .filter(([stage, percent]) => stage !== "saving" && percent > 0)
    .map(([stage, percent]) => `${stage} ${percent}%`)
    .join(", ");
}
