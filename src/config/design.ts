// From a config and the training data, to a model's description: its tasks, its schema and its graph.

import type { Assets } from "../data/assets.js";
import type { LabelSurvey } from "../data/infer/label-survey.js";
import { noLabelError } from "../data/infer/labels.js";
import type { TrainingData } from "../data/infer/training-data.js";
import { type Inference, inferSchema } from "../features/infer.js";
import type { SideTables } from "../features/joins/side-tables.js";
import { buildGraph } from "../models/build-graph.js";
import { modelEntry, resolveModel } from "../models/catalog.js";
import type { ModelDefinition } from "../models/definition.js";
import type { ModelDescription } from "../models/spec.js";
import { fitLabels } from "../tasks/fit.js";
import { baseRatesOf, constantLabelWarnings } from "../tasks/starts.js";
import { tasksOf, totalWidth } from "../tasks/tasks.js";
import { withEventTime } from "./event-time.js";
import { isSavedConfig } from "./saved-config.js";
import type { Config } from "./schema.js";

export interface Design extends Inference, ModelDescription {
  /** The user's `[labels]`, completed with what was inferred. */
  labels: Config["labels"];
  /** Those that a new run starts with. */
  assets: Assets;
  survey: LabelSurvey;
  /** The value of `model.base_rates` that was measured, unless the config has one or there is none to measure. */
  baseRates?: number[];
}

export interface DesignOptions extends TrainingData {
  definition?: ModelDefinition;
  sideTables?: SideTables;
}

export async function designModel(config: Config, { definition, sideTables, ...data }: DesignOptions): Promise<Design> {
  const [file] = data.files;
  const { labels, tasks: unstarted, settings: labelSettings, warnings } = await fitLabels(config, data);
  if (labels.length === 0) throw noLabelError(file);
  const settings = resolveModel(config.model, totalWidth(tasksOf(unstarted)));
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
  const survey = await data.surveyLabels(inference.schema);
  // A warm start's weights already hold where their own run started.
  const isStartGiven =
    config.model?.base_rates !== undefined || config.checkpoint?.warm_start !== undefined || isSavedConfig(config);
  const rates = isStartGiven ? [] : baseRatesOf(unstarted, labels, survey);
  const baseRates = rates.length > 0 ? rates : undefined;
  const tasks = baseRates ? (await fitLabels({ ...config, model: { base_rates: baseRates } }, data)).tasks : unstarted;
  const graph = buildGraph({ schema: inference.schema, tasks }, settings, definition);
  return {
    ...inference,
    tasks,
    graph,
    labels: labelSettings,
    survey,
    baseRates,
    warnings: async () => [
      ...warnings,
      ...constantLabelWarnings(tasks, labels, survey),
      ...(await inference.warnings()),
    ],
  };
}
