// Joins the tasks' heads to a model's outputs.
import type { GraphBuilder } from "../graph/builder.js";
import type { Graph } from "../graph/graph.js";
import type { Tensor } from "../graph/ops.js";
import type { Head, Task } from "./task.js";
import { taskOffsets } from "./tasks.js";

/** Finishes a graph. Its outputs hold the tasks' columns side by side, and each loss is named after its label. */
export function buildHeads(ops: GraphBuilder, outputs: Tensor, tasks: readonly Task[]): Graph {
  const labels = ops.input("labels", tasks.length, { kind: "labels" });
  const lossWeights = ops.input("loss_weights", tasks.length, { kind: "lossWeights" });
  const offsets = taskOffsets(tasks);
  const built = new Map<string, Head>();
  // A head may ask for one that comes later in the list.
  const headOf = (label: string): Head => {
    const at = tasks.findIndex(({ name }) => name === label);
    const head =
      built.get(label) ??
      tasks[at].head(ops, {
        outputs: ops.slice(outputs, offsets[at], tasks[at].width),
        label: ops.slice(labels, at, 1),
        lossWeight: ops.affine(ops.slice(lossWeights, at, 1), tasks[at].weight, 0),
        headOf,
      });
    built.set(label, head);
    return head;
  };
  const heads = tasks.map(({ name }) => headOf(name));
  const joined = (part: keyof Head): Tensor => ops.concat(...heads.map((head) => head[part] ?? head.predictions));
  const predictions = joined("predictions");
  const isSampled = heads.some((head) => head.trainingPredictions);
  return ops.build({
    outputs: {
      predictions,
      scores: joined("scores"),
      training_predictions: isSampled ? joined("trainingPredictions") : predictions,
      training_scores: joined("trainingScores"),
    },
    losses: Object.fromEntries(tasks.map(({ name }, at) => [name, heads[at].loss])),
  });
}
