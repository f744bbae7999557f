// summary.json: what is known of a run once it has ended.
import { z } from "zod";
import { evaluationSchema } from "./history.js";

const numbers = z.array(z.number());
const seconds = z.record(z.string(), z.number());

const curvesSchema = z.object({
  label: z.string(),
  rows: z.number(),
  positives: z.number(),
  /** Null unless both classes are present. */
  roc: z.object({ false_positive_rate: numbers, true_positive_rate: numbers }).nullable(),
  /** Groups of about equal size, by score. */
  calibration: z.object({ predicted: numbers, observed: numbers, rows: numbers }),
  /** Rows in equal bins of probability, from 0 to `most`. */
  scores: z.object({ most: z.number(), negatives: numbers, positives: numbers }),
});

const importanceSchema = z.object({
  label: z.string(),
  rows: z.number(),
  /** How far the log loss rises when a column is shuffled, and the standard error of that. Largest first. */
  columns: z.array(z.object({ name: z.string(), increase: z.number(), error: z.number() })),
});

const tableSchema = z.object({
  name: z.string(),
  width: z.number(),
  rows: z.number(),
  waiting: z.number(),
  evicted: z.number(),
  capped: z.number(),
  hit_rate: z.number().nullable(),
  memory_bytes: z.number(),
  disk_bytes: z.number(),
});

export const summarySchema = z.object({
  format: z.literal("recloom-summary"),
  version: z.literal(1),
  step: z.number(),
  kernels: z.string(),
  threads: z.number(),
  ranks: z.number(),
  parameters: z.number(),
  eval: evaluationSchema.nullable(),
  tables: z.array(tableSchema),
  /** Of the last call that trained. */
  stages: seconds,
  ops: seconds.optional(),
  curves: z.array(curvesSchema),
  importance: z.array(importanceSchema),
});

export type Summary = z.infer<typeof summarySchema>;
export type Curves = z.infer<typeof curvesSchema>;
export type Importance = z.infer<typeof importanceSchema>;
