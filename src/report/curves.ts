import { Meters } from "../metrics/meter.js";
import type { Task } from "../tasks/task.js";
import { type EvaluationSample, scoreEach } from "./sample.js";
import type { LabelCurves } from "./summary.js";

/** Each label's curves, over the whole sample. */
export async function sampleCurves(sample: EvaluationSample, tasks: readonly Task[]): Promise<LabelCurves[]> {
  const meters = new Meters(tasks, (task) => task.curveMeter());
  await scoreEach(sample, (scores, batch) => meters.add(scores, batch));
  return meters.results().map((curves, at) => ({ label: tasks[at].name, task: tasks[at].description, ...curves }));
}
