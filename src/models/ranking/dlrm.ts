// DLRM: Naumov et al., 2019, arXiv 1906.00091.
import { InputError } from "../../base/errors.js";
import { option } from "../../base/option-names.js";
import { defineModel } from "../define.js";
import { bottom, DEEP } from "../settings.js";

export const dlrm = defineModel({
  name: "dlrm",
  settings: { ...DEEP, bottom },
  build(ops, { dense, embeddings, dims, outputWidth }, settings) {
    const numbers = ops.mlp("bottom", dense, settings.bottom);
    const widths = numbers.width > 0 ? [...dims, numbers.width] : dims;
    if (new Set(widths).size > 1) {
      throw new InputError(
        `dlrm multiplies vectors of one width, but the embeddings and the last of model.bottom have widths ${[...new Set(widths)].join(" and ")}; make them equal, or use ${option("model.type", "dcnv2")}`,
      );
    }
    if (widths.length === 1 && dims.length === 1) {
      throw new InputError(
        `dlrm multiplies pairs of features, and the data has only one; use ${option("model.type", "dcnv2")}`,
      );
    }
    const pairs = ops.dots(ops.concat(numbers, embeddings), widths[0]);
    return ops.linear("logit", ops.mlp("hidden", ops.concat(numbers, pairs), settings.hidden), outputWidth);
  },
});
