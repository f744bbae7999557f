import type { Curves } from "../metrics/curves/curves.js";
import { type Meter, Meters } from "../metrics/meter.js";
import { type Sample, scoreEach } from "./sample.js";
import type { LabelCurves } from "./summary.js";

interface DrawnTask {
  name: string;
  width: number;
  description: string;
  curveMeter(): Meter<Curves>;
}

/** Each label's curves, over the whole sample. */
export async function sampleCurves(sample: Sample, tasks: readonly DrawnTask[]): Promise<LabelCurves[]> {
  const meters = new Meters(tasks, (task) => task.curveMeter());
  await scoreEach(sample, (scores, batch) => meters.add(scores, batch));
  return meters.results().map((curves, at) => ({ label: tasks[at].name, task: tasks[at].description, ...curves }));
}
