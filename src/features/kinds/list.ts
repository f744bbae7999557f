// Any number of ids for each example, whose embeddings are pooled into one.
import { z } from "zod";
import type { FeatureKind } from "../feature-kind.js";
import { pickTableUse, tableUseSchema } from "../table-use.js";

const saved = z.object({ kind: z.literal("list"), ...tableUseSchema.shape, inputs: z.tuple([z.string()]) });

export const listKind = {
  type: "ids" as const,
  reads: "ids",
  keys: {},
  saved,
  fit: async ({ table, column }) => ({ kind: "list", ...table, inputs: [column] }),
  tableUse: (feature) => pickTableUse(feature),
  encode: ({ inputs: [column] }, plan) => plan.addColumnIds(column),
  describe: () => "list of ids",
} satisfies FeatureKind<z.infer<typeof saved>>;
