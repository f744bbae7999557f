// Pairs of a prediction and a label, cut into groups by the prediction.
import type { GroupMeans } from "./curves.js";

export interface Point {
  predicted: number;
  observed: number;
  weight: number;
}

/** The sums over a group of points. Predictions and labels are multiplied by their weights. */
export type Totals = Point;

const MIN_GROUPS = 3;
export const MAX_GROUPS = 20;
/** A group with fewer events than this would show mostly noise. */
export const MIN_GROUP_EVENTS = 50;

/** To the digits that a float32 has, which keeps a summary short. */
export const rounded = (value: number): number => Number(value.toPrecision(7));

export function totalsOf(points: readonly Point[]): Totals {
  const totals = { predicted: 0, observed: 0, weight: 0 };
  for (const { predicted, observed, weight } of points) {
    totals.predicted += weight * predicted;
    totals.observed += weight * observed;
    totals.weight += weight;
  }
  return totals;
}

/** Cuts points that ascend by prediction into about `parts` groups of equal length, and never through a tie. */
export function groupTotals(ascending: readonly Point[], parts: number): Totals[] {
  const groups: Totals[] = [];
  for (let part = 1, start = 0; start < ascending.length; part++) {
    let end = Math.ceil((part * ascending.length) / parts);
    if (end <= start) continue;
    while (end < ascending.length && ascending[end].predicted === ascending[end - 1].predicted) end++;
    groups.push(totalsOf(ascending.slice(start, end)));
    start = end;
  }
  return groups;
}

/** The more `events` there are to share among them, the more groups. */
export function groupMeans(ascending: readonly Point[], events: number): GroupMeans {
  const parts = Math.max(MIN_GROUPS, Math.min(MAX_GROUPS, Math.floor(events / MIN_GROUP_EVENTS)));
  const groups = groupTotals(ascending, parts);
  return {
    predicted: groups.map(({ predicted, weight }) => rounded(predicted / weight)),
    observed: groups.map(({ observed, weight }) => rounded(observed / weight)),
    rows: groups.map(({ weight }) => rounded(weight)),
  };
}
