// How often the training rows had an id, or a combination of ids, and what their labels were. The feature only gives the
// ids to count by. Its table holds the counts, and the graph turns them into numbers.
import { z } from "zod";
import { sum } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { width } from "../../base/setting-types.js";
import { keyPath, quote } from "../../base/words.js";
import type { Label } from "../../data/label.js";
import type { FeatureKind } from "../feature-kind.js";
import { addCombinedIds, findParts, partKeys, parts } from "../parts.js";

/** Each class adds to every id's memory, so the rarest of more classes than this are counted together. */
const MAX_COUNTED_CLASSES = 8;

/** How many counts an id has for one label. */
export function countWidth({ values }: Label): number {
  return values.kind === "class" ? Math.min(MAX_COUNTED_CLASSES, values.classes.length) : 2;
}

// It reads other features, and no column.
const saved = z.object({
  kind: z.literal("rate"),
  name: z.string(),
  /** How many counts an id has, for all labels. */
  dim: width,
  inputs: z.array(z.string()).length(0),
  parts,
});

export const rateKind = {
  type: "rate" as const,
  keys: partKeys,
  saved,

  async fit(input) {
    const { name, labels, bucketsOnly } = input;
    if (bucketsOnly)
      throw new InputError(
        `${keyPath(["features", name])} is a rate, which gives numbers, but this model takes only ids and buckets; choose another model.type, such as "dcnv2", or remove the rate`,
      );
    return { kind: "rate", name, dim: sum(labels.map(countWidth)), inputs: [], parts: findParts(input, 1) };
  },

  tableUse: ({ name, dim }) => ({ name, table: name, dim, pooling: "sum", counts: true }),
  encode: ({ parts }, plan) => addCombinedIds(parts, plan),
  describe: ({ parts }) => `count and label rate of ${parts.map(quote).join(" with ")}`,
} satisfies FeatureKind<z.infer<typeof saved>, typeof partKeys>;
