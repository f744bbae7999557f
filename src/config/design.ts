// From a config and the training data, to a model's description: its tasks, its schema and its graph.

import type { Assets } from "../data/assets.js";
import { noLabelError } from "../data/infer/labels.js";
import type { TrainingData } from "../data/infer/training-data.js";
import { type Inference, inferSchema } from "../features/infer.js";
import type { SideTables } from "../features/joins/side-tables.js";
import { buildGraph } from "../models/build-graph.js";
import { modelEntry, resolveModel } from "../models/catalog.js";
import type { ModelDefinition } from "../models/definition.js";
import type { ModelDescription } from "../models/spec.js";
import { fitLabels } from "../tasks/fit.js";
import { tasksOf, totalWidth } from "../tasks/tasks.js";
import { withEventTime } from "./event-time.js";
import type { Config } from "./schema.js";

export interface Design extends Inference, ModelDescription {
  /** The user's `[labels]`, completed with what was inferred. */
  labels: Config["labels"];
  /** Those that a new run starts with. */
  assets: Assets;
}

export interface DesignOptions extends TrainingData {
  definition?: ModelDefinition;
  sideTables?: SideTables;
}

export async function designModel(config: Config, { definition, sideTables, ...data }: DesignOptions): Promise<Design> {
  const [file] = data.files;
  const { labels, tasks, settings: labelSettings, warnings } = await fitLabels(config, data);
  if (labels.length === 0) throw noLabelError(file);
  const settings = resolveModel(config.model, totalWidth(tasksOf(tasks)));
  const input = {
    sample: data.sample,
    file,
    labels,
    roles: config.data,
    history: config.history,
    features: await withEventTime(config, labels, data),
    dim: settings.embedding_dim,
    bucketsOnly: modelEntry(settings.type).bucketsOnly ?? false,
    needsSequence: modelEntry(settings.type).needsSequence,
  };
  const inference = sideTables ? await sideTables.infer(input) : { ...(await inferSchema(input)), assets: new Map() };
  const graph = buildGraph({ schema: inference.schema, tasks }, settings, definition);
  return {
    ...inference,
    tasks,
    graph,
    labels: labelSettings,
    warnings: async () => [...warnings, ...(await inference.warnings())],
  };
}
