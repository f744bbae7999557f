// Reads the description that a checkpoint or an export holds, whichever release wrote it.
import { readSchema } from "../features/upgrade.js";
import type { Graph } from "../graph/graph.js";
import { readTaskSpec, type TaskSpec } from "../tasks/tasks.js";
import type { ModelDescription } from "./spec.js";

/** Checks each part and upgrades an older one. It throws if a part is malformed. */
export function readDescription(saved: { schema: unknown; tasks?: unknown[]; graph: unknown }): ModelDescription {
  const schema = readSchema(saved.schema);
  // Version 1 has no tasks: all its labels are binary.
  const tasks =
    saved.tasks?.map(readTaskSpec) ?? schema.labels.map(({ name }): TaskSpec => ({ kind: "binary", name, weight: 1 }));
  return { schema, tasks, graph: saved.graph as Graph };
}
