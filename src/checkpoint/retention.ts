import type { Listed } from "./listing.js";
import type { Manifest } from "./manifest.js";
import type { CheckpointSettings } from "./settings.js";

export type Kept = Listed & Pick<Manifest, "timestamp" | "cost_ms">;

/**
 * What to keep of a list, oldest first, in which each delta follows its parent. The latest two bases keep their
 * deltas, even past `max_to_keep`: the older chain is what a resume falls back to.
 */
export function retain(list: readonly Kept[], config: CheckpointSettings, bestStep: number | undefined): Kept[] {
  const { max_to_keep, keep_every_n_hours } = config;
  const chains: Kept[][] = [];
  for (const entry of list) {
    if (entry.type === "base" || chains.length === 0) chains.push([]);
    chains[chains.length - 1].push(entry);
  }
  const best = list.findLast((entry) => entry.step === bestStep);
  const periodOf = (chain: Kept[] | undefined): number | undefined =>
    chain && Math.floor(chain[0].timestamp / (3600 * keep_every_n_hours));
  return chains.flatMap((chain, at) => {
    const age = chains.length - 1 - at;
    if (age === 0 || (age === 1 && chain.length > 1)) return chain;
    const opensPeriod = keep_every_n_hours > 0 && periodOf(chain) !== periodOf(chains[at - 1]);
    const keepsBase = max_to_keep === 0 || age < max_to_keep || opensPeriod;
    return chain.slice(0, Math.max(Number(keepsBase), best ? chain.indexOf(best) + 1 : 0));
  });
}
