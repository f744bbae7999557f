// Any number of ids for each example, whose embeddings are pooled into one, each times its weight if it has one.
import { z } from "zod";
import { asFloats, grown } from "../../base/arrays.js";
import { ListCell } from "../../native/scan/constants.js";
import type { EncodingStep } from "../encoding-plan.js";
import type { FeatureKind } from "../feature-kind.js";
import { pickTableUse, tableUseSchema } from "../table-use.js";

const saved = z.object({ kind: z.literal("list"), ...tableUseSchema.shape, inputs: z.tuple([z.string()]) });

/** Gives the ids of a look-up the weights of the list at `word`. For a mean, a row's weights add up to 1 in size. */
function copyWeights(word: number, lookup: number, isMean: boolean): EncodingStep {
  return ({ records, starts }, batch) => {
    const { rows, offsets } = batch;
    batch.idWeights = grown(batch.idWeights, offsets[(lookup + 1) * rows]);
    const [floats, weights] = [asFloats(records), batch.idWeights];
    for (let row = 0; row < rows; row++) {
      const count = records[starts[row] + word + ListCell.count];
      const from = starts[row] + records[starts[row] + word + ListCell.offset] + 2 * count;
      const to = offsets[lookup * rows + row];
      let total = 0;
      for (let at = 0; isMean && at < count; at++) total += Math.abs(floats[from + at]);
      for (let at = 0; at < count; at++) weights[to + at] = floats[from + at] / (total || 1);
    }
  };
}

export const listKind = {
  type: "ids" as const,
  reads: "ids",
  keys: {},
  saved,

  async fit({ table, column, parsed }) {
    const isWeighted = parsed?.type === "ids" && parsed.weighted;
    return { kind: "list", ...table, ...(isWeighted && { weighted: true }), inputs: [column] };
  },

  tableUse: (feature) => pickTableUse(feature),

  encode({ name, inputs: [column], weighted, pooling }, plan) {
    plan.addColumnIds(column);
    if (weighted) plan.addStep(copyWeights(plan.wordOf(column), plan.lookup(name), pooling === "mean"));
  },

  describe: ({ weighted }) => (weighted ? "list of weighted ids" : "list of ids"),
} satisfies FeatureKind<z.infer<typeof saved>>;
