// An id for each combination of other features' ids, such as a user with a genre.
import { z } from "zod";
import { quote } from "../../base/words.js";
import type { FeatureKind } from "../feature-kind.js";
import { addCombinedIds, findParts, partKeys, parts } from "../parts.js";
import { pickTableUse, tableUseSchema } from "../table-use.js";

// It reads other features, and no column.
const saved = z.object({
  kind: z.literal("cross"),
  ...tableUseSchema.shape,
  inputs: z.array(z.string()).length(0),
  parts: parts.min(2),
});

export const crossKind = {
  type: "cross" as const,
  keys: partKeys,
  saved,
  fit: async (input) => ({ kind: "cross", ...input.table, inputs: [], parts: findParts(input, 2) }),
  tableUse: (feature) => pickTableUse(feature),
  encode: ({ parts }, plan) => addCombinedIds(parts, plan),
  describe: ({ parts }) => `cross of ${parts.map(quote).join(" and ")}`,
} satisfies FeatureKind<z.infer<typeof saved>, typeof partKeys>;
