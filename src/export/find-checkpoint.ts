import { existsSync } from "node:fs";
import { basename, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { listCheckpoints } from "../artifact/checkpoint-list.js";
import { InputError } from "../base/errors.js";
import { option } from "../base/option-names.js";
import { openCheckpoint } from "../checkpoint/open.js";
import type { Checkpoint } from "../checkpoint/read.js";
import { RUN_POLL_MS } from "../checkpoint/updates.js";
import { openStorage } from "../storage/open.js";
import { type BucketAccess, LOCK_FILE, type Storage } from "../storage/storage.js";
import type { ExportOptions } from "./options.js";

/** Waits while a run is being trained and has saved nothing. */
async function waitForFirstSave(run: Storage, { log, signal }: ExportOptions): Promise<void> {
  const isLive = async (): Promise<boolean> => (await run.list("")).some((name) => LOCK_FILE.test(name));
  for (let turn = 0; (await isLive()) && (await listCheckpoints(run)).length === 0; turn++) {
    if (turn === 0) log?.(`Waiting for the first checkpoint of ${run.location}.`, "progress");
    await setTimeout(RUN_POLL_MS);
    signal?.throwIfAborted();
  }
}

/** The keys for embeddings in OSS are not sent to a run in S3, nor the other way round. */
function accessTo(path: string, { access, oss }: ExportOptions): BucketAccess | undefined {
  const schemeOf = (url: string): string => url.split("://")[0];
  return access?.oss ?? (oss && schemeOf(oss.path) === schemeOf(path) ? oss : undefined);
}

export async function findCheckpoint(options: ExportOptions): Promise<Checkpoint> {
  const { modelDir, checkpointPath, checkpoint } = options;
  if (checkpointPath) {
    const isInRun = modelDir && !checkpointPath.includes("/") && !existsSync(checkpointPath);
    const path = isInRun ? `${modelDir.replace(/\/+$/, "")}/${checkpointPath}` : checkpointPath;
    return openCheckpoint(path, undefined, accessTo(path, options));
  }
  if (!modelDir)
    throw new InputError(
      `there is nothing to export; give ${option("modelDir", "RUN")}, or ${option("pipelineConfigPath")}`,
    );
  const access = accessTo(modelDir, options);
  if (options.follow) await waitForFirstSave(await openStorage(modelDir, access), options);
  return openCheckpoint(modelDir, checkpoint, access);
}

/** The run folder's name, in the characters that keys and paths can hold. */
export function modelNameOf({ storage }: Checkpoint): string {
  const folder = basename(storage.localFolder === undefined ? storage.location : resolve(storage.localFolder));
  return folder.replace(/[^\w.-]|^[.-]/g, "_").slice(0, 100) || "model";
}
