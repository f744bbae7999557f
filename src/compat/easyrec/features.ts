// feature_config, as far as the model's groups use it.
import { z } from "zod";
import { mostCommon } from "../../base/arrays.js";
import { name, whole } from "../../base/setting-types.js";
import { quote } from "../../base/words.js";
import type { TableConfig } from "../../embedding/settings.js";
import { columnTypeOf, type FeatureType } from "../../features/registry.js";
import { type FeatureConfig, featureSchema } from "../../features/settings.js";
import { MAX_CROSS_PARTS } from "../../native/scan/constants.js";
import type { PipelineBlock } from "./block.js";
import { type InputFields, requireField } from "./data.js";
import type { DeclaredFeature, DeclaredFeatures } from "./declared-features.js";
import { readId, readLookUp, readMap, readPooling, readRaw, readSequence, readTags } from "./feature-types.js";
import type { ModelPart } from "./model.js";
import type { GroupBlock } from "./model-reader.js";

const PLAIN_TYPES = ["IdFeature", "TagFeature", "RawFeature"];
/** These are made from the other features' columns, so they are added last. */
const LATE_TYPES = ["LookupFeature", "ComboFeature"];
/** Only a column's first feature has these. */
const PARSING_KEYS = ["separator", "inner_separator", "weighted", "width"];

export interface FeaturePart {
  features: Map<string, FeatureConfig>;
  /** The key in `features` of each of EasyRec's features that is carried over. */
  keys: Map<string, string>;
  /** The keys of the features that have embeddings. */
  lookedUp: Set<string>;
  /** The most common width, which becomes the model's default and is left out of `features`. */
  dim: number | undefined;
  tables: Map<string, TableConfig>;
}

export function readEmbeddingVariable(parent: PipelineBlock): TableConfig {
  const block = parent.block("ev_params");
  return {
    access_threshold: block.value("filter_freq", whole(0)) || undefined,
    eviction_steps: block.value("steps_to_live", whole(0)) || undefined,
  };
}

const typeOf = ({ block }: DeclaredFeature): string => block.value("feature_type", name) ?? "IdFeature";

/** Two features can share a column only if this is the same for both. */
function parsingOf({ type, separator, inner_separator, weighted, width, buckets }: FeatureConfig): string {
  const holdsNumbers = type === "sequence" && buckets !== undefined;
  const read = columnTypeOf(type as FeatureType);
  return JSON.stringify([read, type === "lookup", holdsNumbers, separator, inner_separator, weighted, width]);
}

/** Each method that adds a feature returns why it is left out, or undefined if it was added. */
class FeatureSections {
  readonly part: FeaturePart = {
    features: new Map(),
    keys: new Map(),
    lookedUp: new Set(),
    dim: undefined,
    tables: new Map(),
  };

  constructor(
    private readonly model: ModelPart,
    private readonly columns: InputFields,
  ) {}

  add(declared: DeclaredFeature, group: GroupBlock): string | undefined {
    const { inputs, block } = declared;
    const type = typeOf(declared);
    if (![...PLAIN_TYPES, "SequenceFeature", ...LATE_TYPES].includes(type)) return `recloom has no ${type}`;
    const isVector = type === "RawFeature" && (block.value("raw_input_dim", whole(1)) ?? 1) > 1;
    if (PLAIN_TYPES.includes(type) && !isVector) return this.#add(declared, type, group);
    // Earlier releases left all the others out, so no fault in one of them may refuse the file.
    const label = inputs.find((column) => this.model.tasks.has(column));
    if (label) return `its input ${quote(label)} is a label`;
    return block.attempt(() => this.#add(declared, type, group));
  }

  #add(declared: DeclaredFeature, type: string, group: GroupBlock): string | undefined {
    const { name: title, inputs, block } = declared;
    for (const column of LATE_TYPES.includes(type) ? inputs : inputs.slice(0, 1))
      requireField(block, "input_names", column, this.columns);
    if (type !== "RawFeature") block.leave("num_buckets", "every id gets an embedding of its own");
    if (type === "ComboFeature") return this.#addCombo(declared);
    if (type === "LookupFeature") return this.#addLookUp(declared);
    if (inputs.length > 1) block.leave("input_names", "only a feature's first input is read");
    const feature = this.#read(declared, type, group);
    const isDense = type === "RawFeature" && !feature.buckets && group.numbers !== "buckets";
    if (group.numbers === "dense" && !isDense)
      group.block.remark("feature_names", `${quote(title)} is looked up, so it joins the group "sparse"`);
    return this.#addOnColumn(declared, inputs[0], feature, !isDense);
  }

  /** Gives each sequence its candidate. The first of those that are attended to together leads the others. */
  linkSequences(declared: DeclaredFeatures): void {
    const { features, keys, lookedUp } = this.part;
    const order = [...this.columns.keys(), ...features.keys()];
    for (const [title, key] of keys) {
      const [feature, use] = [features.get(key) as FeatureConfig, this.model.sequences.get(title)];
      if (feature.type !== "sequence") continue;
      const candidate = use?.candidate && keys.get(use.candidate);
      if (candidate && lookedUp.has(candidate) && features.get(candidate)?.type !== "sequence")
        feature.candidate = candidate;
      else if (use?.candidate)
        declared
          .get(title)
          ?.block.remark("", `it is not compared with its key ${quote(use.candidate)}, which has no single embedding`);
      const peers = use?.peers.flatMap((peer) => keys.get(peer) ?? []) ?? [];
      // EasyRec takes lists of unequal lengths too, so the data decides whether the later ones are parallel.
      if (peers.every((peer) => order.indexOf(peer) >= order.indexOf(key))) feature.parallel_to = false;
      // Without a table of its own, it would share that of a column with the same ids.
      feature.table ??= key;
    }
  }

