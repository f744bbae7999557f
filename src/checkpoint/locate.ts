// From a path that a user gives to a checkpoint.
import { realpathSync, statSync } from "node:fs";
import { basename, dirname, posix } from "node:path";
import { explainFileError, InputError } from "../base/errors.js";
import { listOf } from "../base/words.js";
import type { Kernels } from "../native/kernels.js";
import { openStorage } from "../storage/open.js";
import type { Storage } from "../storage/storage.js";
import { type Listed, listCheckpoints } from "./listing.js";
import { MANIFEST_FILE } from "./manifest.js";
import { Checkpoint, readManifest } from "./read.js";

/** A step, or the step with the best evaluation. The latest, if absent. */
export type CheckpointChoice = number | "best" | undefined;

export async function pick(
  storage: Storage,
  listed: readonly Listed[],
  choice: CheckpointChoice,
  kernels: Kernels,
): Promise<Listed> {
  const latest = listed[listed.length - 1];
  if (choice === undefined) return latest;
  const step = choice === "best" ? (await readManifest(storage, latest.name, kernels)).progress?.best?.step : choice;
  if (step === undefined)
    throw new InputError(`${storage.location} has no best checkpoint, as it was never evaluated; train with --eval`);
  const found = listed.findLast((entry) => entry.step === step);
  if (found) return found;
  const steps = [...new Set(listed.map((entry) => String(entry.step)))].reverse();
  throw new InputError(`${storage.location} has no checkpoint at step ${step}; choose from ${listOf(steps, 20)}`);
}

export interface Located {
  storage: Storage;
  /** The run's checkpoints; none if the path is one checkpoint. */
  listed: Listed[];
  /** That one checkpoint's folder. */
  name?: string;
}

/** Undefined, if the path is neither a run nor a checkpoint. */
export async function locate(path: string): Promise<Located | undefined> {
  const storage = await openStorage(path);
  if (storage.localFolder !== undefined && !statSync(path, { throwIfNoEntry: false })?.isDirectory()) return undefined;
  const listed = await listCheckpoints(storage);
  if (listed.length > 0) return { storage, listed };
  if (!(await storage.list("")).includes(MANIFEST_FILE)) return undefined;
  // A delta's parents lie beside it.
  const real = storage.localFolder === undefined ? path.replace(/\/+$/, "") : realpathSync(path);
  const parent = storage.localFolder === undefined ? posix.dirname(real) : dirname(real);
  return { storage: await openStorage(parent), listed: [], name: basename(real) };
}

export async function openCheckpoint(path: string, choice: CheckpointChoice, kernels: Kernels): Promise<Checkpoint> {
  const found = await locate(path).catch((error: unknown) => {
    throw explainFileError(error, "read", path);
  });
  if (!found)
    throw new InputError(`${path} holds no model; name the --out folder of recloom train, or a checkpoint in it`);
  const { storage, listed, name } = found;
  if (name !== undefined && choice !== undefined)
    throw new InputError(`${path} is one checkpoint; name its run folder to choose with --checkpoint`);
  return Checkpoint.open(storage, name ?? (await pick(storage, listed, choice, kernels)).name, kernels);
}
