// The graph's predictions in the form that programs get them, from `predict` and from a `Predictor`.
import type { Prediction, Task } from "../tasks/task.js";
import { taskOffsets, totalWidth } from "../tasks/tasks.js";

export type ClassPrediction = Exclude<Prediction, number>;

/** Each label is in the map for its kind of task, in the model's order, with an entry for each row. */
export interface LabelPredictions {
  /** Of binary labels. */
  probabilities: Map<string, Float64Array>;
  /** Of regression labels, in the label's own unit. */
  values: Map<string, Float64Array>;
  /** Of multi-class labels: the likeliest `class`, and the `probabilities` of all by name. */
  classes: Map<string, (ClassPrediction | null)[]>;
}

/** `predictions` is `[rows, the tasks' total width]`. A row of NaN gives NaN, or null for a class. */
export function predictionsByLabel(tasks: readonly Task[], predictions: Float32Array): LabelPredictions {
  const result: LabelPredictions = { probabilities: new Map(), values: new Map(), classes: new Map() };
  const width = totalWidth(tasks);
  const rows = predictions.length / width;
  for (const [number, offset] of taskOffsets(tasks).entries()) {
    const task = tasks[number];
    if (task.predicts === "class") {
      const classAt = (at: number): ClassPrediction | null =>
        Number.isNaN(predictions[at]) ? null : (task.prediction(predictions, at) as ClassPrediction);
      result.classes.set(
        task.name,
        Array.from({ length: rows }, (_, row) => classAt(row * width + offset)),
      );
    } else {
      const column = new Float64Array(rows);
      for (let row = 0; row < rows; row++) column[row] = task.prediction(predictions, row * width + offset) as number;
      result[task.predicts === "probability" ? "probabilities" : "values"].set(task.name, column);
    }
  }
  return result;
}
