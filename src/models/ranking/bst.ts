// Behavior Sequence Transformer: Chen et al., 2019, arXiv 1905.06874. It is DIN with a transformer for the attention.
import { defineModel } from "../define.js";
import { DEEP, withDefault } from "../settings.js";
import { din } from "./din.js";

export const bst = defineModel({
  ...din,
  name: "bst",
  settings: { ...DEEP, sequence_pooling: withDefault(DEEP.sequence_pooling, "transformer") },
});
