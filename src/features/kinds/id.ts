// One id for each example, looked up in an embedding table.
import { z } from "zod";
import type { FeatureKind } from "../feature-kind.js";
import { pickTableUse, tableUseSchema } from "../table-use.js";

const saved = z.object({ kind: z.literal("id"), ...tableUseSchema.shape, inputs: z.tuple([z.string()]) });

export const idKind = {
  type: "id" as const,
  reads: "id",
  keys: {},
  saved,
  fit: async ({ table, column }) => ({ kind: "id", ...table, inputs: [column] }),
  tableUse: (feature) => pickTableUse(feature),
  encode: ({ inputs: [column] }, plan) => plan.addColumnIds(column),
  describe: () => "id",
} satisfies FeatureKind<z.infer<typeof saved>>;
