// Progressive layered extraction: Tang et al., RecSys 2020.
import type { Tensor } from "../graph/ops.js";
import type { ModelDefinition } from "./definition.js";
import { gate, requireTasks, times, towers } from "./experts.js";

export const ple: ModelDefinition = {
  build(ops, { dense, embeddings, labelCount }, { experts, task_experts, expert_hidden, levels, hidden }) {
    requireTasks("ple", labelCount);
    let common = ops.concat(dense, embeddings);
    let inputs = times(labelCount, () => common);
    for (let level = 0; level < levels; level++) {
      const some = (owner: string, count: number, x: Tensor): Tensor[] =>
        times(count, (expert) => ops.mlp(`level.${level}.${owner}.${expert}`, x, expert_hidden));
      const shared = some("shared", experts, common);
      const own = inputs.map((x, task) => some(`task.${task}`, task_experts, x));
      inputs = inputs.map((x, task) => gate(ops, `level.${level}.gate.${task}`, x, [...own[task], ...shared]));
      if (level < levels - 1) common = gate(ops, `level.${level}.gate.shared`, common, [...own.flat(), ...shared]);
    }
    return towers(ops, inputs, hidden);
  },
};
