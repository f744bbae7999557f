import type { Prediction, Task } from "../../tasks/task.js";
import { taskOffsets, totalWidth } from "../../tasks/tasks.js";

/**
 * The body of an answer, in the form of its request: by instance or by column. `predictions` is
 * `[instances, the tasks' total width]`. As in TensorFlow Serving, a model's only label is given without its name.
 */
export function answerJson(tasks: readonly Task[], predictions: Float32Array, byColumn: boolean): string {
  const width = totalWidth(tasks);
  const columns = taskOffsets(tasks).map((offset, task) => {
    const column: Prediction[] = [];
    for (let at = offset; at < predictions.length; at += width) column.push(tasks[task].prediction(predictions, at));
    return column;
  });
  const [first] = columns;
  if (tasks.length === 1) return JSON.stringify(byColumn ? { outputs: first } : { predictions: first });
  const byLabel = (valueFor: (column: Prediction[]) => unknown): object =>
    Object.fromEntries(tasks.map(({ name }, task) => [name, valueFor(columns[task])]));
  if (byColumn) return JSON.stringify({ outputs: byLabel((column) => column) });
  return JSON.stringify({ predictions: first.map((_, instance) => byLabel((column) => column[instance])) });
}
