// The terms of pooling's gradient, in the order in which a GPU adds them. Each id of a batch is one term.
import { type Bags, forEachBag } from "../table/bags.js";
import { Combiner, Lookup } from "../table/constants.js";

export interface SortTermsArgs extends Bags {
  /** Of the pooled gradient. */
  stride: number;
  /** `[keys + 1]`. Gets each key's first term, and then the number of terms. */
  starts: Int32Array;
  /** For each term, they get where its gradient starts, and what that is multiplied by. */
  addresses: Int32Array;
  scales: Float32Array;
}

/**
 * A stable sort of the terms by key. Returns 1 if they have scales. If not, as no feature is weighted and no mean has
 * several ids, `scales` is left as it is.
 */
export function sortTerms(args: SortTermsArgs): number {
  const { offsets, lookups, inverse, weights = [], stride, starts, addresses, scales } = args;
  let isScaled = false;
  starts.fill(0);
  forEachBag(args, "all", (lookup, _, bag) => {
    const combiner = lookups[lookup + Lookup.combiner];
    isScaled ||= combiner === Combiner.weighted || (combiner === Combiner.mean && offsets[bag + 1] - offsets[bag] > 1);
    for (let id = offsets[bag]; id < offsets[bag + 1]; id++) starts[inverse[id] + 1]++;
  });
  for (let key = 1; key < starts.length; key++) starts[key] += starts[key - 1];
  const next = starts.slice();
  forEachBag(args, "all", (lookup, row, bag) => {
    const combiner = lookups[lookup + Lookup.combiner];
    const share = combiner === Combiner.mean ? 1 / (offsets[bag + 1] - offsets[bag]) : 1;
    for (let id = offsets[bag]; id < offsets[bag + 1]; id++) {
      const at = next[inverse[id]]++;
      addresses[at] = row * stride + lookups[lookup + Lookup.column];
      if (isScaled) scales[at] = combiner === Combiner.weighted ? weights[id] : share;
    }
  });
  return Number(isScaled);
}
