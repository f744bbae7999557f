// What an export can be asked for.

import { z } from "zod";
import { InputError } from "../base/errors.js";
import type { CallOptions } from "../base/progress.js";
import { withCommas } from "../base/words.js";
import type { BucketAccess } from "../storage/storage.js";
import { isVersionName } from "./bundle.js";
import { DENSE_FILE, GRAPH_FILE, MANIFEST_FILE, SCHEMA_FILE, TABLE_FILE } from "./manifest.js";
import type { RedisAccess } from "./stores/row-store.js";

export interface RemoteRowsOptions {
  /** Default 24; 0 keeps the rows for ever. */
  expireHours?: number;
  /** The rows' version. Default: the export's. */
  embeddingVersion?: string;
  /** False writes only the export's folder, for rows that are already there. */
  writeKv?: boolean;
}

export interface RedisOptions extends RedisAccess, RemoteRowsOptions {
  url: string;
  /** Connections; 0, the default, chooses. */
  threads?: number;
  /** Keys in a pipelined batch. Default 256. */
  batchSize?: number;
}

export interface OssOptions extends BucketAccess, RemoteRowsOptions {
  /** `oss://bucket/folder` or `s3://bucket/folder`. */
  path: string;
}

export interface ExportOptions extends CallOptions {
  /** The model goes to `exportDir/VERSION`. */
  exportDir: string;
  /** The run's folder. */
  modelDir?: string;
  /** A config that names the run's folder, where `modelDir` is not given. */
  pipelineConfigPath?: string;
  /** One checkpoint's folder. Default: the run's latest. */
  checkpointPath?: string;
  /** Or its step. */
  checkpoint?: number | "best";
  /** Names the rows in Redis or a bucket. Default: the name of the run's folder. */
  modelName?: string;
  /** Default: the rows' `embeddingVersion`, else Unix seconds. */
  modelVersion?: string;
  quantize?: "fp16" | "int8";
  /** Also write the network as a TensorFlow SavedModel. */
  savedModel?: boolean;
  /** Files to copy into `assets/` and into `assets.extra/`. */
  assetFiles?: string[];
  assetsExtra?: string[];
  /** Remove the exports that `exportDir` holds. */
  clearExport?: boolean;
  /** A file that is written last, with the text `ExportDone`. */
  exportDoneFile?: string;
  /** Log every file. */
  verbose?: boolean;
  /** Put the tables there, and not into the export's folder. */
  redis?: RedisOptions;
  oss?: OssOptions;
  /** Go on to push the run's bases and deltas to Redis, and return only when `signal` aborts. */
  follow?: boolean;
}

export const DEFAULT_EXPIRE_HOURS = 24;
export const ONNX_FILE = "model.onnx";
export const SAVED_MODEL_FILE = "saved_model.pb";
export const ASSETS = "assets";
export const EXTRA_ASSETS = "assets.extra";

/** Whether an export may have a file or folder of this name, apart from its done file. */
export function isExportEntry(name: string): boolean {
  const fixed = [MANIFEST_FILE, SCHEMA_FILE, GRAPH_FILE, DENSE_FILE, ONNX_FILE, SAVED_MODEL_FILE, ASSETS, EXTRA_ASSETS];
  return fixed.includes(name) || TABLE_FILE.test(name);
}

const between = (least: number, most: number, kind: "whole number" | "number" = "whole number"): z.ZodType => {
  const error = `give a ${kind} from ${least} to ${withCommas(most)}`;
  return (kind === "number" ? z.number(error) : z.int(error)).min(least, error).max(most, error).optional();
};
const name = z
  .string("give text")
  .refine(
    isVersionName,
    'use up to 100 letters, digits, "_", "-" and ".", starting with neither of the last two, and not ending in .tmp',
  )
  .optional();
const remote = {
  timeoutSeconds: between(0.001, 86_400, "number"),
  expireHours: between(0, 1e6, "number"),
  embeddingVersion: name,
};
const optionsSchema = z.object({
  exportDir: z.string("name the folder to export into"),
  modelName: name,
  modelVersion: name,
  quantize: z.enum(["fp16", "int8"], "choose fp16 or int8").optional(),
  exportDoneFile: z
    .string()
    .refine(
      (file) => /^[^/\\\p{Cc}]{1,200}$/u.test(file) && !/^\.\.?$/.test(file),
      "give a file's name, without a folder",
    )
    .refine((file) => !isExportEntry(file), "an export has a file of that name; choose another")
    .optional(),
  redis: z
    .object({ ...remote, url: z.string("give host:port"), threads: between(0, 256), batchSize: between(1, 1e6) })
    .optional(),
  oss: z
    .object({
      ...remote,
      path: z
        .string("give oss://bucket/folder")
        .regex(/^(oss|s3):\/\//, "give oss://bucket/folder or s3://bucket/folder"),
      threads: between(1, 256),
    })
    .optional(),
});

const flagOf = (path: readonly PropertyKey[]): string =>
  `--${path
    .join("_")
    .replace(/Seconds$|Hours$/, "")
    .replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)}`;

export function checkOptions(options: ExportOptions): void {
  const problem = optionsSchema.safeParse(options).error?.issues[0];
  if (problem) throw new InputError(`${flagOf(problem.path)} is not valid: ${problem.message}`);
  const { redis, oss, follow, checkpoint, checkpointPath } = options;
  if (redis && oss) throw new InputError("the tables go to one place; give --redis_url or --oss_path, not both");
  if (checkpoint !== undefined && checkpointPath !== undefined)
    throw new InputError("--checkpoint and --checkpoint_path both choose the checkpoint; give one");
  if (follow && (!redis || redis.writeKv === false))
    throw new InputError("--follow pushes a run's changes to Redis; give --redis_url, and leave --redis_write_kv at 1");
  if (follow && (checkpoint ?? checkpointPath) !== undefined)
    throw new InputError("--follow keeps to the run's latest checkpoint; leave out --checkpoint and --checkpoint_path");
}
