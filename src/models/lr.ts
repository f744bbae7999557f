// Logistic regression: a row is one weight for each label.
import { InputError } from "../base/errors.js";
import type { ModelDefinition } from "./definition.js";

export const lr: ModelDefinition = {
  build(ops, { embeddings, dims, labelCount }) {
    if (dims.some((dim) => dim !== labelCount))
      throw new InputError(
        "lr has one weight for each id and label; remove the features' dim, or use --model widedeep",
      );
    return ops.add(ops.sum(embeddings, labelCount), ops.bias("logit", labelCount));
  },
};
