// From a config and a sample of the data, to a schema and a graph.
import { MODEL_TRAITS, resolveModel } from "../config/models.js";
import type { Config } from "../config/schema.js";
import type { DataFile } from "../data/data-file.js";
import { type Inference, inferSchema } from "../data/infer.js";
import { chooseLabels } from "../data/labels.js";
import type { Sample } from "../data/sample.js";
import type { Graph } from "../graph/graph.js";
import { buildGraph } from "../models/catalog.js";
import type { ModelDefinition } from "../models/definition.js";

export interface Design extends Inference {
  graph: Graph;
}

export interface DesignOptions {
  sample(): Promise<Sample>;
  definition?: ModelDefinition;
}

export async function designModel(
  config: Config,
  file: DataFile,
  { sample, definition }: DesignOptions,
): Promise<Design> {
  const labels = chooseLabels(file, config);
  const settings = resolveModel(config.model, new Set(labels).size);
  const bucketsNumbers = MODEL_TRAITS[settings.type].bucketsOnly ?? false;
  const inference = await inferSchema({ sample, file, config, labels, dim: settings.embedding_dim, bucketsNumbers });
  const negativeRate = config.data?.negative_sample_rate;
  return { ...inference, graph: buildGraph(inference.schema, settings, { definition, negativeRate }) };
}
