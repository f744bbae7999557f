// The config: one schema for validation, types and docs/config.md. Defaults that depend on the data are in resolve.ts.
import { z } from "zod";

const MODEL_TYPES = ["dlrm", "dcnv2", "widedeep"] as const;
export const OPTIMIZERS = ["sgd", "momentum", "adagrad", "adam", "lazy_adam", "ftrl"] as const;

const whole = (least: number, most = 2 ** 31 - 1): z.ZodInt => z.int().min(least).max(most);
const name = z.string().min(1);
const names = z.union([name, z.array(name).min(1)], { error: "expected text, or a list of texts" });
const width = whole(1, 4096);
const layers = z.array(whole(1, 16_384)).max(32);
const fraction = z.number().min(0).lt(1);
const amount = z.number().min(0).max(1e30);

const data = z.strictObject({
  train: names.describe("Training files, folders or globs; `-` is standard input."),
  eval: names.describe("Files to evaluate on, at the end and every `train.eval_every` steps."),
  format: z.enum(["criteo", "csv"]).describe("Detected if absent. `csv` covers every delimiter."),
  label: names.describe(
    "The column or columns to predict. Default: one named `label`, `click`, `clicked` or `target`.",
  ),
  positive: z
    .union([name, z.number(), z.boolean()], { error: "expected text, a number or a boolean" })
    .describe("The label's positive value, where it is not 1, `true` or `yes`."),
  timestamp: name.describe("The column with each row's time, for eviction: Unix seconds or milliseconds, or ISO 8601."),
  columns: z.array(name).min(1).describe("Column names, for files without a header."),
  delimiter: z.enum([",", ";", "\t", "|"]).describe("Detected for each file if absent."),
  decimal: z.enum([".", ","]).describe("The decimal mark. Detected for each file if absent."),
  shuffle_rows: whole(0, 2 ** 26).describe(
    "Rows shuffled together; 0 keeps file order. Default 131072 (fewer for long rows), and 0 on a stream or with eviction by `timestamp`.",
  ),
  bad_rows: z.enum(["error", "skip"]).describe("Stop at a bad row (the default), or count and skip it."),
});

const feature = z.strictObject({
  type: z.enum(["id", "ids", "number", "ignore"]).describe("Inferred if absent. `ids` is a list in one cell."),
  column: name.describe("Makes this a second look-up of the ids in that column."),
  encoding: z.enum(["auto", "hex"]).describe("How text becomes an id. Default `auto`."),
  table: name.describe("Features that name one table share its ids and rows. Default: the feature's name."),
  dim: width.describe("The width of the feature's rows. Default `model.embedding_dim`."),
  pooling: z.enum(["sum", "mean"]).describe("How a list's rows are combined. Default `sum`."),
  separator: z
    .string()
    .regex(/^[\t -~]$/, "expected one ASCII character")
    .describe("The character between a list's ids. Detected if absent."),
  transform: z.enum(["log", "standardize", "none"]).describe("How a number is scaled. Inferred if absent."),
  buckets: z
    .union([whole(2, 10_000), z.array(z.number()).min(1)], { error: "expected a count from 2, or a list of edges" })
    .describe("Makes a number an id: this many quantiles, or these ascending edges."),
});

const model = z.strictObject({
  type: z.enum(MODEL_TYPES).describe("Default `dcnv2`."),
  embedding_dim: width.describe("The width of rows. Default 16, and 8 for `widedeep`."),
  bottom: layers.describe("Layers over the numbers, in `dlrm` and `dcnv2`. Default 64 and `embedding_dim`."),
  hidden: layers.describe("Layers before the logit. Default 256 and 128."),
  cross_layers: whole(0, 32).describe("Cross layers of `dcnv2`. Default 2."),
  cross_rank: whole(0, 16_384).describe("Their rank; 0 is one full matrix. Default 32."),
});

const train = z.strictObject({
  batch_size: whole(1, 2 ** 20).describe("Rows a step. Default: from 32 to 4096, by the size of the data."),
  epochs: whole(1).describe("Passes over the data. Default 1, or as many as `steps` needs."),
  steps: whole(1).describe("Stop at this step."),
  seed: whole(0, Number.MAX_SAFE_INTEGER).describe("Sets first weights and the data's order. Default 128."),
  eval_every: whole(0).describe("Steps between evaluations. Default 0: only at the end."),
  eval_steps: whole(1).describe("Batches in each evaluation but the last, which scores every row."),
  drop_remainder: z.boolean().describe("Leave out an epoch's last short batch. Default false."),
});

export const optimizerSchema = z.strictObject({
  name: z.enum(OPTIMIZERS).describe("Default `adam` for dense weights and `adagrad` for rows."),
  lr: amount.describe("The base rate. Default 0.001 for Adam, 0.1 for SGD, 0.01 for momentum, else 0.05."),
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
  wide: optimizerSchema.partial().describe("For the wide weights of `widedeep`. Default: as `optimizer.sparse`."),
});

const schedule = z.strictObject({
  warmup_steps: whole(0).describe("Steps over which the rates rise from 0. Default 0."),
  decay_start_step: whole(0).describe("The step at which they start to fall. Default: when the warm-up ends."),
  decay_steps: whole(0).describe("Steps over which they fall, quadratically. Default 0: they never do."),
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
    data: data.partial(),
    features: z.record(z.string(), feature.partial()),
    model: model.partial(),
    train: train.partial(),
    optimizer: optimizers.partial(),
    schedule: schedule.partial(),
    embedding: embedding.partial(),
    checkpoint: checkpoint.partial(),
  })
  .partial();

/** A training config: the same keys as the TOML file, all optional. */
export type Config = z.infer<typeof configSchema>;
export type DataConfig = NonNullable<Config["data"]>;
export type FeatureConfig = Partial<z.infer<typeof feature>>;
export type ModelSettings = z.infer<typeof model>;
export type OptimizerConfig = Partial<z.infer<typeof optimizerSchema>>;
export type OptimizerSettings = z.infer<typeof optimizerSchema>;
export type TableConfig = Partial<z.infer<typeof tableSchema>>;
export type CheckpointConfig = Partial<z.infer<typeof checkpoint>>;
export type WarmStart = z.infer<typeof warmStart>;
export type Schedule = z.infer<typeof schedule>;

export function toList(value: string | readonly string[] | undefined): string[] {
  return typeof value === "string" ? [value] : [...(value ?? [])];
}
