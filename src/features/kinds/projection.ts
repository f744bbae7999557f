// A vector, for a model that takes only ids. Each position is an id, and the scaled element is its weight, so pooling
// is a learned linear map of the vector. Factorization machines take real values in this way.
import { z } from "zod";
import { asFloats, grown } from "../../base/arrays.js";
import type { FeatureKind } from "../feature-kind.js";
import { pickTableUse, tableUseSchema } from "../table-use.js";
import { fitVectorScale, vectorScaler, vectorScaleSchema, vectorSettings } from "../vector/scale.js";

const saved = z.object({
  kind: z.literal("projection"),
  ...tableUseSchema.shape,
  inputs: z.tuple([z.string()]),
  ...vectorScaleSchema.shape,
});

export const projectionKind = {
  type: "vector" as const,
  reads: "vector",
  keys: vectorSettings,
  saved,

  async fit(input) {
    if (!input.bucketsOnly) return undefined;
    const table = { ...input.table, pooling: "sum", weighted: true } as const;
    return { kind: "projection", ...table, inputs: [input.column], ...(await fitVectorScale(input)) };
  },

  fittedSettings: ({ means, deviations }) => ({ means, deviations }),

  tableUse: (feature) => pickTableUse(feature),

  encode(feature, plan) {
    const [word, width, scale] = [plan.wordOf(feature.inputs[0]), feature.means.length, vectorScaler(feature)];
    plan.addLookup((lookup) => ({ records, starts }, batch) => {
      const { rows, offsets } = batch;
      let end = offsets[lookup * rows];
      batch.ids = grown(batch.ids, 2 * (end + rows * width));
      batch.idWeights = grown(batch.idWeights, end + rows * width);
      const [floats, ids, weights] = [asFloats(records), batch.ids, batch.idWeights];
      for (let row = 0; row < rows; row++) {
        if (scale(floats, starts[row] + word, weights, end)) {
          // A missing vector is the id -1, as a missing number's bucket is.
          ids.fill(-1, 2 * end, 2 * end + 2);
          weights[end++] = 1;
        } else {
          for (let position = 0; position < width; position++, end++) {
            ids[2 * end] = position;
            ids[2 * end + 1] = 0;
          }
        }
        offsets[lookup * rows + row + 1] = end;
      }
    });
  },

  describe: ({ means }) => `vector of ${means.length}, projected`,
} satisfies FeatureKind<z.infer<typeof saved>, typeof vectorSettings>;
