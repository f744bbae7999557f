// From a config and a sample of the data, to a schema and a graph.
import { sum } from "../base/arrays.js";
import { MODEL_TRAITS, resolveModel } from "../config/models.js";
import type { Config } from "../config/schema.js";
import type { DataFile } from "../data/data-file.js";
import { chooseLabels } from "../data/infer/labels.js";
import type { Sample } from "../data/infer/sample.js";
import { numbersIn } from "../features/fit.js";
import { type Inference, inferSchema } from "../features/infer.js";
import type { Graph } from "../graph/graph.js";
import { buildGraph } from "../models/catalog.js";
import type { ModelDefinition } from "../models/definition.js";
import type { TaskSpec } from "../tasks/tasks.js";

export interface Design extends Inference {
  tasks: TaskSpec[];
  graph: Graph;
}

export interface DesignOptions {
  sample(): Promise<Sample>;
  definition?: ModelDefinition;
}

/** A missing weight is 1. One that is bad is reported when its row is read. */
function meanWeightOf(cells: readonly string[]): number {
  const weights = numbersIn(cells).filter((weight) => weight >= 0 && Number.isFinite(weight));
  return (sum(weights) + cells.length - weights.length) / cells.length || 1;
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
  const { schema } = inference;
  if (schema.weight !== undefined)
    schema.meanWeight = meanWeightOf((await sample()).columns[file.columns.indexOf(schema.weight)]);
  const negativeRate = config.data?.negative_sample_rate;
  const tasks = schema.labels.map(({ name }): TaskSpec => ({ kind: "binary", name, weight: 1 }));
  return { ...inference, tasks, graph: buildGraph(schema, settings, { definition, negativeRate }) };
}
