// Free text, as the pooled embeddings of its words and pairs of words. The scanners turn it into their ids.
import { z } from "zod";
import type { FeatureKind } from "../feature-kind.js";
import { pickTableUse, tableUseSchema } from "../table-use.js";

const saved = z.object({ kind: z.literal("text"), ...tableUseSchema.shape, inputs: z.tuple([z.string()]) });

export const textKind = {
  type: "text" as const,
  reads: "text",
  keys: {},
  saved,
  fit: async ({ table, column }) => ({ kind: "text", ...table, inputs: [column] }),
  tableUse: (feature) => pickTableUse(feature),
  encode: ({ inputs: [column] }, plan) => plan.addColumnIds(column),
  describe: () => "text",
} satisfies FeatureKind<z.infer<typeof saved>>;
