// The charts of a run's history.
import type { Entry } from "../history.js";
import type { Content, Html } from "./html.js";
import { type Axis, chart, colorAt, grid, type Line, type Run, section } from "./parts.js";

const LARGEST_TABLES = 4;
const SPANS = 60;

type Figure = (entry: Entry) => number | null | undefined;

/** Runs may differ in their batch size, so several are compared by rows. */
function timeAxis(runs: readonly Run[]): Axis {
  return { title: runs.length > 1 ? "Rows trained" : "Step", range: [0, null] };
}

/** A line for each run and figure. One run tells its figures apart by colour, and several by their look. */
function linesOf(runs: readonly Run[], figures: [name: string, Figure, look?: Line["look"]][]): Line[] {
  return runs.flatMap((run) =>
    figures.map(([name, figure, look], at) => ({
      name: runs.length === 1 ? name : figures.length > 1 ? `${run.name}: ${name}` : run.name,
      color: runs.length === 1 ? colorAt(at) : run.color,
      look: runs.length > 1 && look === "area" ? undefined : look,
      points: run.history.flatMap((entry): Line["points"] => {
        const value = figure(entry);
        return typeof value === "number" ? [[runs.length > 1 ? entry.rows : entry.step, value]] : [];
      }),
    })),
  );
}

/** The training loss is the mean over the labels too. */
function meanLogLoss(entry: Entry): number | undefined {
  const losses = Object.values(entry.eval?.tasks ?? {}).flatMap(({ logloss }) => logloss ?? []);
  return losses.length > 0 ? losses.reduce((a, b) => a + b) / losses.length : undefined;
}

/** Rates that are far apart in size still show their schedule. */
function asShareOfPeak({ name, points, ...line }: Line): Line {
  const peak = points.reduce((most, [, rate]) => Math.max(most, rate), 0);
  return {
    ...line,
    name: `${name} (peak ${Number(peak.toPrecision(3))})`,
    points: points.map(([x, rate]) => [x, peak && rate / peak]),
  };
}

/** Joins the losses and rates of neighbouring entries, as those of single steps are mostly noise. */
function smoothed(run: Run): Run {
  const span = (run.history.at(-1)?.rows ?? 0) / SPANS;
  let group = { rows: 0, loss: 0, seconds: 0 };
  const history = run.history.map(({ loss, rows_per_second: rate, ...entry }, at): Entry => {
    const rows = entry.rows - (run.history[at - 1]?.rows ?? 0);
    if (typeof loss !== "number" || !rate) return entry;
    group = { rows: group.rows + rows, loss: group.loss + loss * rows, seconds: group.seconds + rows / rate };
    if (at > 0 && group.rows < span && at < run.history.length - 1) return entry;
    const joined = { ...entry, loss: group.loss / group.rows, rows_per_second: group.rows / group.seconds };
    // The last point is not left to a short remainder.
    if ((run.history.at(-1) as Entry).rows - entry.rows >= span / 2) group = { rows: 0, loss: 0, seconds: 0 };
    return joined;
  });
  return { ...run, history };
}

export function training(all: readonly Run[]): Html {
  const runs = all.map(smoothed);
  const x = timeAxis(runs);
  const labels = new Set(
    runs.flatMap(({ history }) => history.flatMap((entry) => Object.keys(entry.eval?.tasks ?? {}))),
  );
  const losses = linesOf(runs, [
    ["training", ({ loss }) => loss],
    ["evaluation", meanLogLoss, "dotted"],
  ]);
  const aucs = linesOf(
    runs,
    [...labels].map((label) => [label, (entry) => entry.eval?.tasks[label]?.auc, "dotted"]),
  );
  const sources = new Set(
    runs.map(({ config }) => (Number(config.get("train.holdout")) > 0 ? "held-out" : "evaluation")),
  );
  const hint = aucs.some(({ points }) => points.length > 1) ? "0.5 is chance." : "Set train.eval_every for a curve.";
  const aucNote = `On the ${[...sources].join(" or ")} rows. ${hint}`;
  return section(
    "Training",
    grid(2, [
      chart("Loss", "If evaluation rises while training falls, the model overfits.", x, { title: "Log loss" }, losses),
      chart("AUC", aucNote, x, { title: "AUC" }, aucs),
    ]),
  );
}

export function pace(all: readonly Run[]): Html {
  const runs = all.map(smoothed);
  const x = timeAxis(runs);
  const rates = linesOf(runs, [
    ["layers", ({ dense_lr }) => dense_lr],
    ["table rows", ({ sparse_lr }) => sparse_lr, "dashed"],
  ]).map(asShareOfPeak);
  const speeds = linesOf(runs, [["rows a second", ({ rows_per_second }) => rows_per_second, "area"]]);
  return section(
    "Schedule and speed",
    grid(2, [
      chart(
        "Learning rates",
        "After the schedule.",
        x,
        { title: "Share of the peak", range: [0, null], isShare: true },
        rates,
      ),
      chart("Throughput", "Reading included.", x, { title: "Rows a second", range: [0, null] }, speeds),
    ]),
  );
}

export function tablesOverTime(runs: readonly Run[]): Content {
  const x = timeAxis(runs);
  const sizes = Object.entries((runs.length === 1 && runs[0].history.findLast(({ tables }) => tables)?.tables) || {});
  const largest = sizes.length > 1 ? sizes.sort((a, b) => b[1] - a[1]).slice(0, LARGEST_TABLES) : [];
  const growth = linesOf(runs, [
    ["all tables", ({ table_rows }) => table_rows, "area"],
    ...largest.map(([name]): [string, Figure] => [name, ({ tables }) => tables?.[name]]),
  ]);
  const hits = linesOf(runs, [["hit rate", ({ hit_rate }) => hit_rate]]);
  return grid(2, [
    chart("Growth", "Ids that have a row.", x, { title: "Table rows", range: [0, null] }, growth),
    chart(
      "Hit rate",
      "A step's distinct ids whose row was in memory.",
      x,
      { title: "Hits", range: [0, 1], isShare: true },
      hits,
    ),
  ]);
}
