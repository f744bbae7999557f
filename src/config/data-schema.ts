// The config's [data] section.
import { z } from "zod";
import { name, names, whole } from "../base/setting-types.js";

export const dataSchema = z.strictObject({
  train: names.describe("Training files, folders or globs; `-` is standard input."),
  eval: names.describe("Files to evaluate on, at the end and every `train.eval_every` steps."),
  format: z
    .enum(["criteo", "csv", "jsonl", "libsvm", "parquet", "tfrecord", "npy"])
    .describe("Detected if absent. `csv` covers every delimiter."),
  label: names.describe(
    "The column or columns to predict. Default: one named `label`, `click`, `clicked` or `target`.",
  ),
  positive: z
    .union([name, z.number(), z.boolean()], { error: "expected text, a number or a boolean" })
    .describe("The label's positive value, where it is not 1, `true` or `yes`."),
  timestamp: name.describe("The column with each row's time, for eviction: Unix seconds or milliseconds, or ISO 8601."),
  weight: name.describe("The column with each row's weight in the loss and the metrics. Default: all weigh 1."),
  group: name.describe("The column, such as a user's id, within whose values `grouped_auc` is measured."),
  negative_sample_rate: z
    .number()
    .positive()
    .max(1)
    .describe("The share of negative rows that the training data kept. Probabilities are corrected for it. Default 1."),
  line_per_sample: whole(1, 2 ** 20).describe("Rows in each TFRecord of RecSDK's layouts. Detected if absent."),
  multi_hot_tables: name.describe(
    "A scratch file of `multihot`. With it, the one-hot ids of npy days are expanded as they are read.",
  ),
  columns: z.array(name).min(1).describe("Column names, for files without a header."),
  delimiter: z
    .string()
    .regex(/^[^\0"\r\n \x80-\uffff]$/, "expected one ASCII character, other than a quote, a space or a line end")
    .describe("Detected for each file if absent, among tab, `;`, `,` and `|`."),
  decimal: z.enum([".", ","]).describe("The decimal mark. Detected for each file if absent."),
  shuffle_rows: whole(0, 2 ** 26).describe(
    "Rows shuffled together; 0 keeps file order. Default 131072 (fewer for long rows), and 0 on a stream or with eviction by `timestamp`.",
  ),
  bad_rows: z.enum(["error", "skip"]).describe("Stop at a bad row (the default), or count and skip it."),
});
