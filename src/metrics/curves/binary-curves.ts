import { sigmoid } from "../../base/logits.js";
import type { Meter } from "../meter.js";
import type { Curves } from "./curves.js";
import { groupMeans, groupTotals, MAX_GROUPS, MIN_GROUP_EVENTS, type Point, rounded, totalsOf } from "./points.js";

const ROC_POINTS = 200;
/** The score axis reaches at least this far, so that it has a length. */
const MIN_HIGHEST_SCORE = 1e-6;

function rocOf(ascending: readonly Point[]): Curves["roc"] {
  const [negatives, positives] = [[0], [0]];
  for (const [at, { observed, weight }] of groupTotals(ascending, ROC_POINTS).reverse().entries()) {
    negatives.push(negatives[at] + weight - observed);
    positives.push(positives[at] + observed);
  }
  const shares = (sums: number[]): number[] => sums.map((part) => rounded(part / sums[sums.length - 1]));
  return { false_positive_rate: shares(negatives), true_positive_rate: shares(positives) };
}

function distributionOf(ascending: readonly Point[], events: number): Curves["scores"] {
  const highest = Math.max(MIN_HIGHEST_SCORE, ascending.at(-1)?.predicted ?? 0);
  const power = 10 ** Math.floor(Math.log10(highest));
  const most = rounded(Math.ceil(highest / power) * power);
  const bins = events < 2 * MAX_GROUPS * MIN_GROUP_EVENTS ? MAX_GROUPS : 2 * MAX_GROUPS;
  const [negatives, positives] = [new Float64Array(bins), new Float64Array(bins)];
  for (const { predicted, observed, weight } of ascending) {
    const bin = Math.min(bins - 1, Math.floor((predicted / most) * bins));
    negatives[bin] += weight * (1 - observed);
    positives[bin] += weight * observed;
  }
  return { most, negatives: Array.from(negatives, rounded), positives: Array.from(positives, rounded) };
}

/** The ROC curve, the calibration curve and the distribution of the scores. The score is a logit. */
export class BinaryCurves implements Meter<Curves> {
  readonly #points: Point[] = [];

  add(scores: Float32Array, at: number, label: number, weight: number): void {
    this.#points.push({ predicted: sigmoid(scores[at]), observed: label, weight });
  }

  result(): Curves {
    const ascending = this.#points.sort((a, b) => a.predicted - b.predicted);
    const { observed: positives, weight } = totalsOf(ascending);
    const rarerClass = Math.min(positives, weight - positives);
    return {
      rows: ascending.length,
      positives: rounded(positives),
      roc: rarerClass > 0 ? rocOf(ascending) : null,
      calibration: groupMeans(ascending, rarerClass),
      scores: distributionOf(ascending, rarerClass),
    };
  }
}