  #read({ name: title, inputs, block }: DeclaredFeature, type: string, { numbers }: GroupBlock): FeatureConfig {
    if (type === "RawFeature") return readRaw(block, numbers, this.columns.get(inputs[0]));
    if (type === "IdFeature") return readId(block);
    const { roles } = this.model;
    if (roles && [roles.user, roles.item].includes(inputs[0])) {
      block.remark("feature_type", "a recommender reads its user and its item as single ids");
      return readId(block);
    }
    if (type === "TagFeature") return readTags(block);
    if (!roles) return readSequence(block, this.model.sequences.get(title));
    block.remark("feature_type", "a recommender takes the mean of a sequence's ids");
    return { ...readTags(block), pooling: "mean" };
  }

  #addOnColumn(
    declared: DeclaredFeature,
    column: string,
    feature: FeatureConfig,
    isLookedUp = true,
  ): string | undefined {
    const first = this.part.features.get(column);
    if (!first) return this.#set(declared, column, feature, isLookedUp);
    if (parsingOf(first) !== parsingOf(feature)) return "its column is read in another way already";
    const key = this.#freeKey(declared.name);
    const own = Object.entries(feature).filter(([setting]) => !PARSING_KEYS.includes(setting));
    const table = isLookedUp ? (feature.table ?? key) : undefined;
    return this.#set(declared, key, { column, ...Object.fromEntries(own), table }, isLookedUp);
  }

  #addLookUp(declared: DeclaredFeature): string | undefined {
    const { inputs, block } = declared;
    const [key, map] = inputs;
    if (inputs.length !== 2 || key === map) block.refuse("input_names", "must be a key and a map; give two columns");
    const feature = readMap(block, key);
    if (!feature) return "a value must follow its key after a colon";
    if (this.#ownFeature(key).type !== "id") return `its key ${quote(key)} is not read as a single id`;
    return this.#addOnColumn(declared, map, feature);
  }

  #addCombo(declared: DeclaredFeature): string | undefined {
    const { inputs, block } = declared;
    if (inputs.length < 2 || inputs.length > MAX_CROSS_PARTS) return `a cross takes 2 to ${MAX_CROSS_PARTS} columns`;
    // It only spells the combination before that is hashed.
    block.value("combo_join_sep", z.string());
    const separators = block.values("combo_input_seps", z.union([z.literal(""), featureSchema.shape.separator]));
    for (const [at, column] of inputs.entries()) {
      const { type, separator } = this.#ownFeature(column, separators[at] || undefined);
      if (type === "vector" || type === "lookup") return `${quote(column)} is read as a ${type}`;
      this.part.lookedUp.add(column);
      if (type === "number") block.remark("input_names", "a number is crossed by its bucket, and not by its value");
      else if (separator !== (separators[at] || undefined))
        block.remark("combo_input_seps", `${quote(column)} is split as its own feature splits it`);
    }
    const feature = { type: "cross", columns: inputs, ...readLookUp(block) } as const;
    const pooling = readPooling(block) === "mean" ? "mean" : undefined;
    return this.#set(declared, this.#freeKey(declared.name), { ...feature, pooling }, true);
  }

  /** A column must have a feature to be read. If it has none, it gets a narrow one that is in no group. */
  #ownFeature(column: string, separator?: string): FeatureConfig {
    const { features, lookedUp } = this.part;
    if (!features.has(column)) {
      features.set(column, { type: separator ? "ids" : "id", separator, dim: 1 });
      lookedUp.add(column);
    }
    return features.get(column) as FeatureConfig;
  }

  #freeKey(title: string): string {
    let key = title;
    for (let count = 2; this.columns.has(key) || this.part.features.has(key); count++) key = `${title}_${count}`;
    return key;
  }

  #set({ name: title, block }: DeclaredFeature, key: string, feature: FeatureConfig, isLookedUp: boolean): undefined {
    const { features, keys, lookedUp, tables } = this.part;
    if (isLookedUp && block.has("ev_params")) tables.set(feature.table ?? key, readEmbeddingVariable(block));
    features.set(key, feature);
    keys.set(title, key);
    if (isLookedUp) lookedUp.add(key);
  }
}

export function readFeatures(declared: DeclaredFeatures, model: ModelPart, columns: InputFields): FeaturePart {
  const groupOf = new Map(model.groups.flatMap((group) => group.names.map((title) => [title, group] as const)));
  for (const group of model.groups)
    for (const title of group.candidates) if (!groupOf.has(title)) groupOf.set(title, group);
  const used = new Set([...groupOf.keys()].map((title) => declared.get(title)?.block));
  const sections = new FeatureSections(model, columns);
  const isLate = (feature: DeclaredFeature): number => Number(LATE_TYPES.includes(typeOf(feature)));
  for (const feature of [...declared.values()].sort((a, b) => isLate(a) - isLate(b))) {
    const { name: title, block } = feature;
    const group = groupOf.get(title);
    const unused = `${quote(title)} is in no group that the model reads`;
    const reason = group && sections.add(feature, group);
    if (reason) block.drop(`${quote(title)} is left out, as ${reason}`);
    else if (!group && used.has(block)) block.remark("shared_names", unused);
    else if (!group) block.drop(unused);
  }
  sections.linkSequences(declared);
  const { part } = sections;
  const features = [...part.keys.values()].map((key) => part.features.get(key) as FeatureConfig);
  // A recommender's `embedding_dim` is the width of its towers.
  part.dim = model.model.embedding_dim ?? mostCommon(features.flatMap(({ dim }) => dim ?? []));
  for (const feature of features) if (feature.dim === part.dim) feature.dim = undefined;
  return part;
}
