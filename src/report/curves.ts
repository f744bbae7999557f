// The ROC curve, the calibration curve and the distribution of one label's scores.

import { sum } from "../base/arrays.js";
import { sigmoid } from "../base/logits.js";
import type { Curves } from "./summary.js";

const ROC_POINTS = 200;
const MAX_GROUPS = 20;
/** Fewer positives or negatives than this in a group of the calibration curve would show only noise. */
const GROUP_EVENTS = 50;

/** Ascending probabilities of the negatives, and of the positives. */
type ByClass = [Float64Array, Float64Array];

const rounded = (value: number): number => Number(value.toPrecision(5));

const rarerOf = ([negatives, positives]: ByClass): number => Math.min(negatives.length, positives.length);

/** Cuts the rows, ascending, into about `parts` groups and never through a tie. Gives each class's rows up to each cut. */
function cuts([negatives, positives]: ByClass, parts: number): [number, number][] {
  const all = new Float64Array(negatives.length + positives.length);
  all.set(negatives);
  all.set(positives, negatives.length);
  all.sort();
  const found: [number, number][] = [[0, 0]];
  let [low, high] = [0, 0];
  for (let part = 1; part <= parts; part++) {
    const edge = all[Math.ceil((part * all.length) / parts) - 1];
    while (negatives[low] <= edge) low++;
    while (positives[high] <= edge) high++;
    if (low + high > sum(found[found.length - 1])) found.push([low, high]);
  }
  return found;
}

function rocOf(scores: ByClass): Curves["roc"] {
  if (scores.some(({ length }) => length === 0)) return null;
  const points = cuts(scores, ROC_POINTS).reverse();
  const [false_positive_rate, true_positive_rate] = scores.map(({ length }, label) =>
    points.map((point) => rounded(1 - point[label] / length)),
  );
  return { false_positive_rate, true_positive_rate };
}

function calibrationOf(scores: ByClass): Curves["calibration"] {
  const ends = cuts(scores, Math.max(3, Math.min(MAX_GROUPS, Math.floor(rarerOf(scores) / GROUP_EVENTS))));
  const groups = ends.slice(1).map((end, at) => scores.map((one, label) => one.subarray(ends[at][label], end[label])));
  const rows = groups.map(([negatives, positives]) => negatives.length + positives.length);
  return {
    predicted: groups.map((group, at) => rounded(sum(group.map(sum)) / rows[at])),
    observed: groups.map(([, positives], at) => rounded(positives.length / rows[at])),
    rows,
  };
}

function distributionOf(scores: ByClass): Curves["scores"] {
  const highest = Math.max(1e-6, ...scores.map((one) => one.at(-1) ?? 0));
  const power = 10 ** Math.floor(Math.log10(highest));
  const most = rounded(Math.ceil(highest / power) * power);
  const binCount = rarerOf(scores) < 2 * MAX_GROUPS * GROUP_EVENTS ? MAX_GROUPS : 2 * MAX_GROUPS;
  const [negatives, positives] = scores.map((one) => {
    const bins = new Array<number>(binCount).fill(0);
    for (const score of one) bins[Math.min(binCount - 1, Math.floor((score / most) * binCount))]++;
    return bins;
  });
  return { most, negatives, positives };
}

/** Rows without this label, which have NaN, are left out. */
export function curvesOf(label: string, logits: Float32Array, labels: Float32Array): Curves {
  const scores = [0, 1].map((value) =>
    new Float64Array(logits.filter((logit, row) => labels[row] === value && !Number.isNaN(logit))).map(sigmoid).sort(),
  ) as ByClass;
  return {
    label,
    rows: scores[0].length + scores[1].length,
    positives: scores[1].length,
    roc: rocOf(scores),
    calibration: calibrationOf(scores),
    scores: distributionOf(scores),
  };
}
