// The figures at the top of a report.
import { sum } from "../../base/arrays.js";
import type { Entry } from "../history.js";
import { formatDuration } from "../progress.js";
import { type Content, type Html, html } from "./html.js";
import { compact, NONE, type Run, runName, table, whole } from "./parts.js";

/** `best` picks the best of several runs' values. */
const METRICS = [
  { key: "auc", title: "AUC", best: Math.max },
  { key: "logloss", title: "Log loss", best: Math.min },
  { key: "pr_auc", title: "PR AUC", best: Math.max },
  { key: "grouped_auc", title: "Grouped AUC", best: Math.max },
  { key: "normalized_entropy", title: "Normalized entropy", best: Math.min },
  { key: "calibration", title: "Predicted ÷ observed" },
];

function evaluationOf({ summary, history }: Run): Entry["eval"] {
  return summary?.eval ?? history.findLast((entry) => entry.eval)?.eval;
}

function factsOf({ history, summary }: Run): [string, string][] {
  const last = history.at(-1);
  // A history that begins after a resume has not timed all of the rows.
  const rate = last?.seconds && history[0].step === 1 ? last.rows / last.seconds : undefined;
  const tableRows = summary
    ? sum(summary.tables.map(({ rows }) => rows))
    : history.findLast((entry) => entry.table_rows !== undefined)?.table_rows;
  const known = (value: number | undefined, format: (value: number) => string): string =>
    value === undefined ? NONE : format(value);
  return [
    ["Rows trained", known(last?.rows, compact)],
    ["Time", known(last?.seconds, formatDuration)],
    ["Rows a second", known(rate, compact)],
    ["Table rows", known(tableRows, compact)],
  ];
}

function tiles(run: Run): Html {
  const [label, task] = Object.entries(evaluationOf(run)?.tasks ?? {})[0] ?? [];
  const scores = task ? METRICS.slice(0, 2).map(({ key, title }) => [title, task[key]?.toFixed(4) ?? NONE, label]) : [];
  return html`<dl class="tiles">${[...scores, ...factsOf(run)].map(
    ([title, value, of]) =>
      html`<div><dt>${title}${of !== undefined && html` <span>${of}</span>`}</dt><dd>${value}</dd></div>`,
  )}</dl>`;
}

function comparison(runs: readonly Run[]): Html {
  const rows = runs.map((run) => [
    runName(run),
    run.config.get("model.type") ?? NONE,
    run.summary ? compact(run.summary.parameters) : NONE,
    ...factsOf(run).map(([, value]) => value),
  ]);
  const head = ["Run", "Model", "Dense weights", ...factsOf(runs[0]).map(([title]) => title)];
  return html`<div class="card">${table(head, rows)}</div>`;
}

function scores(runs: readonly Run[]): Content {
  const found = runs.flatMap((run) => {
    const { rows = 0, tasks = {} } = evaluationOf(run) ?? {};
    return Object.entries(tasks).map(([label, task]) => ({ run, label, rows, task }));
  });
  if (found.length === 0)
    return html`<p class="notice">There was nothing to evaluate on. Train with --eval DATA or train.holdout to see how good the model is.</p>`;
  const metrics = METRICS.filter(({ key }) => found.some(({ task }) => typeof task[key] === "number"));
  const rows = found.map(({ run, label, rows, task }) => {
    const cells = metrics.map(({ key, best }) => {
      const rivals = found.flatMap((other) => (other.label === label ? (other.task[key] ?? []) : []));
      const text = task[key]?.toFixed(4) ?? NONE;
      return rivals.length > 1 && best?.(...rivals) === task[key] ? html`<strong>${text}</strong>` : text;
    });
    const isHeldOut = Number(run.config.get("train.holdout")) > 0 && !(run.summary && run.config.has("data.eval"));
    const scored = `${whole(rows)}${isHeldOut ? " held out" : ""}`;
    return [...(runs.length > 1 ? [runName(run)] : []), label, ...cells, scored];
  });
  const head = [...(runs.length > 1 ? ["Run"] : []), "Label", ...metrics.map(({ title }) => title), "Rows scored"];
  return html`<div class="card">${table(head, rows)}</div>`;
}

function noticeOf({ name, summary, history }: Run): Content {
  const step = history.at(-1)?.step ?? 0;
  if (summary && summary.step >= step) return false;
  const text = summary
    ? `${name} trained to step ${whole(step)}; its scores, curves and tables are those of step ${whole(summary.step)}.`
    : `${name} has not ended: it was last seen at step ${whole(step)}. Curves and importance come at its end.`;
  return html`<p class="notice">${text}</p>`;
}

export function overview(runs: readonly Run[]): Html {
  return html`<section class="overview">${runs.map(noticeOf)}${
    runs.length > 1 ? [scores(runs), comparison(runs)] : [tiles(runs[0]), scores(runs)]
  }</section>`;
}
