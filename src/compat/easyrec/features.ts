// feature_config, as far as the model's groups use it.
import { z } from "zod";
import { mostCommon } from "../../base/arrays.js";
import { name, whole } from "../../base/setting-types.js";
import { quote, suggest } from "../../base/words.js";
import type { TableConfig } from "../../embedding/settings.js";
import { type FeatureConfig, featureSchema } from "../../features/settings.js";
import type { PipelineBlock } from "./block.js";
import { expandedNames, type InputFields, requireFewNames, requireField } from "./data.js";
import type { GroupBlock, ModelPart } from "./model.js";

const QUANTILES = 32;
const TYPES = ["IdFeature", "TagFeature", "RawFeature"];
const { separator } = featureSchema.shape;

interface Declared {
  name: string;
  inputs: string[];
  block: PipelineBlock;
}

export interface FeaturePart {
  features: Map<string, FeatureConfig>;
  /** The key in `features` of each of EasyRec's features that is carried over. */
  keys: Map<string, string>;
  /** The most common width, which becomes the model's default and is left out of `features`. */
  dim: number | undefined;
  tables: Map<string, TableConfig>;
}

function declaredFeatures(pipeline: PipelineBlock): Map<string, Declared> {
  const declared = new Map<string, Declared>();
  for (const block of [...pipeline.blocks("feature_configs"), ...pipeline.block("feature_config").blocks("features")]) {
    const inputs = block.values("input_names", name);
    const own = inputs.length > 0 ? [{ name: block.value("feature_name", name) ?? inputs[0], inputs, block }] : [];
    const all = [...own, ...expandedNames(block, "shared_names").map((one) => ({ name: one, inputs: [one], block }))];
    if (all.length === 0) block.refuse("input_names", "is missing; name the feature's column");
    requireFewNames(block, "shared_names", declared.size + all.length);
    for (const feature of all) {
      if (declared.has(feature.name))
        block.refuse("input_names", `makes a second feature ${quote(feature.name)}; give one a feature_name`);
      declared.set(feature.name, feature);
    }
  }
  return declared;
}

/** EasyRec's edges hold for the value once `min_val` and `max_val` have scaled it. */
function readEdges(block: PipelineBlock): number[] | undefined {
  const [min, max] = ["min_val", "max_val"].map((key) => block.value(key, z.number()) ?? 0);
  const boundaries = block.values("boundaries", z.number());
  const even = boundaries.length === 0 && max > min ? (block.value("num_buckets", whole(0, 10_000)) ?? 0) : 0;
  const edges = even > 1 ? Array.from({ length: even }, (_, at) => at / even) : boundaries;
  if (edges.length > 0)
    return [...new Set(edges.map((edge) => (max > min ? min + edge * (max - min) : edge)))].sort((a, b) => a - b);
  for (const key of ["min_val", "max_val"]) block.leave(key, "the number's transform is chosen from the data");
  return undefined;
}

function readLookUp(block: PipelineBlock): FeatureConfig {
  return {
    table: block.value("embedding_name", z.string()) || undefined,
    dim: block.value("embedding_dim", whole(0, 4096)) || undefined,
  };
}

function readNumber(block: PipelineBlock, numbers: GroupBlock["numbers"]): FeatureConfig {
  const buckets = readEdges(block);
  if (buckets) return { type: "number", buckets, ...readLookUp(block) };
  if (numbers === "dense") {
    block.accept("embedding_dim", 0, "the number goes into the layers as it is");
    return { type: "number" };
  }
  const lookUp = readLookUp(block);
  if (numbers === "either" && lookUp.dim === undefined) {
    block.remark("feature_type", "a RawFeature without boundaries or embedding_dim is standardised");
    return { type: "number", transform: "standardize" };
  }
  block.remark(
    "feature_type",
    "a RawFeature without boundaries gets an embedding for each bucket, not one that it scales",
  );
  return { type: "number", buckets: numbers === "quantiles" ? QUANTILES : undefined, ...lookUp };
}

