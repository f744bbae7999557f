// What the kinds of feature that have embeddings share.
import { z } from "zod";
import { name, width } from "../base/setting-types.js";

const pooling = z.enum(["sum", "mean"]);

export const poolingSetting = z.enum([...pooling.options, "attention", "transformer"]);

export const tableUseSchema = z.object({
  name: z.string(),
  table: z.string(),
  dim: width,
  pooling,
  /** Whether a batch has a weight for each of its ids. */
  weighted: z.literal(true).optional(),
});

/** A feature's look-up of its ids in an embedding table. */
export interface TableUse extends z.infer<typeof tableUseSchema> {
  /** Whether the table holds a rate's label counts in place of learned values. `dim` is then the width of their totals. */
  counts?: true;
}

export const tableSettings = {
  table: name.describe(
    "Features that name one table share its ids and embeddings. Default: the feature's name, or the table of the ids that `column` names.",
  ),
  dim: width.describe("The width of the feature's embeddings. Default `model.embedding_dim`."),
  pooling: poolingSetting.describe(
    "How a list's embeddings are combined; `attention` and `transformer` are for sequences. Default `sum`, and `model.sequence_pooling` for a sequence.",
  ),
};

export function pickTableUse({ name, table, dim, pooling, weighted }: TableUse): TableUse {
  return { name, table, dim, pooling, ...(weighted && { weighted }) };
}
