import type { SequenceFeature } from "../kinds/sequence.js";
import type { Schema } from "../schema.js";

/** Each sequence that is parallel to no other, followed by those that are parallel to it. */
export function sequenceGroups({ features }: Pick<Schema, "features">): SequenceFeature[][] {
  const sequences = features.filter((feature) => feature.kind === "sequence");
  return sequences
    .filter(({ parallelTo }) => parallelTo === undefined)
    .map((first) => [first, ...sequences.filter(({ parallelTo }) => parallelTo === first.name)]);
}
