// The config: one schema for validation, types and docs/config.md. Each layer owns the section with its settings.

import { z } from "zod";
import { validateAsWritten } from "../base/validate.js";
import { checkpointSchema } from "../checkpoint/settings.js";
import { dataSchema } from "../data/settings.js";
import { embeddingSchema } from "../embedding/settings.js";
import { exportSchema } from "../export/settings.js";
import { historySchema } from "../features/history/settings.js";
import { featureSchema } from "../features/settings.js";
import { modelConfigSchema } from "../models/catalog.js";
import { scheduleSchema } from "../optim/schedule.js";
import { optimizersSchema } from "../optim/settings.js";
import { labelSettingsSchema } from "../tasks/tasks.js";
import { trainSchema } from "./train-schema.js";

export const configSchema = z
  .strictObject({
    data: dataSchema,
    labels: z.record(z.string(), labelSettingsSchema),
    features: z.record(z.string(), featureSchema),
    history: historySchema,
    model: modelConfigSchema,
    train: trainSchema,
    optimizer: optimizersSchema,
    schedule: scheduleSchema,
    embedding: embeddingSchema,
    checkpoint: checkpointSchema,
    export: exportSchema,
  })
  .partial();

/** A training config: the same keys as the TOML file, all optional. */
export type Config = z.input<typeof configSchema>;

/** Checks a user's config, and fills in no default. `locate` names where a key was written, such as a file and line. */
export function validateConfig(
  value: unknown,
  locate: (path: readonly PropertyKey[]) => string = () => "config",
): Config {
  return validateAsWritten(configSchema, value, locate);
}
