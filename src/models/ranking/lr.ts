// Logistic regression: an embedding is one weight for each output.
import { InputError } from "../../base/errors.js";
import { option } from "../../base/option-names.js";
import { defineModel } from "../define.js";
import { base_rates } from "../settings.js";

export const lr = defineModel({
  name: "lr",
  settings: { base_rates },
  bucketsOnly: true,
  build(ops, { embeddings, dims, outputWidth }) {
    if (dims.some((dim) => dim !== outputWidth))
      throw new InputError(
        `lr has one weight for each id and output; remove the features' dim, or use ${option("model.type", "widedeep")}`,
      );
    return ops.add(ops.sum(embeddings, outputWidth), ops.bias("logit", outputWidth));
  },
});
