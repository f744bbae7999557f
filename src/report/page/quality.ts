// How good each label's scores are, and which columns they rest on.
import type { Curves } from "../summary.js";
import type { Content } from "./html.js";
import { bars, card, chart, colorAt, grid, type Line, type Run, section, titleFor, whole } from "./parts.js";

interface Studied {
  run: Run;
  curves: Curves;
}

const zip = (xs: number[], ys: number[]): Line["points"] => xs.map((x, at) => [x, ys[at]]);

function diagonal(name: string, end: number): Line {
  return { name, color: "#8b93a1", look: "guide", points: zip([0, end], [0, end]) };
}

function rocChart(studied: readonly Studied[]): Content {
  const lines = studied.map(({ run, curves: { roc } }): Line => {
    const points = roc ? zip(roc.false_positive_rate, roc.true_positive_rate) : [];
    return { name: run.name, color: run.color, look: studied.length > 1 ? undefined : "area", points };
  });
  return chart(
    "ROC curve",
    "The higher, the better it ranks.",
    { title: "False positive rate", range: [0, 1], isShare: true },
    { title: "True positive rate", range: [0, 1], isShare: true },
    [...lines, diagonal("chance", 1)],
  );
}

function calibrationChart(studied: readonly Studied[]): Content {
  const lines = studied.map(({ run, curves: { calibration } }): Line => {
    const points = zip(calibration.predicted, calibration.observed);
    return { name: run.name, color: run.color, look: "dotted", points };
  });
  const end = Math.min(1, 1.08 * Math.max(1e-6, ...lines.flatMap(({ points }) => points.flat())));
  return chart(
    "Calibration",
    "On the diagonal, scores come true.",
    { title: "Mean score", range: [0, end], isShare: true },
    { title: "Observed rate", range: [0, end], isShare: true },
    [...lines, diagonal("perfect", end)],
  );
}

function distributionChart(studied: readonly Studied[]): Content {
  const lines = studied.flatMap(({ run, curves: { scores, rows, positives } }) =>
    (["negatives", "positives"] as const).map((kind, at): Line => {
      const [bins, total] = [scores[kind], [rows - positives, positives][at]];
      const points = [...bins, 0].map((size, bin): [number, number] => [
        (bin * scores.most) / bins.length,
        size / total,
      ]);
      const style: Omit<Line, "points"> =
        studied.length > 1
          ? { name: `${run.name}: ${kind}`, color: run.color, look: at === 0 ? "dashed" : undefined }
          : { name: kind, color: colorAt(at), look: "steps" };
      return { ...style, points: total > 0 ? points : [] };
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

function importanceCard(run: Run, runs: readonly Run[], label: string): Content {
  const title = titleFor("Which features matter", run, runs);
  const found = run.summary?.importance.find((one) => one.label === label);
  if (!found)
    return card(title, "Not measured: with so large a model, it would have cost too much of so short a run.", false);
  const all = found.columns.map(({ name, increase, error }) => ({
    name,
    value: increase,
    text: increase.toFixed(4).replace(/^-(?=[0.]*$)/, ""),
    isFaint: increase <= 2 * error,
  }));
  const note = `The rise in log loss when a column is shuffled, on ${whole(found.rows)} rows. Faint ones are within two standard errors of 0.`;
  return card(title, note, bars(all, run.color));
}

export function quality(runs: readonly Run[]): Content {
  const all = runs.flatMap((run) => (run.summary?.curves ?? []).map((curves) => ({ run, curves })));
  return [...new Set(all.map(({ curves }) => curves.label))].map((label) => {
    const studied = all.filter(({ curves }) => curves.label === label);
    return section(`Predicting ${label}`, [
      grid(3, [rocChart(studied), calibrationChart(studied), distributionChart(studied)]),
      grid(
        2,
        studied.map(({ run }) => importanceCard(run, runs, label)),
      ),
    ]);
  });
}
