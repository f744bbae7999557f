// The config: one schema for validation, types and docs/config.md. Each layer owns the section of its own settings.
import { z } from "zod";
import { fraction, layers, name, whole, width } from "../base/setting-types.js";
import { validateAsWritten } from "../base/validate.js";
import { checkpointSchema } from "../checkpoint/settings.js";
import { dataSchema } from "../data/settings.js";
import { embeddingSchema } from "../embedding/settings.js";
import { exportSchema } from "../export/settings.js";
import { featureSchema } from "../features/settings.js";
import { scheduleSchema } from "../optim/schedule.js";
import { optimizersSchema } from "../optim/settings.js";
import { trainSchema } from "./train-schema.js";

export const MODEL_TYPES = [
  "dlrm",
  "dcnv2",
  "widedeep",
  "mmoe",
  "ple",
  "deepfm",
  "dcn",
  "finalmlp",
  "lr",
  "custom",
] as const;

const model = z.strictObject({
  type: z
    .enum(MODEL_TYPES)
    .describe("Default: chosen, or `dcnv2` in a run of a stated length. `custom` is a model of your own."),
  embedding_dim: width.describe("The width of rows. Default 16, and 8 for `widedeep` and `deepfm`."),
  bottom: layers.describe("Layers over the numbers, in `dlrm` and `dcnv2`. Default 64 and `embedding_dim`."),
  hidden: layers.describe(
    "Layers before the logit; in `mmoe` and `ple`, each label's tower. Default 256 and 128, or 32 for a tower.",
  ),
  cross_layers: whole(0, 32).describe("Cross layers of `dcnv2` and `dcn`. Default 2."),
  cross_rank: whole(0, 16_384).describe("Their rank in `dcnv2`; 0 is one full matrix. Default 32."),
  final_hidden: layers.describe(
    "Layers over the joined parts of `widedeep`, `deepfm` and `dcn`. Default none: their logits are added.",
  ),
  second_hidden: layers.describe("The second stream of `finalmlp`. Default 128."),
  heads: whole(1, 64).describe("Heads of the fusion in `finalmlp`. Default 4."),
  experts: whole(1, 64).describe("Experts of `mmoe`, and shared experts of `ple`. Default 4, and 2 for `ple`."),
  expert_hidden: layers.min(1).describe("Each expert's layers. Default 64 and 32."),
  task_experts: whole(1, 64).describe("Each label's own experts in `ple`. Default 1."),
  levels: whole(1, 8).describe("Levels of experts in `ple`. Default 2."),
  base_rates: z
    .array(z.number().gt(0).lt(1))
    .min(1)
    .describe("Each label's share of positives. Its log-odds are added to the logit, so that training starts there."),
  wide: z
    .boolean()
    .describe("Add a weight for each id to the logits, as `widedeep` and `deepfm` always do. Default false."),
  wide_features: z.array(name).min(1).describe("The id features that the wide sum takes. Default: all."),
  deep_features: z.array(name).min(1).describe("The id features whose rows the layers take. Default: all."),
  dropout: fraction.describe("The share of each hidden layer's outputs that a training step zeroes. Default 0."),
});

export const configSchema = z
  .strictObject({
    data: dataSchema,
    features: z.record(z.string(), featureSchema),
    model: model.partial(),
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
export type ModelSettings = Omit<z.infer<typeof model>, "wide_features" | "deep_features" | "base_rates"> &
  Partial<z.infer<typeof model>>;

/** Checks a user's config, and fills in no default. `locate` names where a key was written, such as a file and line. */
export function validateConfig(
  value: unknown,
  locate: (path: readonly PropertyKey[]) => string = () => "config",
): Config {
  return validateAsWritten(configSchema, value, locate);
}
