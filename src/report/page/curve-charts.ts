// A chart for each part of a label's curves, with a line for each run that has the part.
import { sum } from "../../base/arrays.js";
import type { Curves, GroupMeans } from "../../metrics/curves/curves.js";
import type { Content } from "./html.js";
import { chart, colorAt, type Line, type Run } from "./parts.js";

export interface RunCurves {
  run: Run;
  curves: Curves;
}

const GUIDE_COLOR = "#8b93a1";
/** The free space at the ends of an axis, as a share of its length. */
const MARGIN = 0.08;

const zip = (xs: number[] = [], ys: number[] = []): Line["points"] => xs.map((x, at) => [x, ys[at]]);

function diagonal(name: string, from: number, to: number): Line {
  return { name, color: GUIDE_COLOR, look: "guide", points: zip([from, to], [from, to]) };
}

/** Each bin's share of all, at its left edge, and a last point that closes the last bin. */
function histogram(bins: number[], from: number, to: number): Line["points"] {
  const total = sum(bins);
  return total > 0 ? [...bins, 0].map((size, bin) => [from + (bin * (to - from)) / bins.length, size / total]) : [];
}

function meansLine({ name, color }: Run, means: GroupMeans | undefined): Line {
  return { name, color, look: "dotted", points: zip(means?.predicted, means?.observed) };
}

function rocChart(all: readonly RunCurves[]): Content {
  const lines = all.map(({ run, curves: { roc } }): Line => {
    const points = zip(roc?.false_positive_rate, roc?.true_positive_rate);
    return { name: run.name, color: run.color, look: all.length > 1 ? undefined : "area", points };
  });
  return chart(
    "ROC curve",
    "The higher the curve, the better the model ranks.",
    { title: "False positive rate", range: [0, 1], isShare: true },
    { title: "True positive rate", range: [0, 1], isShare: true },
    [...lines, diagonal("chance", 0, 1)],
  );
}

function calibrationChart(all: readonly RunCurves[]): Content {
  const lines = all.map(({ run, curves }) => meansLine(run, curves.calibration));
  const end = Math.min(1, (1 + MARGIN) * Math.max(1e-6, ...lines.flatMap(({ points }) => points.flat())));
  return chart(
    "Calibration",
    "On the diagonal, scores equal the observed rates.",
    { title: "Mean score", range: [0, end], isShare: true },
    { title: "Observed rate", range: [0, end], isShare: true },
    [...lines, diagonal("perfect", 0, end)],
  );
}

function scoresChart(all: readonly RunCurves[]): Content {
  const lines = all.flatMap(({ run, curves: { scores } }) =>
    (["negatives", "positives"] as const).map((kind, at): Line => {
      const points = scores ? histogram(scores[kind], 0, scores.most) : [];
      return all.length > 1
        ? { name: `${run.name}: ${kind}`, color: run.color, look: at === 0 ? "dashed" : undefined, points }
        : { name: kind, color: colorAt(at), look: "steps", points };
    }),
  );
  return chart(
    "Score distribution",
    "The less the two overlap, the better.",
    { title: "Score", range: [0, null], isShare: true },
    { title: "Share of the class", range: [0, null], isShare: true },
    lines,
  );
}

function quantilesChart(all: readonly RunCurves[]): Content {
  const lines = all.map(({ run, curves }) => meansLine(run, curves.quantiles));
  const values = lines.flatMap(({ points }) => points.flat());
  const [lowest, highest] = [Math.min(...values), Math.max(...values)];
  const margin = MARGIN * (highest - lowest || Math.abs(highest) || 1);
  const range: [number, number] = [lowest - margin, highest + margin];
  return chart(
    "Predicted against observed",
    "Rows in groups. Below the diagonal, the model predicts too much.",
    { title: "Mean prediction", range },
    { title: "Mean label", range },
    [...lines, diagonal("perfect", ...range)],
  );
}

function residualsChart(all: readonly RunCurves[]): Content {
  const lines = all.map(({ run, curves: { residuals } }): Line => {
    const points = residuals ? histogram(residuals.rows, residuals.from, residuals.to) : [];
    return { name: run.name, color: run.color, look: "steps", points };
  });
  return chart(
    "Residuals",
    "The narrower around 0, the better. The extreme 1% at each end are left out.",
    { title: "Label minus prediction", range: [null, null] },
    { title: "Share of the rows", range: [0, null], isShare: true },
    lines,
  );
}

export const CURVE_CHARTS = [rocChart, calibrationChart, scoresChart, quantilesChart, residualsChart];
