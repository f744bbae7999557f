// What the training rows say about features: where to cut numbers, which features to combine, and which columns are noise.
import type { Design } from "../../config/design.js";
import { MIN_NOISE_COLUMNS } from "../../config/noise-columns.js";
import { findColumn } from "../../data/column-names.js";
import type { Records } from "../../data/records.js";
import { fitQuantiles } from "../../features/kinds/bucket.js";
import { tableUses } from "../../features/schema.js";
import type { Kernels } from "../../native/kernels.js";
import type { Effort } from "../effort.js";
import { AdditiveModel, type Target } from "./additive-model.js";
import { type Columns, columnsOf } from "./columns.js";
import { type Cross, evidenceOf, findCrosses, leadingPairs, type Part } from "./crosses.js";
import { findCuts } from "./cuts.js";
import { groupsOfNumbers } from "./groups.js";

/** Cuts and crosses are found for the first so many targets, as each costs a pass for every combination that is tried. */
const SEARCHED_TARGETS = 4;
/** Only this many features, those with the most evidence, are cut and combined. */
const MAX_PARTS = 64;
/** A number may be cut at any of this many quantiles, of this many of its values. */
const PLACES = { count: 256, values: 2 ** 17 };
/** In log-likelihood. Among one number's places, chance alone seldom gains this much. */
const MIN_CUT_GAIN = 6;
/** A cross divides each bucket's rows further, so a number with more buckets than twice this is also offered in this many. */
const COARSE_BUCKETS = 4;
/** An id with more values than this gets a rate. */
const MANY_VALUES = 50;
/** The share of the columns that pass for informative by chance, at most. */
const FALSE_DISCOVERIES = 0.1;

/** Features to count or look up together, and how many combinations of their values the rows had. */
export interface Combination {
  parts: string[];
  values: number;
}

/** A number's further buckets. */
export interface Buckets {
  name: string;
  column: string;
  edges: number[];
}

export interface Findings {
  /** How many were looked at. */
  rows: number;
  /** Where the labels change. */
  cuts: Buckets[];
  /** For combinations to use. */
  coarse: Buckets[];
  manyValued: Combination[];
  /** Those that explain what single features do not, the strongest first. */
  crosses: Combination[];
  /** Other pairs of the strongest features, the most promising first. Only a trial can tell whether they help. */
  pairs: Combination[];
  /** The columns that were measured, and showed no relation to any label or class, alone or in a cross. */
  silentColumns: string[];
}

export interface SearchOptions {
  design: Design;
  /** The columns of numbers that may get further buckets. */
  numbers: readonly string[];
  effort: Pick<Effort, "searchWork" | "crosses" | "pairs">;
  /** Otherwise the findings serve only to tell noise from signal. */
  mayDerive: boolean;
  kernels: Kernels;
}

type RankedPart = Part & { evidence: number };

const strongestFirst = (parts: RankedPart[]): RankedPart[] => parts.sort((a, b) => b.evidence - a.evidence);

/** A name like `wanted` that is not yet `taken`. It is added to those. */
export function claimName(wanted: string, taken: string[]): string {
  let name = wanted;
  while (findColumn(taken, name) >= 0) name += "_";
  taken.push(name);
  return name;
}

/** Every column, feature and table. */
export function namesIn({ schema, features }: Pick<Design, "schema" | "features">): string[] {
  const tables = tableUses(schema).map(({ table }) => table);
  return [
    ...new Set([...schema.header, ...Object.keys(features), ...schema.features.map(({ name }) => name), ...tables]),
  ];
}

function furtherBuckets(
  parts: readonly Part[],
  { numbersOf }: Columns,
  models: readonly AdditiveModel[],
  { design, numbers }: SearchOptions,
): Pick<Findings, "cuts" | "coarse"> {
  const found: Pick<Findings, "cuts" | "coarse"> = { cuts: [], coarse: [] };
  const taken = namesIn(design);
  for (const { source: column, groups } of parts.filter(({ name }) => findColumn(numbers, name) >= 0)) {
    const values = numbersOf(column);
    const some = [...values.subarray(0, PLACES.values)].filter((value) => !Number.isNaN(value));
    const places = fitQuantiles(some, PLACES.count);
    // A number with few values has a bucket for each already.
    const cuts =
      places.length < groups.count ? [] : findCuts(values, places, models, MIN_CUT_GAIN + Math.log(numbers.length));
    if (cuts.length > 0) found.cuts.push({ name: claimName(`${column}_cuts`, taken), column, edges: cuts });
    if (groups.count > 2 * COARSE_BUCKETS)
      found.coarse.push({
        name: claimName(`${column}_coarse`, taken),
        column,
        edges: fitQuantiles(some, COARSE_BUCKETS),
      });
  }
  return found;
}

