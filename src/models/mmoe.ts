// Multi-gate mixture of experts: Ma et al., KDD 2018.
import type { ModelDefinition } from "./definition.js";
import { gate, requireTasks, times, towers } from "./experts.js";

export const mmoe: ModelDefinition = {
  build(ops, { dense, embeddings, labelCount }, { experts, expert_hidden, hidden }) {
    requireTasks("mmoe", labelCount);
    const x = ops.concat(dense, embeddings);
    const outputs = times(experts, (expert) => ops.mlp(`expert.${expert}`, x, expert_hidden));
    const mixed = times(labelCount, (task) => gate(ops, `gate.${task}`, x, outputs));
    return towers(ops, mixed, hidden);
  },
};
