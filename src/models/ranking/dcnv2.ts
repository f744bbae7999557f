// DCNv2, stacked: Wang et al., 2020, arXiv 2008.13535.

import { whole } from "../../base/setting-types.js";
import { defineModel } from "../define.js";
import { bottom, cross_layers, DEEP, modelSetting, withDefault } from "../settings.js";

export const dcnv2 = defineModel({
  name: "dcnv2",
  settings: {
    ...DEEP,
    bottom,
    cross_layers,
    cross_rank: withDefault(modelSetting(whole(0, 16_384), "The rank of each cross layer; 0 is one full matrix."), 32),
  },
  build(ops, { dense, embeddings, outputWidth }, { bottom, cross_layers, cross_rank, hidden }) {
    const x0 = ops.concat(ops.mlp("bottom", dense, bottom), embeddings);
    let x = x0;
    for (let layer = 0; layer < cross_layers; layer++) {
      const low = cross_rank > 0 ? ops.linear(`cross.${layer}.u`, x, cross_rank, { bias: false }) : x;
      x = ops.multiplyAdd(x0, ops.linear(`cross.${layer}.v`, low, x0.width), x);
    }
    return ops.linear("logit", ops.mlp("hidden", x, hidden), outputWidth);
  },
});
