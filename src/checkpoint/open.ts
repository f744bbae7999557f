// From a path that a user gives to one checkpoint.
import type { ListedCheckpoint } from "../artifact/checkpoint-list.js";
import { type Artifact, locate } from "../artifact/locate.js";
import { readManifest } from "../artifact/manifest.js";
import { InputError } from "../base/errors.js";
import { option } from "../base/option-names.js";
import { listOf } from "../base/words.js";
import type { BucketAccess, Storage } from "../storage/storage.js";
import { CHECKPOINT_FORMAT } from "./manifest.js";
import { Checkpoint } from "./read.js";

/** A step, or the step with the best evaluation. The latest, if absent. */
export type CheckpointChoice = number | "best" | undefined;

export async function pickCheckpoint(
  storage: Storage,
  listed: readonly ListedCheckpoint[],
  choice: CheckpointChoice,
): Promise<ListedCheckpoint> {
  const latest = listed[listed.length - 1];
  if (choice === undefined) return latest;
  const step =
    choice === "best" ? (await readManifest(CHECKPOINT_FORMAT, storage, latest.name)).progress?.best?.step : choice;
  if (step === undefined)
    throw new InputError(
      `${storage.location} has no best checkpoint, as it was never evaluated; train with ${option("data.eval")}`,
    );
  const found = listed.findLast((entry) => entry.step === step);
  if (found) return found;
  const steps = [...new Set(listed.map((entry) => String(entry.step)))].reverse();
  throw new InputError(`${storage.location} has no checkpoint at step ${step}; choose from ${listOf(steps, 20)}`);
}

/** `artifact` is what `locate` found at `path`. */
export async function checkpointOf(
  artifact: Artifact | undefined,
  path: string,
  choice: CheckpointChoice,
): Promise<Checkpoint> {
  if (artifact?.kind === "run") {
    const { name } = await pickCheckpoint(artifact.storage, artifact.checkpoints, choice);
    return Checkpoint.open(artifact.storage, name);
  }
  if (artifact?.kind !== "checkpoint") {
    const finding = artifact ? `is an ${artifact.kind}, which has no checkpoint` : "holds no model";
    throw new InputError(
      `${path} ${finding}; name the ${option("out")} folder of recloom train, or a checkpoint in it`,
    );
  }
  if (choice !== undefined)
    throw new InputError(`${path} is one checkpoint; name its run folder to choose with ${option("checkpoint")}`);
  return Checkpoint.open(artifact.storage, artifact.name);
}

/** `path` is a run, or one checkpoint. */
export async function openCheckpoint(
  path: string,
  choice?: CheckpointChoice,
  access?: BucketAccess,
): Promise<Checkpoint> {
  return checkpointOf(await locate(path, access), path, choice);
}
