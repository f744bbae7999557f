// An id for each combination of other features' ids, such as a user with a genre.
import { z } from "zod";
import { grown } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { name } from "../../base/setting-types.js";
import { keyPath, quote, suggest } from "../../base/words.js";
import { findColumn } from "../../data/column-names.js";
import { MAX_CROSS_PARTS } from "../../native/scan/constants.js";
import type { FeatureKind } from "../feature-kind.js";
import { pickTableUse, tableUseSchema } from "../table-use.js";

const parts = z.array(name).min(2).max(MAX_CROSS_PARTS);

const keys = { columns: parts.describe("Of a cross: the features to combine. A number among them is put in buckets.") };

// It reads other features, and no column.
const saved = z.object({
  kind: z.literal("cross"),
  ...tableUseSchema.shape,
  inputs: z.array(z.string()).length(0),
  parts,
});

export const crossKind = {
  type: "cross" as const,
  keys,
  saved,

  async fit({ name, settings: { columns }, table, lookups }) {
    const key = keyPath(["features", name, "columns"]);
    if (columns === undefined) throw new InputError(`${key} is missing; list the two or more features to cross`);
    const parts = columns.map((part) => {
      const at = findColumn(lookups, part);
      if (at >= 0) return lookups[at];
      throw new InputError(
        `${key} names ${quote(part)}, which is no feature with ids or buckets, or is a cross that comes later; ${suggest(part, lookups)}`,
      );
    });
    return { kind: "cross", ...table, inputs: [], parts };
  },

  tableUse: (feature) => pickTableUse(feature),

  encode(feature, plan) {
    const parts = Int32Array.from(feature.parts, (part) => plan.lookup(part));
    plan.addLookup((lookup) => (_, batch) => {
      const cross = (): number =>
        plan.kernels.crossIds({ rows: batch.rows, parts, lookup, offsets: batch.offsets, ids: batch.ids });
      const words = 2 * cross();
      if (words <= batch.ids.length) return;
      batch.ids = grown(batch.ids, words);
      cross();
    });
  },

  describe: ({ parts }) => `cross of ${parts.map(quote).join(" and ")}`,
} satisfies FeatureKind<z.infer<typeof saved>, typeof keys>;
