import { logLoss, sigmoid } from "../base/logits.js";
import { withCommas } from "../base/words.js";
import type { Batch } from "../data/loader/batch.js";
import type { Schema } from "../features/schema.js";
import { Auc } from "./auc.js";
import { GroupedAuc } from "./grouped-auc.js";

/** Over the rows that have the label, each counting once. A figure is null where those rows do not define it. */
export interface TaskMetrics {
  auc: number | null;
  logloss: number | null;
  /** The area under the precision-recall curve, as average precision. */
  pr_auc: number | null;
  /** The log loss over that of always predicting the observed rate. Below 1 is better than that. */
  normalized_entropy: number | null;
  /** Predicted positives over observed ones. */
  calibration: number | null;
  /** The mean AUC within the values of `data.group`, weighted by their rows. */
  grouped_auc: number | null;
}

/** The top-level figures are the first label's. */
export interface Evaluation extends TaskMetrics {
  rows: number;
  skipped_rows: number;
  tasks: Record<string, TaskMetrics>;
}

class Task {
  readonly auc = new Auc();
  readonly grouped = new GroupedAuc();
  rows = 0;
  positives = 0;
  predicted = 0;
  loss = 0;

  result(): TaskMetrics {
    const { rows, positives } = this;
    const rate = positives / rows;
    const entropy = -rate * Math.log(rate) - (1 - rate) * Math.log(1 - rate);
    return {
      auc: this.auc.value(),
      logloss: rows > 0 ? this.loss / rows : null,
      pr_auc: this.auc.averagePrecision(),
      normalized_entropy: entropy > 0 ? this.loss / rows / entropy : null,
      calibration: positives > 0 ? this.predicted / positives : null,
      grouped_auc: this.grouped.value(),
    };
  }
}

export class Metrics {
  rows = 0;
  readonly #tasks: Task[];

  constructor(private readonly schema: Pick<Schema, "labels" | "group">) {
    this.#tasks = schema.labels.map(() => new Task());
  }

  /** `logits` are row by row, a column for each label. */
  add(logits: Float32Array, { rows, labels, groups }: Pick<Batch, "rows" | "labels" | "groups">): void {
    const isGrouped = this.schema.group !== undefined;
    for (let row = 0, at = 0; row < rows; row++) {
      for (const task of this.#tasks) {
        const [logit, label] = [logits[at], labels[at++]];
        if (Number.isNaN(label)) continue;
        task.rows++;
        task.positives += label;
        task.predicted += sigmoid(logit);
        task.loss += logLoss(logit, label);
        task.auc.add(logit, label);
        if (isGrouped) task.grouped.add(logit, label, groups[2 * row], groups[2 * row + 1]);
      }
    }
    this.rows += rows;
  }

  result(skipped: number): Evaluation {
    const tasks = this.schema.labels.map(({ name }, task) => [name, this.#tasks[task].result()] as const);
    return { rows: this.rows, ...tasks[0][1], tasks: Object.fromEntries(tasks), skipped_rows: skipped };
  }
}

const NAMES = {
  auc: "AUC",
  logloss: "log loss",
  pr_auc: "PR-AUC",
  normalized_entropy: "normalised entropy",
  calibration: "calibration",
  grouped_auc: "grouped AUC",
} as const;

function describeTask(task: TaskMetrics, keys: (keyof TaskMetrics)[]): string {
  if (task.logloss === null) return "no row has this label";
  const figures = keys.flatMap((key) => (task[key] === null ? [] : [`${NAMES[key]} ${task[key].toFixed(4)}`]));
  return [...(task.auc === null ? ["AUC undefined (only one class is present)"] : []), ...figures].join(", ");
}

export function describeMetrics({ tasks, rows }: Evaluation, detail: "brief" | "full" = "brief"): string {
  const keys = (Object.keys(NAMES) as (keyof TaskMetrics)[]).slice(0, detail === "brief" ? 2 : undefined);
  const entries = Object.entries(tasks);
  const parts = entries.map(([label, task]) => `${entries.length > 1 ? `${label}: ` : ""}${describeTask(task, keys)}`);
  return `${parts.join(detail === "brief" ? "; " : ";\n")}, on ${withCommas(rows)} rows`;
}
