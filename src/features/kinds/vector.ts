// A vector of numbers, such as another model's embedding, scaled into dense columns.
import { z } from "zod";
import { asFloats } from "../../base/arrays.js";
import type { FeatureKind } from "../feature-kind.js";
import { fitVectorScale, vectorScaler, vectorScaleSchema, vectorSettings } from "../vector/scale.js";

const saved = z.object({
  kind: z.literal("vector"),
  name: z.string(),
  inputs: z.tuple([z.string()]),
  ...vectorScaleSchema.shape,
});

export const vectorKind = {
  type: "vector" as const,
  reads: "vector",
  keys: vectorSettings,
  saved,

  fit: async (input) =>
    input.bucketsOnly
      ? undefined
      : { kind: "vector", name: input.name, inputs: [input.column], ...(await fitVectorScale(input)) },

  fittedSettings: ({ means, deviations }) => ({ means, deviations }),

  // The last column is 1 where the whole vector is missing.
  denseWidth: ({ means }) => means.length + 1,

  encode(feature, plan) {
    const [word, width, scale] = [plan.wordOf(feature.inputs[0]), feature.means.length, vectorScaler(feature)];
    plan.addDense(width + 1, (first, stride) => ({ records, starts }, { rows, dense }) => {
      const floats = asFloats(records);
      for (let row = 0, to = first; row < rows; row++, to += stride)
        dense[to + width] = Number(scale(floats, starts[row] + word, dense, to));
    });
  },

  describe: ({ means }) => `vector of ${means.length}`,
} satisfies FeatureKind<z.infer<typeof saved>, typeof vectorSettings>;
