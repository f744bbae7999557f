// The config's [checkpoint] section.
import { z } from "zod";
import { amount, name, whole } from "../base/setting-types.js";

export const STREAM_DELTA_SECONDS = 60;

export const warmStartSchema = z.strictObject({
  // Each `--set` is checked alone, so only the merged config can be required to have it.
  from: name.optional().describe("The path. It must be given."),
  tables: z.array(name).optional().describe("Names or patterns with `*` of the tables to fill. Default: all."),
  layers: z.array(name).optional().describe("The same for dense layers."),
  rename: z
    .record(z.string(), name)
    .optional()
    .describe("Each key is a table or layer here; its value is the name there."),
});

export const checkpointSchema = z.strictObject({
  every_steps: whole(0).default(0).describe("Steps between base checkpoints; 0 is never."),
  every_secs: amount.default(600).describe("Seconds between base checkpoints; 0 is never."),
  delta_every_steps: whole(0).default(0).describe("Steps between deltas; 0 is never."),
  delta_every_secs: amount
    .optional()
    .describe(`Seconds between deltas. Default: never, and ${STREAM_DELTA_SECONDS} on a stream.`),
  max_to_keep: whole(0).default(5).describe("Bases to keep; 0 keeps all."),
  keep_every_n_hours: amount.default(0).describe("Also keep one base for each such period; 0 keeps none."),
  pad_step_number: z.boolean().default(false).describe("Pad the step in names to 8 digits."),
  warm_start: z
    .union([name, warmStartSchema], { error: "expected a path, or a table with from, tables, layers and rename" })
    .optional()
    .describe("A run, checkpoint or RecSDK folder to take first weights from, or a table of the keys below."),
});

export type CheckpointConfig = z.input<typeof checkpointSchema>;
export type CheckpointSettings = z.output<typeof checkpointSchema>;
export type WarmStart = z.input<typeof warmStartSchema>;
