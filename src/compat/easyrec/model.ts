// model_config: the model's layers, its labels, and the groups of features that it reads.
import { z } from "zod";
import { mostCommon } from "../../base/arrays.js";
import { amount, fraction, layers, name, whole } from "../../base/setting-types.js";
import { listOf, quote } from "../../base/words.js";
import type { ModelConfig } from "../../models/catalog.js";
import type { LabelSettings } from "../../tasks/tasks.js";
import { type PipelineBlock, protoBool } from "./block.js";
import { expandedNames, fieldNamed, type InputFields, requireField } from "./data.js";

export interface GroupBlock {
  block: PipelineBlock;
  names: string[];
  /**
   * What a number without boundaries becomes: a dense input, the model's own buckets, `either` of those by whether it
   * has a width, or buckets that the config must ask for.
   */
  numbers: "dense" | "buckets" | "either" | "quantiles";
}

export interface ModelPart {
  model: ModelConfig;
  labels: string[];
  /** Of the labels that are not binary. */
  tasks: Record<string, LabelSettings>;
  groups: GroupBlock[];
  /** Of the models with a wide part. */
  wideAndDeep?: { wide: GroupBlock; deep: GroupBlock };
  denseDecay: number;
}

interface Dnn {
  block: PipelineBlock;
  units: number[];
  dropouts: number[];
}

class ModelReader {
  readonly #dnns: Dnn[] = [];
  readonly #groups: Map<string, PipelineBlock>;
  readonly groups = new Map<string, GroupBlock>();

  constructor(
    private readonly config: PipelineBlock,
    readonly own: PipelineBlock,
  ) {
    const blocks = config.blocks("feature_groups");
    this.#groups = new Map(blocks.map((block) => [block.value("group_name", name) ?? "", block]));
  }

  group(title: string, numbers: GroupBlock["numbers"]): GroupBlock {
    const block = this.#groups.get(title);
    if (!block) this.config.refuse("feature_groups", `has none named ${quote(title)}, which the model reads; add it`);
    block.accept("wide_deep", title === "wide" ? "WIDE" : "DEEP");
    const group = { block, names: expandedNames(block, "feature_names"), numbers };
    this.groups.set(title, group);
    return group;
  }

