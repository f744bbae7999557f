import { existsSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { InputError } from "../base/errors.js";
import { listCheckpoints } from "../checkpoint/listing.js";
import { openCheckpoint } from "../checkpoint/locate.js";
import type { Checkpoint } from "../checkpoint/read.js";
import type { Kernels } from "../native/kernels.js";
import { LocalStorage } from "../storage/local.js";
import { openStorage } from "../storage/open.js";
import { LOCK_FILE, type Storage } from "../storage/storage.js";
import { POLL_MS } from "./follow.js";
import type { ExportOptions } from "./options.js";

/** The run that a config names, or else the one that it lies in. */
async function runOf(configPath: string): Promise<string> {
  const { readConfigFile } = await import("../compat/config-file.js");
  const { modelDir } = await readConfigFile(configPath);
  if (modelDir) return modelDir;
  if ((await listCheckpoints(new LocalStorage(dirname(configPath)))).length > 0) return dirname(configPath);
  throw new InputError(`${configPath} names no model_dir, and lies in no run; give --model_dir`);
}

/** Waits while a run is being trained and has saved nothing. */
async function firstSave(run: Storage, { log, signal }: ExportOptions): Promise<void> {
  const isLive = async (): Promise<boolean> => (await run.list("")).some((name) => LOCK_FILE.test(name));
  for (let turn = 0; (await isLive()) && (await listCheckpoints(run)).length === 0; turn++) {
    if (turn === 0) log?.(`Waiting for the first checkpoint of ${run.location}.`, "progress");
    await setTimeout(POLL_MS);
    signal?.throwIfAborted();
  }
}

/** A checkpoint carries the config that it was trained with, so a config file only ever says where the run is. */
export async function findCheckpoint(options: ExportOptions, kernels: Kernels): Promise<Checkpoint> {
  const { modelDir, pipelineConfigPath, checkpointPath, checkpoint, log } = options;
  if (modelDir && pipelineConfigPath)
    log?.(`Using the config saved in ${modelDir}, not ${pipelineConfigPath}.`, "progress");
  if (checkpointPath) {
    const isInRun = modelDir && !checkpointPath.includes("/") && !existsSync(checkpointPath);
    return openCheckpoint(
      isInRun ? `${modelDir.replace(/\/+$/, "")}/${checkpointPath}` : checkpointPath,
      undefined,
      kernels,
    );
  }
  const run = modelDir || (pipelineConfigPath && (await runOf(pipelineConfigPath)));
  if (!run) throw new InputError("there is nothing to export; give --model_dir RUN, or --pipeline_config_path");
  if (options.follow) await firstSave(await openStorage(run), options);
  return openCheckpoint(run, checkpoint, kernels);
}

/** The run folder's name, in the characters that keys and paths can hold. */
export function modelNameOf({ storage }: Checkpoint): string {
  const folder = basename(storage.localFolder === undefined ? storage.location : resolve(storage.localFolder));
  return folder.replace(/[^\w.-]|^[.-]/g, "_").slice(0, 100) || "model";
}
