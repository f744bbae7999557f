// Deep & Cross: Wang et al., 2017, arXiv 1708.05123.
import { defineModel } from "../define.js";
import { cross_layers, DEEP, final_hidden } from "../settings.js";

export const dcn = defineModel({
  name: "dcn",
  settings: { ...DEEP, cross_layers, final_hidden },
  build(ops, { dense, embeddings, outputWidth }, { cross_layers, hidden, final_hidden }) {
    const x0 = ops.concat(dense, embeddings);
    let x = x0;
    for (let layer = 0; layer < cross_layers; layer++) {
      const weight = ops.linear(`cross.${layer}.w`, x, 1, { bias: false });
      x = ops.add(ops.mix(weight, x0), ops.bias(`cross.${layer}.b`, x0.width), x);
    }
    const joined = ops.concat(x, ops.mlp("hidden", x0, hidden));
    return ops.linear("logit", ops.mlp("final", joined, final_hidden), outputWidth);
  },
});
