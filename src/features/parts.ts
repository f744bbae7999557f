// What crosses and rates share: both have an id for each combination of other features' ids.
import { z } from "zod";
import { grown } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { name } from "../base/setting-types.js";
import { keyPath, quote, suggest } from "../base/words.js";
import { findColumn } from "../data/column-names.js";
import { MAX_CROSS_PARTS } from "../native/scan/constants.js";
import type { EncodingPlan } from "./encoding-plan.js";
import type { FitInput, SettingsOf } from "./feature-kind.js";

export const parts = z.array(name).min(1).max(MAX_CROSS_PARTS);

export const partKeys = {
  columns: parts.describe("Of a cross or a rate: the features to combine. A number among them is put in buckets."),
};

/** The features that `columns` names, as the schema spells them. */
export function findParts({ name, settings, lookups }: FitInput<SettingsOf<typeof partKeys>>, least: 1 | 2): string[] {
  const [key, { columns = [] }] = [keyPath(["features", name, "columns"]), settings];
  if (columns.length < least) {
    const remedy = least === 1 ? "list the features to count by" : "list the two or more features to cross";
    throw new InputError(`${key} ${columns.length === 0 ? "is missing" : "has only one name"}; ${remedy}`);
  }
  return columns.map((part) => {
    const at = findColumn(lookups, part);
    if (at >= 0) return lookups[at];
    throw new InputError(
      `${key} names ${quote(part)}, which is no feature with ids or buckets, or is a cross that comes later; ${suggest(part, lookups)}`,
    );
  });
}

export function addCombinedIds(names: readonly string[], plan: EncodingPlan): void {
  const parts = Int32Array.from(names, (part) => plan.lookup(part));
  plan.addLookup((lookup) => (_, batch) => {
    const cross = (): number =>
      plan.kernels.crossIds({ rows: batch.rows, parts, lookup, offsets: batch.offsets, ids: batch.ids });
    const words = 2 * cross();
    if (words <= batch.ids.length) return;
    batch.ids = grown(batch.ids, words);
    cross();
  });
}
