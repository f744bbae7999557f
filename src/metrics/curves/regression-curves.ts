import type { Meter } from "../meter.js";
import type { Curves } from "./curves.js";
import { groupMeans, type Point, rounded } from "./points.js";

const RESIDUAL_BINS = { min: 10, max: 40 };
/** This share of the rows is left out at each end, or a few outliers would squeeze all others into one bin. */
const TAIL_SHARE = 0.01;

function residualsOf(points: readonly Point[]): Curves["residuals"] {
  const residualOf = ({ observed, predicted }: Point): number => observed - predicted;
  const sorted = Float64Array.from(points, residualOf).sort();
  const tail = Math.floor(TAIL_SHARE * sorted.length);
  const [from, to] = [sorted[tail], sorted[sorted.length - 1 - tail]];
  if (!(from < to)) return undefined;
  const bins = Math.max(RESIDUAL_BINS.min, Math.min(RESIDUAL_BINS.max, Math.round(Math.sqrt(points.length) / 2)));
  const rows = new Float64Array(bins);
  for (const point of points) {
    const place = (residualOf(point) - from) / (to - from);
    if (place >= 0 && place <= 1) rows[Math.min(bins - 1, Math.floor(place * bins))] += point.weight;
  }
  return { from: rounded(from), to: rounded(to), rows: Array.from(rows, rounded) };
}

/** Predicted against observed by quantile, and the distribution of the residuals. The score is the prediction. */
export class RegressionCurves implements Meter<Curves> {
  readonly #points: Point[] = [];

  add(scores: Float32Array, at: number, label: number, weight: number): void {
    this.#points.push({ predicted: scores[at], observed: label, weight });
  }

  result(): Curves {
    const ascending = this.#points.sort((a, b) => a.predicted - b.predicted);
    const rows = ascending.length;
    return { rows, quantiles: groupMeans(ascending, rows), residuals: residualsOf(ascending) };
  }
}
