// Progressive layered extraction: Tang et al., RecSys 2020.

import { whole } from "../../base/setting-types.js";
import type { Tensor } from "../../graph/ops.js";
import { defineModel } from "../define.js";
import { modelSetting, withDefault } from "../settings.js";
import { gate, MIXTURE, requireSeveralLabels, times, towers } from "./experts.js";

export const ple = defineModel({
  name: "ple",
  settings: {
    ...MIXTURE,
    experts: withDefault(MIXTURE.experts, 2),
    task_experts: withDefault(modelSetting(whole(1, 64), "The number of experts that each label has to itself."), 1),
    levels: withDefault(modelSetting(whole(1, 8), "The number of levels of experts."), 2),
  },
  build(ops, { dense, embeddings, labelWidths }, { experts, task_experts, expert_hidden, levels, hidden }) {
    requireSeveralLabels("ple", labelWidths.length);
    let common = ops.concat(dense, embeddings);
    let inputs = times(labelWidths.length, () => common);
    for (let level = 0; level < levels; level++) {
      const some = (owner: string, count: number, x: Tensor): Tensor[] =>
        times(count, (expert) => ops.mlp(`level.${level}.${owner}.${expert}`, x, expert_hidden));
      const shared = some("shared", experts, common);
      const own = inputs.map((x, task) => some(`task.${task}`, task_experts, x));
      inputs = inputs.map((x, task) => gate(ops, `level.${level}.gate.${task}`, x, [...own[task], ...shared]));
      if (level < levels - 1) common = gate(ops, `level.${level}.gate.shared`, common, [...own.flat(), ...shared]);
    }
    return towers(ops, inputs, hidden, labelWidths);
  },
});
