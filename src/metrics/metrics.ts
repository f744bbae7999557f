import { sum } from "../base/arrays.js";
import { count } from "../base/words.js";
import { formatMetric, HEADLINE_METRICS, METRIC_NAMES, METRICS, type MetricName, type TaskMetrics } from "./figures.js";
import type { Meter } from "./meter.js";

/** The top-level figures are the first label's. */
export interface Evaluation extends TaskMetrics {
  rows: number;
  skipped_rows: number;
  tasks: Record<string, TaskMetrics>;
}

/** What measuring needs of a task. */
export interface MeasuredTask {
  name: string;
  /** Its columns in the model's scores. */
  width: number;
  meter(): Meter;
}

/** The part of a batch that scores are measured against. */
export interface LabeledRows {
  rows: number;
  /** `[rows, labels]`. A missing label is NaN. */
  labels: Float32Array;
  /** `[rows, labels]`, or empty where every label counts once. */
  labelWeights?: Float32Array;
  /** `[rows, 2]`: the words of each row's group. */
  groups: Int32Array;
}

const NO_FIGURES = Object.fromEntries(METRIC_NAMES.map((key) => [key, null])) as Record<MetricName, null>;

/** Accumulates the figures of all of a model's tasks, a batch at a time. */
export class Metrics {
  #rows = 0;
  readonly #meters: Meter[];

  constructor(
    private readonly tasks: readonly MeasuredTask[],
    private readonly isGrouped = false,
  ) {
    this.#meters = tasks.map((task) => task.meter());
  }

  /** `scores` is `[rows, the sum of the tasks' widths]`. */
  add(scores: Float32Array, { rows, labels, labelWeights, groups }: LabeledRows): void {
    const rowWidth = sum(this.tasks.map(({ width }) => width));
    let firstColumn = 0;
    for (const [task, meter] of this.#meters.entries()) {
      for (let row = 0; row < rows; row++) {
        const cell = row * this.tasks.length + task;
        const weight = labelWeights?.length ? labelWeights[cell] : 1;
        if (Number.isNaN(labels[cell]) || weight === 0) continue;
        const at = row * rowWidth + firstColumn;
        if (this.isGrouped) meter.add(scores, at, labels[cell], weight, groups[2 * row], groups[2 * row + 1]);
        else meter.add(scores, at, labels[cell], weight);
      }
      firstColumn += this.tasks[task].width;
    }
    this.#rows += rows;
  }

  result(skippedRows: number): Evaluation {
    const tasks = this.tasks.map(
      ({ name }, task) => [name, { ...NO_FIGURES, ...this.#meters[task].result() }] as const,
    );
    return { rows: this.#rows, ...tasks[0][1], tasks: Object.fromEntries(tasks), skipped_rows: skippedRows };
  }
}

function describeTask(task: TaskMetrics, keys: readonly MetricName[]): string {
  const figures = keys.flatMap((key) =>
    task[key] === null ? [] : `${METRICS[key].title} ${formatMetric(key, task[key])}`,
  );
  if (figures.length === 0) return "no row has this label";
  const lacksAuc = task.logloss !== null && task.accuracy === null && task.auc === null;
  return [...(lacksAuc ? ["AUC undefined (only one class is present)"] : []), ...figures].join(", ");
}

export function describeMetrics({ tasks, rows }: Evaluation, detail: "brief" | "full" = "brief"): string {
  const keys = detail === "brief" ? HEADLINE_METRICS : METRIC_NAMES;
  const entries = Object.entries(tasks);
  const parts = entries.map(([label, task]) => `${entries.length > 1 ? `${label}: ` : ""}${describeTask(task, keys)}`);
  return `${parts.join(detail === "brief" ? "; " : ";\n")}, on ${count(rows, "row")}`;
}
