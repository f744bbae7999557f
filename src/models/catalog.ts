import { sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import type { ModelSettings } from "../config/schema.js";
import { denseCount, type Schema, tableUses } from "../data/schema.js";
import { type Graph, GraphBuilder } from "../graph/graph.js";
import { dcnv2 } from "./dcnv2.js";
import type { ModelDefinition } from "./definition.js";
import { dlrm } from "./dlrm.js";
import { widedeep } from "./widedeep.js";

export const MODELS: Record<string, ModelDefinition> = { dlrm, dcnv2, widedeep };

export function buildGraph(schema: Schema, settings: ModelSettings): Graph {
  const definition = MODELS[settings.type];
  const dims = tableUses(schema).map((use) => use.dim);
  if (dims.length + schema.numbers.length === 0) {
    throw new InputError("no column is left to learn from; check the delimiter, or give a column a type in [features]");
  }
  const graph = new GraphBuilder();
  const inputs = {
    dense: graph.input("dense", denseCount(schema), false),
    embeddings: graph.input("embeddings", sum(dims), true),
    wide: graph.input("wide", definition.wide ? dims.length : 0, true),
    dims,
    labelCount: schema.labels.length,
  };
  return graph.build(definition.build(graph, inputs, settings));
}
