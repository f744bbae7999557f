import { z } from "zod";
import { InputError } from "../base/errors.js";
import { readDescription } from "../models/read-description.js";
import type { ModelDescription } from "../models/spec.js";

/**
 * The description that the checkpoint or export at `path` holds, upgraded to the current version. It has passed its
 * checksum, so a fault is no damage: more likely a later recloom wrote it, with an op or a task that this one lacks.
 */
export function savedDescription(saved: Parameters<typeof readDescription>[0], path: string): ModelDescription {
  try {
    return readDescription(saved);
  } catch (error) {
    const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
    const reason = issue ? `${issue.path.join(".")}: ${issue.message}` : (error as Error).message;
    throw new InputError(`${path} has a model that this recloom cannot read (${reason}); upgrade recloom`);
  }
}
