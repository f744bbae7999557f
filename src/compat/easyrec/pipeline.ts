// EasyRec's pipeline.config as a config. What the file leaves out gets EasyRec's default.
import { z } from "zod";
import { amount, whole } from "../../base/setting-types.js";
import { quote } from "../../base/words.js";
import { type Config, validateConfig } from "../../config/schema.js";
import type { FeatureConfig } from "../../features/settings.js";
import { PipelineBlock } from "./block.js";
import { readColumns, readData } from "./data.js";
import { type DeclaredFeatures, declaredFeatures } from "./declared-features.js";
import { type FeaturePart, readEmbeddingVariable, readFeatures } from "./features.js";
import { type ModelPart, readModel } from "./model.js";
import type { GroupBlock } from "./model-reader.js";
import { readOptimizers } from "./optimizer.js";
import { parseTextFormat } from "./text-format.js";
import { fitWidths } from "./widths.js";

export interface Pipeline {
  config: Config;
  modelDir: string | undefined;
  notCarriedOver: string[];
}

function readTraining(train: PipelineBlock, data: PipelineBlock): Config["train"] {
  const [steps, epochs] = [train.value("num_steps", whole(0)), data.value("num_epochs", whole(0))];
  if (!steps && !epochs) train.remark("num_steps", "EasyRec would train without end; recloom chooses when to stop");
  train.accept("sync_replicas", true, "ranks always step together");
  return {
    batch_size: data.value("batch_size", whole(1, 2 ** 20)) ?? 32,
    epochs: epochs || undefined,
    steps: steps || undefined,
    clip_norm: train.value("gradient_clipping_by_norm", amount) || undefined,
  };
}

function readCheckpoints(train: PipelineBlock): Config["checkpoint"] {
  const seconds = train.value("save_checkpoints_secs", whole(0));
  const deltas = train.block("incr_save_config");
  train.accept(
    "fine_tune_checkpoint",
    "",
    "TensorFlow's checkpoints are not read; checkpoint.warm_start takes recloom's",
  );
  return {
    every_steps: train.value("save_checkpoints_steps", whole(0)) ?? (seconds ? undefined : 1000),
    every_secs: seconds ?? 0,
    delta_every_steps: deltas.value("sparse_save_steps", whole(0)) || undefined,
    delta_every_secs: deltas.value("sparse_save_secs", whole(0)) || undefined,
    max_to_keep: train.value("keep_checkpoint_max", whole(0)) ?? 10,
  };
}

function checkFeatureFile(pipeline: PipelineBlock, declared: DeclaredFeatures): void {
  const path = pipeline.value("fg_json_path", z.string());
  // In the config that it saves with a model, EasyRec writes the file's features out, and marks the path with "!".
  if (!path || path.startsWith("!")) return;
  if (declared.size === 0)
    pipeline.refuse(
      "fg_json_path",
      "puts the features in a file that recloom does not read; write them out with EasyRec's convert_rtp_fg",
    );
  pipeline.leave("fg_json_path", "the fields and features are this config's, and not that file's");
}

/** The keys in `[features]` of some groups' features. */
function featuresOf(groups: readonly GroupBlock[], { keys }: FeaturePart): string[] {
  const all = groups.flatMap(({ names }) => names.flatMap((name) => keys.get(name) ?? []));
  if (all.length === 0) groups[0]?.block.refuse("feature_names", "has no feature that recloom reads; add one");
  return [...new Set(all)];
}

/** The keys of `[model]` that name features. */
function featureLists({ groups, wide, towers = new Map(), roles }: ModelPart, used: FeaturePart): Config["model"] {
  if (roles) {
    const columns = featuresOf([roles.itemGroup], used).flatMap((key) => {
      const { column = key, columns = [column] } = used.features.get(key) as FeatureConfig;
      return columns;
    });
    return { item_features: [...new Set(columns)].filter((column) => column !== roles.item) };
  }
  // Undefined if the groups have every feature with embeddings, or none.
  const lookedUp = (some: readonly GroupBlock[]): string[] | undefined => {
    const names = featuresOf(some, used).filter((key) => used.lookedUp.has(key));
    return names.length > 0 && names.length < used.lookedUp.size ? names : undefined;
  };
  return {
    wide_features: wide && lookedUp([wide]),
    deep_features: lookedUp(groups.filter((group) => group !== wide)),
    groups: Object.fromEntries([...towers].map(([name, group]) => [name, featuresOf([group], used)])),
  };
}

/** Without undefined values and empty tables, as TOML would give it. */
function pruned(table: object): object {
  const entries = Object.entries(table).flatMap(([key, value]: [string, unknown]) => {
    if (typeof value !== "object" || Array.isArray(value)) return value === undefined ? [] : [[key, value]];
    const inner = pruned(value as object);
    return Object.keys(inner).length > 0 ? [[key, inner]] : [];
  });
  return Object.fromEntries(entries);
}

export function importPipeline(text: string, source: string): Pipeline {
  const pipeline = new PipelineBlock(parseTextFormat(text, source), source);
  const [train, data, modelConfig] = ["train_config", "data_config", "model_config"].map((key) => pipeline.block(key));
  const declared = declaredFeatures(pipeline);
  checkFeatureFile(pipeline, declared);
  const columns = readColumns(data);
  const part = readModel(modelConfig, data, columns, declared);
  const { model, tasks, roles } = part;
  const labels = [...tasks.keys()];
  const used = readFeatures(declared, part, columns);
  fitWidths(part, used, declared);
  const canGroup = (column: string): boolean => !roles && (used.features.get(column)?.type ?? "id") === "id";
  const leaked = labels.find((label) => used.features.has(label));
  if (leaked) data.refuse("label_fields", `has ${quote(leaked)}, which is a feature too; take it out of the groups`);
  const unused = [...columns.keys()].filter(
    (column) => !labels.includes(column) && !used.features.has(column) && column !== roles?.item,
  );
  const ignored = unused.map((column): [string, FeatureConfig] => [column, { type: "ignore" }]);
  const decay = { dense: part.denseDecay, sparse: modelConfig.value("embedding_regularization", amount) ?? 0 };
  pipeline.leave("export_config", "use recloom export, or the [export] section");
  const config: Config = {
    data: {
      ...readData(pipeline, data, columns, canGroup),
      label: labels.length > 0 ? labels : undefined,
      user: roles?.user,
      item: roles?.item,
    },
    labels: Object.fromEntries(tasks),
    features: Object.fromEntries([...used.features, ...ignored]),
    // EasyRec's towers read the row alone.
    history: roles && { length: 0 },
    model: { ...model, embedding_dim: used.dim, ...featureLists(part, used) },
    train: readTraining(train, data),
    ...readOptimizers(train, model.type === "widedeep", decay),
    embedding: { ...readEmbeddingVariable(modelConfig), tables: Object.fromEntries(used.tables) },
    checkpoint: readCheckpoints(train),
  };
  return {
    config: validateConfig(pruned(config), () => source),
    modelDir: pipeline.value("model_dir", z.string()) || undefined,
    notCarriedOver: pipeline.notCarriedOver(),
  };
}
