// Ties each sequence to other features: the sequence that it is parallel to, and its candidate.
import { InputError } from "../../base/errors.js";
import { defined } from "../../base/objects.js";
import { keyPath, quote, suggest } from "../../base/words.js";
import { findColumn } from "../../data/column-names.js";
import type { ParsedColumn } from "../../data/column-types.js";
import type { SequenceFeature } from "../kinds/sequence.js";
import { type Feature, kindOf } from "../registry.js";
import type { FeatureConfig } from "../settings.js";

type Sections = ReadonlyMap<string, FeatureConfig>;

const isSequence = (feature: Feature): feature is SequenceFeature => feature.kind === "sequence";

/** The one of `choices` that a key of the sequence names, if the key is set. */
function namedBy<Choice extends Feature>(
  { name }: SequenceFeature,
  key: "parallel_to" | "candidate",
  sections: Sections,
  choices: readonly Choice[],
  noun: string,
): Choice | undefined {
  const wanted = sections.get(name)?.[key];
  if (!wanted) return undefined;
  const names = choices.map((choice) => choice.name);
  const found = choices[findColumn(names, wanted)];
  if (found) return found;
  const remedy = names.length > 0 ? suggest(wanted, names) : "remove the key";
  throw new InputError(`${keyPath(["features", name, key])} is ${quote(wanted)}, which is no ${noun}; ${remedy}`);
}

function leaderOf(sequence: SequenceFeature, features: readonly Feature[], sections: Sections): SequenceFeature {
  const others = features.filter(isSequence).filter((other) => other !== sequence);
  const leader = namedBy(sequence, "parallel_to", sections, others, "other sequence");
  if (!leader) return sequence;
  const key = (name: string): string => keyPath(["features", sequence.name, name]);
  const [own, leaders] = [sequence, leader].map(({ name }) => sections.get(name) as FeatureConfig);
  if (leaders.parallel_to) {
    throw new InputError(
      `${key("parallel_to")} is ${quote(leader.name)}, which is itself parallel to ${quote(leaders.parallel_to)}; name one sequence in all the others`,
    );
  }
  const leadersValues = { max_length: leader.maxLength, pooling: leader.summary };
  const differing = (["max_length", "pooling"] as const).find(
    (name) => own[name] !== undefined && own[name] !== leadersValues[name],
  );
  if (differing === undefined) return leader;
  throw new InputError(
    `${key(differing)} differs from that of ${quote(leader.name)}, which it is parallel to; set it in ${keyPath(["features", leader.name])} alone`,
  );
}

function candidateOf(sequence: SequenceFeature, features: readonly Feature[], sections: Sections): string | undefined {
  const lookups = features.filter((feature) => kindOf(feature).tableUse && !isSequence(feature));
  const sharing = lookups.filter((feature) => kindOf(feature).tableUse?.(feature).table === sequence.table);
  // The table's own feature may be a list, as an item's tags are. Any other list could be a second history.
  const byDefault = sharing.find(({ name }) => name === sequence.table) ?? sharing.find(({ kind }) => kind === "id");
  return (namedBy(sequence, "candidate", sections, lookups, "feature with ids or buckets") ?? byDefault)?.name;
}

/** The same features, with the sequences completed. A parallel list is cut and pooled as the one that it follows is. */
export function linkSequences(features: readonly Feature[], sections: Sections): Feature[] {
  return features.map((feature) => {
    if (!isSequence(feature)) return feature;
    const leader = leaderOf(feature, features, sections);
    const { maxLength, pooling, summary } = leader;
    const parallel = leader !== feature && { parallelTo: leader.name, parallelColumn: leader.inputs[0] };
    const candidate = candidateOf(feature, features, sections);
    return { ...feature, maxLength, pooling, ...parallel, ...defined({ summary, candidate }) };
  });
}

/** A list that feeds a sequence keeps the places of its missing items, and is checked against the one that it follows. */
export function alignedColumn(column: ParsedColumn, features: readonly Feature[]): ParsedColumn {
  if (column.type !== "ids") return column;
  const own = features.filter(isSequence).filter(({ inputs }) => inputs[0] === column.name);
  if (own.length === 0) return column;
  const [parallelTo] = own.flatMap(({ parallelColumn }) => parallelColumn ?? []);
  return { ...column, keepsMissing: true, ...defined({ parallelTo }) };
}
