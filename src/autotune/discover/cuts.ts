// Where along a number the label changes: the splits of a small decision tree on that number alone.
import type { AdditiveModel } from "./additive-model.js";
import { groupsOfNumbers } from "./groups.js";

const MAX_CUTS = 31;
/** A side with less curvature has too few rows, or too few positives, to judge. */
const MIN_CURVATURE = 1;

/** Running sums over the buckets, from 0. */
type Sums = { slopes: number[]; curvatures: number[] };

/** The best place to split the buckets from `first` to before `end`. */
interface Split {
  first: number;
  end: number;
  at: number;
  gain: number;
}

function runningSums(values: Float64Array): number[] {
  const sums = [0];
  for (const value of values) sums.push(sums[sums.length - 1] + value);
  return sums;
}

function gainOf({ slopes, curvatures }: Sums, first: number, at: number, end: number): number {
  const fit = (from: number, to: number): number =>
    (slopes[to] - slopes[from]) ** 2 / (curvatures[to] - curvatures[from]);
  if (Math.min(curvatures[at] - curvatures[first], curvatures[end] - curvatures[at]) < MIN_CURVATURE) return 0;
  return (fit(first, at) + fit(at, end) - fit(first, end)) / 2;
}

function bestSplit(targets: readonly Sums[], first: number, end: number): Split {
  let best = { first, end, at: first, gain: 0 };
  for (let at = first + 1; at < end; at++) {
    const gain = Math.max(...targets.map((sums) => gainOf(sums, first, at, end)));
    if (gain > best.gain) best = { first, end, at, gain };
  }
  return best;
}

/** Those of the `edges` at which a split gains one of the models `minGain` in log-likelihood, in ascending order. */
export function findCuts(
  values: Float32Array,
  edges: readonly number[],
  models: readonly AdditiveModel[],
  minGain: number,
): number[] {
  const buckets = groupsOfNumbers(values, edges);
  const targets = models
    .map((model) => model.totals(buckets))
    .map(({ slopes, curvatures }) => ({ slopes: runningSums(slopes), curvatures: runningSums(curvatures) }));
  const leaves = [bestSplit(targets, 0, edges.length + 1)];
  const cuts: number[] = [];
  while (cuts.length < MAX_CUTS && leaves[0].gain > minGain) {
    const { first, at, end } = leaves.shift() as Split;
    cuts.push(edges[at - 1]);
    leaves.push(bestSplit(targets, first, at), bestSplit(targets, at, end));
    leaves.sort((a, b) => b.gain - a.gain);
  }
  return cuts.sort((a, b) => a - b);
}
