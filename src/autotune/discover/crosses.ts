// Which combinations of features explain what the features alone do not. They are chosen greedily, one at a time.
import { sum } from "../../base/arrays.js";
import type { AdditiveModel } from "./additive-model.js";
import { type Groups, groupsOfPairs, roughlyCrossed } from "./groups.js";

const MAX_PARTS = 4;
/** A combination with hardly more groups than one of its sides is that side again, as a city with its country is. */
const MIN_GROWTH = 1.02;

/** A feature with one id, or one bucket, for each row. */
export interface Part {
  name: string;
  /** The column that it is made from. Two parts of one number are not crossed. */
  source: string;
  groups: Groups;
}

export interface Cross {
  parts: Part[];
  groups: Groups;
}

export interface CrossLimits {
  crosses: number;
  /** How often a combination may be measured. Each time is a pass over the rows. */
  passes: number;
}

/** One more part for a feature or for a cross. */
interface Candidate {
  base: Cross;
  part: Part;
  evidence: number;
  /** How many crosses had been chosen when it was measured. */
  round: number;
}

export function evidenceOf(groups: Groups, models: readonly AdditiveModel[]): number {
  return sum(models.map((model) => Math.max(0, model.evidence(groups))));
}

/** The same for the same parts in any order. */
const keyOf = (parts: readonly Part[]): string => JSON.stringify(parts.map(({ name }) => name).sort());

const alone = (part: Part): Cross => ({ parts: [part], groups: part.groups });

/** Undefined if it would tell the rows apart no better than one of its sides. */
function crossOf(base: Cross, part: Part): Cross | undefined {
  const groups = groupsOfPairs(base.groups.ofRow, part.groups.ofRow);
  const isNew = groups.count > MIN_GROWTH * Math.max(base.groups.count, part.groups.count);
  return isNew ? { parts: [...base.parts, part], groups } : undefined;
}

/** `parts` have the most promising first. The models must have their effects already, and get those of the crosses. */
export function findCrosses(parts: readonly Part[], models: readonly AdditiveModel[], limits: CrossLimits): Cross[] {
  const scratch = new Int32Array(parts[0]?.groups.ofRow.length ?? 0);
  const chosen: Cross[] = [];
  const candidates: Candidate[] = [];
  const tried = new Set<string>();
  let passes = 0;
  // The more combinations are tried, the more evidence chance alone gives the best of them.
  const threshold = (): number => Math.log(tried.size) + 2;
  const measure = (base: Cross, part: Part): void => {
    passes++;
    const evidence = evidenceOf(roughlyCrossed(base.groups, part.groups, scratch), models);
    if (evidence > threshold()) candidates.push({ base, part, evidence, round: chosen.length });
  };
  const propose = (base: Cross, part: Part): void => {
    const key = keyOf([...base.parts, part]);
    if (tried.has(key) || base.parts.some(({ source }) => source === part.source)) return;
    tried.add(key);
    measure(base, part);
  };

  // Half of the passes go to pairs, and the rest to growing the crosses that are chosen.
  for (const [index, part] of parts.entries())
    for (const other of parts.slice(0, index)) if (passes < limits.passes / 2) propose(alone(other), part);

  while (chosen.length < limits.crosses && candidates.length > 0) {
    const { base, part, round } = candidates.sort((a, b) => a.evidence - b.evidence).pop() as Candidate;
    // A chosen cross mostly lowers the evidence of the others, so only the leader needs measuring again.
    if (round < chosen.length) {
      measure(base, part);
      continue;
    }
    const cross = crossOf(base, part);
    if (!cross) continue;
    chosen.push(cross);
    for (const model of models) model.add(cross.groups);
    if (cross.parts.length < MAX_PARTS) for (const other of parts) if (passes < limits.passes) propose(cross, other);
  }
  return chosen;
}

/** Whether they are two names for one thing, as a job's title and its code are. */
function areSame({ groups: one }: Part, { groups: other }: Part): boolean {
  const most = MIN_GROWTH * Math.min(one.count, other.count);
  return Math.max(one.count, other.count) <= most && groupsOfPairs(one.ofRow, other.ofRow).count <= most;
}

/**
 * Pairs of the first parts, but of none that repeats an earlier one. Those with the most evidence, however weak, come first.
 * A pair that is among the crosses `found` counts towards the `limit`, and is left out.
 */
export function leadingPairs(
  parts: readonly Part[],
  models: readonly AdditiveModel[],
  limit: number,
  found: readonly Cross[],
): Cross[] {
  const known = new Set(found.map((cross) => keyOf(cross.parts)));
  const leaders: Part[] = [];
  for (const part of parts) {
    if ((leaders.length * (leaders.length - 1)) / 2 >= limit) break;
    if (!leaders.some((other) => other.source === part.source || areSame(other, part))) leaders.push(part);
  }
  const pairs = leaders.flatMap((part, at) => leaders.slice(0, at).map((other) => [other, part]));
  return pairs
    .slice(0, limit)
    .filter((pair) => !known.has(keyOf(pair)))
    .flatMap(([first, second]) => crossOf(alone(first), second) ?? [])
    .map((cross) => ({ ...cross, evidence: sum(models.map((model) => model.evidence(cross.groups))) }))
    .sort((a, b) => b.evidence - a.evidence);
}
