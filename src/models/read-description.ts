// Reads the description that a checkpoint or an export holds, whichever release wrote it.

import { tableUses } from "../features/schema.js";
import { readSchema } from "../features/upgrade.js";
import { readGraph } from "../graph/graph.js";
import { upgradeGraph } from "../graph/upgrade.js";
import { readTaskSpec, type TaskSpec } from "../tasks/tasks.js";
import type { ModelDescription } from "./spec.js";

/** Checks each part and upgrades an older one. It throws if a part is malformed. */
export function readDescription(saved: { schema: unknown; tasks?: unknown[]; graph: unknown }): ModelDescription {
  const schema = readSchema(saved.schema);
  // Version 1 has no tasks: all its labels are binary.
  const tasks =
    saved.tasks?.map(readTaskSpec) ?? schema.labels.map(({ name }): TaskSpec => ({ kind: "binary", name, weight: 1 }));
  const idFeatures = tableUses(schema).map(({ name }) => name);
  const graph = Array.isArray(saved.graph) ? upgradeGraph(saved.graph, idFeatures) : readGraph(saved.graph);
  return { schema, tasks, graph };
}
