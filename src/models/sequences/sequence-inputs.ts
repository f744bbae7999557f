// A graph's sequences: an input for the positions of each, and the summary that stands in place of its pooled embedding.
import { sum } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { quote, suggest } from "../../base/words.js";
import { findColumn } from "../../data/column-names.js";
import type { SequenceFeature } from "../../features/kinds/sequence.js";
import type { Schema } from "../../features/schema.js";
import { sequenceGroups } from "../../features/sequences/groups.js";
import type { GraphBuilder } from "../../graph/builder.js";
import type { Members } from "../../graph/members.js";
import type { Tensor } from "../../graph/ops.js";
import { embeddingSpan, selectColumns, totalWidth } from "../members.js";
import type { SequenceSettings } from "../settings.js";
import { attention } from "./attention.js";
import { transformer } from "./transformer.js";

/** A sequence, and then those that are parallel to it. */
type Group = readonly SequenceFeature[];

const widthOf = (features: Group): number => sum(features.map(({ dim }) => dim));

/** Each input and summary is added to the graph when it is first asked for, so an unused one costs no look-up. */
export class SequenceInputs {
  readonly #groups: Group[];
  readonly #inputs = new Map<Group, Tensor>();
  /** This member's. */
  readonly #positions = new Map<Group, Tensor>();
  readonly #summaries = new Map<Group, Tensor>();
  #member = 0;

  constructor(
    private readonly ops: GraphBuilder,
    schema: Schema,
    private readonly settings: SequenceSettings,
    private readonly members: Members | undefined,
  ) {
    this.#groups = sequenceGroups(schema);
  }

  /** The positions and summaries that are asked for from now on are this member's. */
  beginMember(member: number): void {
    this.#member = member;
    this.#positions.clear();
    this.#summaries.clear();
  }

  /** Whether the graph's layers pool this feature. Any other is pooled as it is looked up. */
  summarizes(feature: string): boolean {
    const group = this.#groupOf(feature);
    return group !== undefined && ["attention", "transformer"].includes(this.#poolingOf(group));
  }

  /** The positions of a sequence, with those of the parallel ones beside them. */
  positions(feature: string): Tensor {
    const names = this.#groups.flat().map(({ name }) => name);
    const group = this.#groupOf(names[findColumn(names, feature)]);
    if (group) return this.#positionsOf(group);
    const remedy = names.length > 0 ? suggest(feature, names) : 'give a list the type "sequence" in [features]';
    throw new InputError(`the model asks for the sequence ${quote(feature)}, which does not exist; ${remedy}`);
  }

  /** The feature's columns of its group's summary. `pooled` gives the named features' pooled embeddings, or all. */
  summary(feature: string, pooled: (names?: readonly string[]) => Tensor): Tensor {
    const group = this.#groupOf(feature) as Group;
    const summary = this.#summaries.get(group) ?? this.#summarize(group, pooled);
    this.#summaries.set(group, summary);
    const at = group.findIndex(({ name }) => name === feature);
    return this.ops.slice(summary, widthOf(group.slice(0, at)), group[at].dim);
  }

  #groupOf(feature: string): Group | undefined {
    return this.#groups.find((group) => group.some(({ name }) => name === feature));
  }

  #poolingOf([{ summary }]: Group): string {
    return summary ?? this.settings.sequence_pooling;
  }

  #positionsOf(group: Group): Tensor {
    const [{ name, maxLength }] = group;
    const spans = group.map((feature) => embeddingSpan(feature, this.members));
    const input =
      this.#inputs.get(group) ??
      this.ops.input(`sequence_${this.#groups.indexOf(group)}`, totalWidth(spans), {
        kind: "embeddings",
        features: group.map((feature) => feature.name),
        part: "embedding",
        sequence: { name, appended: 0, maxLength },
      });
    this.#inputs.set(group, input);
    const positions = this.#positions.get(group) ?? selectColumns(this.ops, input, spans, this.#member);
    this.#positions.set(group, positions);
    return positions;
  }

  #summarize(group: Group, pooled: (names?: readonly string[]) => Tensor): Tensor {
    const { ops, settings } = this;
    // A checkpoint keeps the slash for a parameter's slots.
    const name = `sequence.${group[0].name.replace(/[%/]/g, encodeURIComponent)}`;
    const positions = this.#positionsOf(group);
    // Without any candidate, the example's other embeddings say what to look for.
    const candidates = group.flatMap(({ candidate }) => candidate ?? []);
    const given = pooled(candidates.length > 0 ? candidates : undefined);
    const fits = candidates.length === group.length && given.width === positions.width;
    const candidate = fits ? given : ops.linear(`${name}.query`, given, positions.width);
    return this.#poolingOf(group) === "attention"
      ? attention(ops, `${name}.attention`, positions, candidate, settings.sequence_hidden)
      : transformer(ops, `${name}.transformer`, positions, candidate, settings);
  }
}
