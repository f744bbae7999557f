// Wide & Deep: Cheng et al., 2016, arXiv 1606.07792.
import type { ModelDefinition } from "./definition.js";

export const widedeep: ModelDefinition = {
  wide: true,
  build(ops, { embeddings, wide, labelCount }, { hidden, final_hidden }) {
    const linear = ops.sum(wide, labelCount);
    const deep = ops.mlp("hidden", embeddings, hidden);
    if (final_hidden.length === 0) return ops.add(linear, ops.linear("logit", deep, labelCount));
    return ops.linear("logit", ops.mlp("final", ops.concat(linear, deep), final_hidden), labelCount);
  },
};
