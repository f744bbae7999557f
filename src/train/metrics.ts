import { Auc } from "./auc.js";

export interface TaskMetrics {
  /** Null where it is undefined: the rows have only one class. */
  auc: number | null;
  logloss: number;
}

/** The top-level figures are the first label's. */
export interface Evaluation extends TaskMetrics {
  rows: number;
  skipped_rows: number;
  tasks: Record<string, TaskMetrics>;
}

export class Metrics {
  rows = 0;
  readonly #aucs: Auc[];
  readonly #losses: Float64Array;

  constructor(private readonly labels: readonly string[]) {
    this.#aucs = labels.map(() => new Auc());
    this.#losses = new Float64Array(labels.length);
  }

  /** Both are row by row, a column for each label. */
  add(logits: Float32Array, labels: Float32Array): void {
    const tasks = this.labels.length;
    for (let at = 0; at < logits.length; at++) {
      const logit = logits[at];
      this.#aucs[at % tasks].add(logit, labels[at]);
      this.#losses[at % tasks] += Math.max(logit, 0) - logit * labels[at] + Math.log1p(Math.exp(-Math.abs(logit)));
    }
    this.rows += logits.length / tasks;
  }

  result(skipped: number): Evaluation {
    const tasks = this.labels.map(
      (label, task) => [label, { auc: this.#aucs[task].value(), logloss: this.#losses[task] / this.rows }] as const,
    );
    return { rows: this.rows, ...tasks[0][1], tasks: Object.fromEntries(tasks), skipped_rows: skipped };
  }
}

export function describeMetrics({ tasks, rows }: Evaluation): string {
  const entries = Object.entries(tasks);
  const parts = entries.map(([label, { auc, logloss }]) => {
    const area = auc === null ? "undefined (only one class is present)" : auc.toFixed(4);
    return `${entries.length > 1 ? `${label}: ` : ""}AUC ${area}, log loss ${logloss.toFixed(4)}`;
  });
  return `${parts.join("; ")}, on ${rows.toLocaleString("en-US")} rows`;
}