  dropOtherGroups(): void {
    for (const [title, block] of this.#groups)
      if (!this.groups.has(title)) block.drop(`the model does not read the group ${quote(title)}`);
  }

  dnn(parent: PipelineBlock, key: string): number[] {
    const block = parent.block(key);
    const units = block.values("hidden_units", layers.element);
    if (!layers.safeParse(units).success)
      block.refuse("hidden_units", "has more layers than the limit of 32; drop some");
    for (const relu of ["relu", "tf.nn.relu"]) block.accept("activation", relu, "layers use ReLU");
    if (units.length > 0 && block.value("use_bn", protoBool) !== false)
      block.remark("use_bn", "there is no batch normalisation, which EasyRec has by default");
    this.#dnns.push({ block, units, dropouts: block.values("dropout_ratio", fraction) });
    return units;
  }

  /** recloom gives all experts the same layers, and all towers too, so the first one's are used. */
  commonLayers(parents: PipelineBlock[]): number[] {
    const shapes = parents.map((parent) => this.dnn(parent, "dnn"));
    for (const [at, parent] of parents.entries())
      if (String(shapes[at]) !== String(shapes[0]))
        parent.remark("dnn.hidden_units", "all have the layers of the first");
    return shapes[0];
  }

  /** recloom has one dropout rate for all layers, so the most common one is used. */
  dropout(): number {
    const shares = ({ units, dropouts }: Dnn): number[] => units.map((_, at) => dropouts[at] ?? 0);
    const common = mostCommon(this.#dnns.flatMap(shares)) ?? 0;
    for (const dnn of this.#dnns)
      if (shares(dnn).some((share) => share !== common)) dnn.block.remark("dropout_ratio", `every layer has ${common}`);
    return common;
  }
}

type ModelShape = Pick<ModelPart, "model" | "wideAndDeep"> & { towers?: PipelineBlock[] };

function dlrm(reader: ModelReader): ModelShape {
  const { own } = reader;
  reader.group("dense", "dense");
  reader.group("sparse", "quantiles");
  const shape = { bottom: reader.dnn(own, "bot_dnn"), hidden: reader.dnn(own, "top_dnn") };
  if (own.value("arch_interaction_op", z.enum(["dot", "cat"])) === "cat")
    return { model: { type: "dcnv2", cross_layers: 0, ...shape } };
  own.accept("arch_interaction_itself", false, "a feature is multiplied only with the others");
  if (!own.value("arch_with_dense_feature", protoBool))
    own.remark(
      "arch_with_dense_feature",
      "the top layers always see the bottom's output, which EasyRec's by default do not",
    );
  return { model: { type: "dlrm", ...shape } };
}

function finalLayers(reader: ModelReader): number[] | undefined {
  const units = reader.dnn(reader.own, "final_dnn");
  return units.length > 0 ? units : undefined;
}

function wideAnd(type: "deepfm" | "widedeep"): (reader: ModelReader) => ModelShape {
  return (reader) => {
    const { own } = reader;
    own.accept("wide_output_dim", 1, "an id has one wide weight");
    own.leave("wide_regularization", "EasyRec does not use it either");
    return {
      model: { type, hidden: reader.dnn(own, "dnn"), final_hidden: finalLayers(reader) },
      wideAndDeep: { wide: reader.group("wide", "buckets"), deep: reader.group("deep", "buckets") },
    };
  };
}

function dcn(reader: ModelReader): ModelShape {
  const [deep, cross] = ["deep_tower", "cross_tower"].map((key) => reader.own.block(key));
  reader.group("all", "either");
  for (const tower of [deep, cross]) tower.accept("input", "all", 'both towers read the group "all"');
  const cross_layers = cross.value("cross_num", whole(0, 32)) ?? 3;
  return { model: { type: "dcn", hidden: reader.dnn(deep, "dnn"), cross_layers, final_hidden: finalLayers(reader) } };
}

function mmoe(reader: ModelReader): ModelShape {
  const { own } = reader;
  reader.group("all", "either");
  const listed = own.has("expert_dnn") ? [] : own.blocks("experts");
  const towers = own.blocks("task_towers");
  for (const expert of listed) expert.value("expert_name", name);
  const experts = listed.length || own.value("num_expert", whole(1, 64));
  const expert_hidden = listed.length > 0 ? reader.commonLayers(listed) : reader.dnn(own, "expert_dnn");
  if (!experts || expert_hidden.length === 0) own.refuse("", "has no experts; give expert_dnn and num_expert");
  if (towers.length < 2) own.refuse("task_towers", "must be given for two labels or more; add one, or use DCN");
  for (const tower of towers) {
    tower.value("tower_name", name);
    tower.accept("weight", 1, "the loss is the mean over labels");
    for (const metric of tower.blocks("metrics_set")) metric.block("auc");
  }
  return { model: { type: "mmoe", experts, expert_hidden, hidden: reader.commonLayers(towers) }, towers };
}

/** A model's or a tower's task. Undefined is binary. */
function readTask(block: PipelineBlock): LabelSettings | undefined {
  const loss = block.value("loss_type", name) ?? "CLASSIFICATION";
  if (loss.endsWith("L2_LOSS")) {
    if (loss !== "L2_LOSS") block.leave("loss_type", "the loss is the squared error, without a sigmoid");
    return { type: "regression" };
  }
  if (loss !== "CLASSIFICATION") block.leave("loss_type", "the loss is cross-entropy");
  return (block.value("num_class", whole(1)) ?? 1) > 2 ? { type: "multiclass" } : undefined;
}

/** Each class's block, its reader, and its default `l2_regularization`. */
const CLASSES = new Map<string, [string, (reader: ModelReader) => ModelShape, number]>([
  ["DLRM", ["dlrm", dlrm, 1e-5]],
  ["DeepFM", ["deepfm", wideAnd("deepfm"), 1e-4]],
  ["DCN", ["dcn", dcn, 1e-4]],
  ["WideAndDeep", ["wide_and_deep", wideAnd("widedeep"), 1e-4]],
  ["MMoE", ["mmoe", mmoe, 1e-4]],
]);

function readLabels(data: PipelineBlock, towers: PipelineBlock[] | undefined, columns: InputFields): string[] {
  const fields = data.values("label_fields", name).map((field) => requireField(data, "label_fields", field, columns));
  if (fields.length < (towers?.length ?? 1)) data.refuse("label_fields", "is missing; give one for each label");
  const labels = towers?.map((tower, at) => fieldNamed(tower, "label_name", columns) ?? fields[at]) ?? [fields[0]];
  if (new Set(fields).size > new Set(labels).size) data.remark("label_fields", "a label without a tower is not read");
  return labels;
}

export function readModel(config: PipelineBlock, data: PipelineBlock, columns: InputFields): ModelPart {
  const title = config.value("model_class", name);
  const known = CLASSES.get(title ?? "");
  if (!known) {
    const remedy = `choose from ${listOf([...CLASSES.keys()])}`;
    config.refuse("model_class", `is ${title ? `${quote(title)}, which recloom does not read` : "missing"}; ${remedy}`);
  }
  const [key, read, defaultDecay] = known;
  if (!config.has(key)) config.refuse(key, `is missing; add the block, which ${title} needs`);
  // In a model with towers, each tower names its own task.
  const modelTask = readTask(config);
  const reader = new ModelReader(config, config.block(key));
  const { model, wideAndDeep, towers } = read(reader);
  reader.dropOtherGroups();
  const { own } = reader;
  const labels = readLabels(data, towers, columns);
  const tasks = towers?.map(readTask) ?? [modelTask];
  return {
    // EasyRec's models start at even odds.
    model: { ...model, dropout: reader.dropout(), base_rates: [] },
    labels,
    tasks: Object.fromEntries(tasks.flatMap((task, at) => (task ? [[labels[at], task]] : []))),
    groups: [...reader.groups.values()],
    wideAndDeep,
    denseDecay: own.value("dense_regularization", amount) ?? own.value("l2_regularization", amount) ?? defaultDecay,
  };
}