/** The e-BH procedure (Wang and Ramdas, 2022): the more sources have evidence, the less each one needs. */
function informativeSources(ranked: readonly RankedPart[]): string[] {
  const best = new Map(ranked.toReversed().map(({ source, evidence }) => [source, evidence]));
  const sources = [...best].sort((a, b) => b[1] - a[1]);
  const last = sources.findLastIndex(
    ([, evidence], at) => evidence > Math.log(sources.length / (at + 1) / FALSE_DISCOVERIES),
  );
  return sources.slice(0, last + 1).map(([source]) => source);
}

/** Those that matter to any of the targets, each of which takes a share of the false discoveries. */
function sourcesFor(targets: readonly Target[], parts: readonly Part[]): string[] {
  return targets.flatMap((target) => {
    const model = new AdditiveModel(target);
    const ranked = parts.map((part) => ({ ...part, evidence: model.evidence(part.groups) - Math.log(targets.length) }));
    return informativeSources(strongestFirst(ranked));
  });
}

const combinationOf = ({ parts, groups }: Cross): Combination => ({
  parts: parts.map(({ name }) => name),
  values: groups.count,
});

/** Looks at the records at `starts`, which must be in a random order. */
export function findFeatures(words: Records["words"], starts: Int32Array, options: SearchOptions): Findings {
  const { design, effort, kernels } = options;
  const columns = columnsOf(words, starts, design, kernels);
  const models = columns.targets.slice(0, SEARCHED_TARGETS).map((target) => new AdditiveModel(target));
  const rank = (parts: readonly Part[]): RankedPart[] =>
    parts.map((part) => ({ ...part, evidence: evidenceOf(part.groups, models) }));
  const partsOf = (buckets: Buckets[]): RankedPart[] =>
    rank(
      buckets.map(({ name, column, edges }) => ({
        name,
        source: column,
        groups: groupsOfNumbers(columns.numbersOf(column), edges),
      })),
    );

  const own = strongestFirst(rank(columns.parts));
  const { cuts, coarse } = furtherBuckets(own.slice(0, MAX_PARTS), columns, models, options);
  const [cutParts, coarseParts] = [partsOf(cuts), partsOf(coarse)];
  // The evidence of cuts is too high, as they were placed where it is greatest. Having any is what counts.
  const informative = new Set([
    ...informativeSources(strongestFirst([...own, ...coarseParts])),
    ...sourcesFor(columns.hasAllTargets ? columns.targets.slice(SEARCHED_TARGETS) : [], columns.parts),
    ...cutParts.map(({ source }) => source),
  ]);
  const measured = new Set(columns.hasAllTargets ? columns.parts.map(({ source }) => source) : []);
  const silentAlone = [...measured].filter((source) => !informative.has(source));
  const single = { rows: starts.length, cuts, coarse };
  // A cross could then change nothing: there is a signal, and too little noise for any to be left out.
  if (!options.mayDerive && informative.size > 0 && silentAlone.length < MIN_NOISE_COLUMNS)
    return { ...single, manyValued: [], crosses: [], pairs: [], silentColumns: silentAlone };

  const leading = [...own.slice(0, MAX_PARTS), ...cutParts];
  for (const model of models) {
    // Features with few values go first, so that those with many take only what is left.
    for (const { groups } of leading.toSorted((a, b) => a.groups.count - b.groups.count)) model.add(groups);
    model.refit();
  }
  const passes = effort.searchWork / (starts.length * models.length);
  const crosses = findCrosses(strongestFirst([...leading, ...coarseParts]), models, {
    crosses: effort.crosses,
    passes,
  });

  const coarsest = own
    .slice(0, MAX_PARTS)
    .map((part) => coarseParts.find(({ source }) => source === part.name) ?? part);
  const pairs = leadingPairs(coarsest, models, effort.pairs, crosses);
  const crossed = new Set(crosses.flatMap(({ parts }) => parts.map(({ source }) => source)));
  const manyValued = own.filter(
    ({ name, groups }) => groups.count > MANY_VALUES && findColumn(options.numbers, name) < 0,
  );
  return {
    ...single,
    manyValued: manyValued
      .slice(0, effort.crosses)
      .map(({ name, groups }) => ({ parts: [name], values: groups.count })),
    crosses: crosses.map(combinationOf),
    pairs: pairs.map(combinationOf),
    silentColumns: silentAlone.filter((source) => !crossed.has(source)),
  };
}
