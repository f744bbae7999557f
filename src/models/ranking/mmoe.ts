// Multi-gate mixture of experts: Ma et al., KDD 2018.
import { defineModel } from "../define.js";
import { gate, MIXTURE, requireSeveralLabels, times, towers } from "./experts.js";

export const mmoe = defineModel({
  name: "mmoe",
  settings: MIXTURE,
  build(ops, { dense, embeddings, labelWidths }, { experts, expert_hidden, hidden }) {
    requireSeveralLabels("mmoe", labelWidths.length);
    const x = ops.concat(dense, embeddings);
    const outputs = times(experts, (expert) => ops.mlp(`expert.${expert}`, x, expert_hidden));
    const mixed = times(labelWidths.length, (task) => gate(ops, `gate.${task}`, x, outputs));
    return towers(ops, mixed, hidden, labelWidths);
  },
});
