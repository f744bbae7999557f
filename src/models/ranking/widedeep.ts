// Wide & Deep: Cheng et al., 2016, arXiv 1606.07792.
import { defineModel } from "../define.js";
import { WIDE } from "../settings.js";

export const widedeep = defineModel({
  name: "widedeep",
  settings: WIDE,
  bucketsOnly: true,
  wide: true,
  build(ops, { embeddings, wide, outputWidth }, { hidden, final_hidden }) {
    const linear = ops.sum(wide, outputWidth);
    const deep = ops.mlp("hidden", embeddings, hidden);
    if (final_hidden.length === 0) return ops.add(linear, ops.linear("logit", deep, outputWidth));
    return ops.linear("logit", ops.mlp("final", ops.concat(linear, deep), final_hidden), outputWidth);
  },
});
