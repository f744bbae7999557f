// Joins the tasks' heads to a model's outputs.
import type { GraphBuilder } from "../graph/builder.js";
import type { Graph } from "../graph/graph.js";
import type { Tensor } from "../graph/ops.js";
import type { Head, Task } from "./task.js";
import { taskOffsets } from "./tasks.js";

/**
 * Finishes a graph from each member's outputs. The graph's outputs come from their mean, and hold the tasks' columns side
 * by side. Each loss is named after its label, and is the sum of the members' own.
 */
export function buildHeads(ops: GraphBuilder, members: readonly Tensor[], tasks: readonly Task[]): Graph {
  const labels = ops.input("labels", tasks.length, { kind: "labels" });
  const lossWeights = ops.input("loss_weights", tasks.length, { kind: "lossWeights" });
  const offsets = taskOffsets(tasks);
  const headsOf = (outputs: Tensor): Head[] => {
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
    return tasks.map(({ name }) => headOf(name));
  };
  // Trained by the loss of their mean, the members would make up for each other's errors, as one larger model.
  const own = members.map(headsOf);
  const heads = members.length === 1 ? own[0] : headsOf(ops.affine(ops.add(...members), 1 / members.length, 0));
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
    losses: Object.fromEntries(tasks.map(({ name }, at) => [name, ops.add(...own.map((one) => one[at].loss))])),
  });
}
