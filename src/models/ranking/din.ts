// Deep Interest Network: Zhou et al., 2018, arXiv 1706.06978. Its attention is in ../sequences/, for any model to use.
import { defineModel } from "../define.js";
import { DEEP, withDefault } from "../settings.js";

export const din = defineModel({
  name: "din",
  settings: { ...DEEP, sequence_pooling: withDefault(DEEP.sequence_pooling, "attention") },
  needsSequence: true,
  build: (ops, { dense, embeddings, outputWidth }, { hidden }) =>
    ops.linear("logit", ops.mlp("hidden", ops.concat(dense, embeddings), hidden), outputWidth),
});