function readIds(block: PipelineBlock, isList: boolean): FeatureConfig {
  for (const key of ["hash_bucket_size", "num_buckets", "vocab_file", "vocab_list"])
    block.leave(key, "every id gets an embedding of its own");
  const combiner = block.value("combiner", z.enum(["sum", "mean", "sqrtn"]));
  if (!isList) return { type: "id", ...readLookUp(block) };
  if (combiner === "sqrtn") block.leave("combiner", "the mean is taken");
  const weightMark = block.value("kv_separator", z.string());
  const weighted = [":", "=", "\x03"].includes(weightMark ?? "");
  if (!weighted) block.leave("kv_separator", "a weight must follow a colon; here it becomes part of its tag");
  const pooling = combiner === undefined || combiner === "sum" ? "sum" : "mean";
  return {
    type: "ids",
    separator: block.value("separator", separator) ?? "|",
    pooling,
    ...(weighted && { weighted }),
    ...readLookUp(block),
  };
}

/** An empty number is 0, unless its field says otherwise. */
function readMissing(field: PipelineBlock | undefined): FeatureConfig["missing"] {
  if (Number(field?.value("default_val", z.string()) ?? 0) === 0) return "zero";
  field?.leave("default_val", "an empty cell is read as missing");
  return "own";
}

export function readEmbeddingVariable(parent: PipelineBlock): TableConfig {
  const block = parent.block("ev_params");
  return {
    access_threshold: block.value("filter_freq", whole(0)) || undefined,
    eviction_steps: block.value("steps_to_live", whole(0)) || undefined,
  };
}

/** Returns why the feature is left out, or undefined if it was added. */
function addFeature(
  part: FeaturePart,
  { name: title, inputs, block }: Declared,
  group: GroupBlock,
  columns: InputFields,
): string | undefined {
  const type = block.value("feature_type", name) ?? "IdFeature";
  const [column] = inputs;
  if (!TYPES.includes(type)) return `${quote(title)} is left out, as only ${TYPES.join(", ")} are read`;
  if ((block.value("raw_input_dim", whole(1)) ?? 1) > 1)
    return `${quote(title)} is left out, as a cell holds one number`;
  if (inputs.length > 1) block.leave("input_names", "only a feature's first input is read");
  const feature =
    type === "RawFeature"
      ? { ...readNumber(block, group.numbers), missing: readMissing(columns.get(column)) }
      : readIds(block, type === "TagFeature");
  if (group.numbers === "dense" && (feature.type !== "number" || feature.buckets))
    group.block.remark("feature_names", `${quote(title)} is looked up, so it joins the group "sparse"`);
  const first = part.features.get(column);
  const repeats = first?.type === feature.type && first?.type !== "number" && first?.separator === feature.separator;
  if (first && !repeats) return `${quote(title)} is left out, as its column is read in another way already`;
  const key = first ? (title === column ? `${title}_2` : title) : column;
  const { table = key, dim, pooling } = feature;
  part.features.set(key, first ? { column, table, dim, pooling } : feature);
  part.keys.set(title, key);
  if (block.has("ev_params")) part.tables.set(table, readEmbeddingVariable(block));
  return undefined;
}

export function readFeatures(pipeline: PipelineBlock, model: ModelPart, columns: InputFields): FeaturePart {
  const declared = declaredFeatures(pipeline);
  const groupOf = new Map<string, GroupBlock>();
  for (const group of model.groups) {
    for (const title of group.names) {
      const remedy = (): string => suggest(title, [...declared.keys()]);
      if (!declared.has(title))
        group.block.refuse("feature_names", `has ${quote(title)}, which is no feature; ${remedy()}`);
      groupOf.set(title, group);
    }
  }
  const part: FeaturePart = { features: new Map(), keys: new Map(), dim: undefined, tables: new Map() };
  const used = new Set([...groupOf.keys()].map((title) => declared.get(title)?.block));
  for (const feature of declared.values()) {
    const { name: title, inputs, block } = feature;
    const group = groupOf.get(title);
    const reason = group
      ? addFeature(part, feature, group, columns)
      : `${quote(title)} is in no group that the model reads`;
    if (reason === undefined) requireField(block, "input_names", inputs[0], columns);
    else if (!group && used.has(block)) block.remark("shared_names", reason);
    else block.drop(reason);
  }
  const features = [...part.features.values()];
  part.dim = mostCommon(features.flatMap(({ dim }) => dim ?? []));
  for (const feature of features) if (feature.dim === part.dim) feature.dim = undefined;
  return part;
}
