// DeepFM: Guo et al., 2017, arXiv 1703.04247.
import { InputError } from "../../base/errors.js";
import { option } from "../../base/option-names.js";
import { defineModel } from "../define.js";
import { WIDE } from "../settings.js";

export const deepfm = defineModel({
  name: "deepfm",
  settings: WIDE,
  bucketsOnly: true,
  wide: true,
  build(ops, { embeddings, wide, dims, outputWidth }, { hidden, final_hidden }) {
    const [dim, ...others] = new Set(dims);
    if (others.length > 0) {
      throw new InputError(
        `deepfm multiplies embeddings of one width, but they have widths ${[dim, ...others].join(" and ")}; make them equal, or use ${option("model.type", "dcnv2")}`,
      );
    }
    // The products of all pairs are half the square of the sum, less half the sum of the squares.
    const total = ops.sum(embeddings, dim);
    const squares = ops.sum(ops.multiply(embeddings, embeddings), dim);
    const twice = ops.multiplyAdd(total, total, ops.multiply(squares, ops.constant(-1, dim)));
    const pairs = ops.multiply(twice, ops.constant(0.5, dim));
    const linear = ops.sum(wide, outputWidth);
    const deep = ops.mlp("hidden", embeddings, hidden);
    if (final_hidden.length > 0)
      return ops.linear("logit", ops.mlp("final", ops.concat(linear, pairs, deep), final_hidden), outputWidth);
    return ops.add(
      linear,
      ops.mix(ops.sum(pairs), ops.constant(1, outputWidth)),
      ops.linear("logit", deep, outputWidth),
    );
  },
});
