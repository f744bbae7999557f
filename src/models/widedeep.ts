// Wide & Deep: Cheng et al., 2016, arXiv 1606.07792.
import { InputError } from "../base/errors.js";
import type { ModelDefinition } from "./definition.js";

export const widedeep: ModelDefinition = {
  wide: true,
  build(graph, { embeddings, wide, labelCount }, { hidden }) {
    if (labelCount > 1) throw new InputError("widedeep predicts one label; give one --label, or use --model dcnv2");
    const deep = graph.linear("logit", graph.mlp("hidden", embeddings, hidden), 1);
    return graph.add(graph.sum(wide), deep);
  },
};
