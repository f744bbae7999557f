// DLRM: Naumov et al., 2019, arXiv 1906.00091.
import { InputError } from "../base/errors.js";
import type { ModelDefinition } from "./definition.js";

export const dlrm: ModelDefinition = {
  build(ops, { dense, embeddings, dims, labelCount }, settings) {
    const bottom = ops.mlp("bottom", dense, settings.bottom);
    const widths = bottom.width > 0 ? [...dims, bottom.width] : dims;
    if (new Set(widths).size > 1) {
      throw new InputError(
        `dlrm multiplies vectors of one width, but the rows and the last of model.bottom have widths ${[...new Set(widths)].join(" and ")}; make them equal, or use --model dcnv2`,
      );
    }
    if (widths.length === 1 && dims.length === 1) {
      throw new InputError("dlrm multiplies pairs of features, and the data has only one; use --model dcnv2");
    }
    const pairs = ops.dots(ops.concat(bottom, embeddings), widths[0]);
    return ops.linear("logit", ops.mlp("hidden", ops.concat(bottom, pairs), settings.hidden), labelCount);
  },
};
