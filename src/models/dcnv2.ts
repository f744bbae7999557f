// DCNv2, stacked: Wang et al., 2020, arXiv 2008.13535.
import type { ModelDefinition } from "./definition.js";

export const dcnv2: ModelDefinition = {
  wide: false,
  build(graph, { dense, embeddings, labelCount }, { bottom, cross_layers, cross_rank, hidden }) {
    const x0 = graph.concat(graph.mlp("bottom", dense, bottom), embeddings);
    let x = x0;
    for (let layer = 0; layer < cross_layers; layer++) {
      const low = cross_rank > 0 ? graph.linear(`cross.${layer}.u`, x, cross_rank, { bias: false }) : x;
      x = graph.multiplyAdd(x0, graph.linear(`cross.${layer}.v`, low, x0.width), x);
    }
    return graph.linear("logit", graph.mlp("hidden", x, hidden), labelCount);
  },
};
