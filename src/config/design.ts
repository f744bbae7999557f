// From a config and a sample of the data, to a schema and a graph.
import type { DataFile } from "../data/data-file.js";
import { chooseLabels, fitLabels } from "../data/infer/labels.js";
import type { Sampler } from "../data/infer/sample.js";
import { type Inference, inferSchema } from "../features/infer.js";
import type { Graph } from "../graph/graph.js";
import { buildGraph } from "../models/catalog.js";
import type { ModelDefinition } from "../models/definition.js";
import type { TaskSpec } from "../tasks/tasks.js";
import { MODEL_TRAITS, resolveModel } from "./models.js";
import type { Config } from "./schema.js";

export interface Design extends Inference {
  tasks: TaskSpec[];
  graph: Graph;
}

export interface DesignOptions {
  sample: Sampler;
  definition?: ModelDefinition;
}

export async function designModel(
  config: Config,
  file: DataFile,
  { sample, definition }: DesignOptions,
): Promise<Design> {
  const labels = await fitLabels(chooseLabels(file, config), file, config, sample);
  const settings = resolveModel(config.model, labels.length);
  const bucketsOnly = MODEL_TRAITS[settings.type].bucketsOnly ?? false;
  const inference = await inferSchema({
    sample,
    file,
    labels,
    roles: config.data,
    features: config.features,
    dim: settings.embedding_dim,
    bucketsOnly,
  });
  const { schema } = inference;
  const negativeRate = config.data?.negative_sample_rate;
  const tasks = schema.labels.map(({ name }): TaskSpec => ({ kind: "binary", name, weight: 1 }));
  return { ...inference, tasks, graph: buildGraph(schema, settings, { definition, negativeRate }) };
}
