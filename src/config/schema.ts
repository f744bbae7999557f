// The config: one schema for validation, types and docs/config.md. Defaults that depend on the data are in resolve.ts.
import { z } from "zod";
import { amount, fraction, layers, name, names, whole, width } from "../base/setting-types.js";
import { dataSchema } from "./data-schema.js";
import { exportSchema } from "./export-schema.js";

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
export const OPTIMIZERS = ["sgd", "momentum", "adagrad", "adam", "lazy_adam", "ftrl"] as const;

const feature = z.strictObject({
  type: z.enum(["id", "ids", "number", "ignore"]).describe("Inferred if absent. `ids` is a list in one cell."),
  column: name.describe("Makes this a second look-up of the ids in that column."),
  encoding: z.enum(["auto", "hex"]).describe("How text becomes an id. Default `auto`."),
  table: name.describe("Features that name one table share its ids and rows. Default: the feature's name."),
  dim: width.describe("The width of the feature's rows. Default `model.embedding_dim`."),
  pooling: z.enum(["sum", "mean"]).describe("How a list's rows are combined. Default `sum`."),
  separator: z
    .string()
    .regex(/^[^\0\r\n"\x80-\uffff]$/, "expected one ASCII character, other than a quote or a line end")
    .describe("The character between a list's ids. Detected if absent."),
  transform: z.enum(["log", "standardize", "none"]).describe("How a number is scaled. Inferred if absent."),
  mean: z.number().describe("Of `standardize`. Fitted if absent."),
  deviation: z.number().positive().describe("Of `standardize`. Fitted if absent."),
  buckets: z
    .union([whole(2, 10_000), z.array(z.number()).min(1)], { error: "expected a count from 2, or a list of edges" })
    .describe("Makes a number an id: this many quantiles, or these ascending edges. With `transform` too, it is both."),
  missing: z
    .enum(["own", "zero"])
    .describe(
      "Whether a missing number is a value of its own (the default), or 0 (the default for Criteo's counts in runs of a stated length).",
    ),
});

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

const train = z.strictObject({
  batch_size: whole(1, 2 ** 20).describe("Rows a step. Default: from 32 to 4096, by the size of the data."),
  epochs: whole(1).describe("Passes over the data. Default: as many as `steps` needs; with neither, recloom chooses."),
  steps: whole(1).describe("Stop at this step."),
  seed: whole(0, Number.MAX_SAFE_INTEGER).describe("Sets first weights and the data's order. Default 128."),
  eval_every: whole(0).describe("Steps between evaluations. Default 0: only at the end."),
  eval_steps: whole(1).describe("Batches in each evaluation but the last, which scores every row."),
  drop_remainder: z.boolean().describe("Leave out an epoch's last short batch. Default false."),
  holdout: fraction.describe(
    "The share of training rows that is kept for evaluation, and never trained on. Default 0, unless chosen.",
  ),
  early_stopping: z
    .union([whole(0), z.boolean()], { error: "expected a number of evaluations, or a boolean" })
    .describe("Stop after this many evaluations without a better one (`true` is 3), and go back to the best step."),
  clip_norm: z
    .number()
    .positive()
    .describe("Scale a step's gradients down to this norm, over layers and rows together."),
  loss_scale: z
    .number()
    .positive()
    .max(2 ** 127)
    .describe("Multiplies the loss and divides the gradients. With it, a step that overflows is skipped and counted."),
  aggregation: z.enum(["mean", "adacons"]).describe("How the ranks' dense gradients are combined. Default `mean`."),
  precision: z.enum(["f32", "mixed"]).describe("`mixed` multiplies in bf16 and sums in float32, where the CPU can."),
  dump_predictions: name.describe(
    "A folder, in the run's unless absolute, for each evaluation's `numpy_STEP/{label,pred}_RANK.npy`.",
  ),
  dump_steps: z
    .array(whole(0))
    .describe("Steps, from 0, whose inputs, activations and gradients are written as `.npz`."),
});

export const optimizerSchema = z.strictObject({
  name: z.enum(OPTIMIZERS).describe("Default `adam` for dense weights and `adagrad` for rows."),
  lr: amount.describe("The base rate. Default 0.001 for Adam, 0.1 for SGD, 0.01 for momentum, else 0.05."),
  max_lr: amount.describe("The rate is held at or below this, after the schedule. Default: no limit."),
  weight_decay: amount.describe("Added to the gradient, times the weight. Default 0."),
  momentum: fraction.describe("Of `momentum`. Default 0.9."),
  nesterov: z.boolean().describe("Of `momentum`. Default false."),
  beta1: fraction.describe("Of Adam. Default 0.9."),
  beta2: fraction.describe("Of Adam. Default 0.999."),
  eps: amount.min(1e-30).describe("Of Adam and `adagrad`. Default 1e-8."),
  initial_accumulator: amount.describe("Of `adagrad` (default 0) and `ftrl` (0.1)."),
  l1: amount.describe("Of `ftrl`. Default 0."),
  l2: amount.describe("Of `ftrl`. Default 0."),
});

const optimizers = z.strictObject({
  dense: optimizerSchema.partial().describe("For the layers' weights."),
  sparse: optimizerSchema.partial().describe("For table rows."),
  wide: optimizerSchema.partial().describe("For the wide weights. Default: as `optimizer.sparse`."),
});

const schedule = z.strictObject({
  warmup_steps: whole(0).describe("Steps over which the rates rise from 0. Default 0."),
  decay_start_step: whole(0).describe("The step at which they start to fall. Default: when the warm-up ends."),
  decay_steps: whole(0).describe("Steps over which they fall. Default 0: they never do."),
  decay: z.enum(["quadratic", "linear", "exponential"]).describe("How they fall. Default `quadratic`."),
  decay_rate: z
    .number()
    .positive()
    .max(1)
    .describe("Of `exponential`: the factor for each `decay_steps`. Default 0.5."),
  staircase: z.boolean().describe("Of `exponential`: fall only at whole periods. Default false."),
  fit_on_resume: z
    .boolean()
    .describe(
      "When `--resume` adds files or epochs, start the decay again and fit it, and `train.eval_every`, to those.",
    ),
  min_factor: z.number().min(0).max(1).describe("The least share of the base rates that they fall to. Default 0."),
});

export const tableSchema = z.strictObject({
  access_threshold: whole(1).describe("Occurrences before an id gets a row. Default 1."),
  eviction_threshold: z.number().positive().describe("Seconds unseen after which an id's row and count are removed."),
  eviction_clock: z.enum(["data", "wall"]).describe("Where those seconds come from. Default `data`: `data.timestamp`."),
  eviction_steps: whole(1).describe("Steps unseen after which an id's row and count are removed."),
  evict_every_steps: whole(1).describe("Steps between those removals. Default 100."),
  max_rows: whole(1).describe("Past this many rows, a table drops its least valuable."),
  max_waiting: whole(1).describe("The same for ids that are still being counted. Default: 4 times `max_rows`."),
  cache_mode: z.enum(["memory", "ssd"]).describe("`ssd` keeps only the hot rows in memory. Default `memory`."),
  memory_mb: z
    .number()
    .positive()
    .describe("MiB for the hot rows, in all over the tables that share it. Default 1024."),
  ssd_data_path: names.describe("Folders for the other rows. Default: `ssd` in the run folder."),
  precision: z.enum(["f32", "bf16"]).describe("Of rows; optimizer slots stay float32. Default `f32`."),
  huge_pages: z.boolean().describe("Ask the kernel for huge pages. Default true."),
  replicate: z.boolean().describe("Keep the whole table on every rank, and not a shard. Default false."),
});

const embedding = tableSchema.extend({
  tables: z
    .record(z.string(), tableSchema.partial())
    .describe("The same keys for one table, as `[embedding.tables.NAME]`."),
});

const checkpoint = z.strictObject({
  every_steps: whole(0).describe("Steps between base checkpoints. Default 0: none by steps."),
  every_secs: amount.describe("Seconds between base checkpoints; 0 is never. Default 600."),
  delta_every_steps: whole(0).describe("Steps between deltas. Default 0."),
  delta_every_secs: amount.describe("Seconds between deltas. Default 0, and 60 on a stream."),
  max_to_keep: whole(0).describe("Bases to keep; 0 keeps all. Default 5."),
  keep_every_n_hours: amount.describe("Also keep one base for each such period. Default 0: none."),
  pad_step_number: z.boolean().describe("Pad the step in names to 8 digits. Default false."),
  warm_start: z
    .union([name, z.lazy(() => warmStart)], {
      error: "expected a path, or a table with from, tables, layers and rename",
    })
    .describe("A run, checkpoint or RecSDK folder to take first weights from, or a table of the keys below."),
});

export const warmStart = z.strictObject({
  // Each `--set` is checked alone, so only the merged config can be held to having it.
  from: name.optional().describe("The path. It must be given."),
  tables: z.array(name).optional().describe("Names or patterns with `*` of the tables to fill. Default: all."),
  layers: z.array(name).optional().describe("The same for dense layers."),
  rename: z
    .record(z.string(), name)
    .optional()
    .describe("Each key is a table or layer here; its value is the name there."),
});

export const configSchema = z
  .strictObject({
    data: dataSchema.partial(),
    features: z.record(z.string(), feature.partial()),
    model: model.partial(),
    train: train.partial(),
    optimizer: optimizers.partial(),
    schedule: schedule.partial(),
    embedding: embedding.partial(),
    checkpoint: checkpoint.partial(),
    export: exportSchema.partial(),
  })
  .partial();

/** A training config: the same keys as the TOML file, all optional. */
export type Config = z.infer<typeof configSchema>;
export type DataConfig = NonNullable<Config["data"]>;
export type FeatureConfig = Partial<z.infer<typeof feature>>;
export type ModelSettings = Omit<z.infer<typeof model>, "wide_features" | "deep_features" | "base_rates"> &
  Partial<z.infer<typeof model>>;
export type OptimizerConfig = Partial<z.infer<typeof optimizerSchema>>;
export type OptimizerSettings = z.infer<typeof optimizerSchema>;
export type TableConfig = Partial<z.infer<typeof tableSchema>>;
export type CheckpointConfig = Partial<z.infer<typeof checkpoint>>;
export type WarmStart = z.infer<typeof warmStart>;
export type Schedule = Partial<z.infer<typeof schedule>> &
  Pick<z.infer<typeof schedule>, "warmup_steps" | "decay_start_step" | "decay_steps">;
