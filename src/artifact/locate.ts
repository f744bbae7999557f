// Decides what lies at a path that a user gives, on a disk or in a bucket.
import { realpathSync, statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { explainFileError } from "../base/errors.js";
import { openStorage } from "../storage/open.js";
import type { BucketAccess, Storage } from "../storage/storage.js";
import { CHECKPOINT_FORMAT_NAME, type ListedCheckpoint, listCheckpoints } from "./checkpoint-list.js";
import { isExport, listVersions } from "./export-list.js";
import { hasFormat, MANIFEST_FILE } from "./manifest.js";

export type Artifact = { storage: Storage } & (
  | { kind: "run" /** Oldest first; never empty. */; checkpoints: ListedCheckpoint[] }
  // Its storage is the folder above it, where a delta's parents lie.
  | { kind: "checkpoint"; name: string }
  | { kind: "export folder" /** Lowest first; never empty. */; versions: string[] }
  | { kind: "export" }
);

async function identify(path: string, access: BucketAccess | undefined): Promise<Artifact | undefined> {
  const storage = await openStorage(path, access);
  const isLocal = storage.localFolder !== undefined;
  if (isLocal && !statSync(path, { throwIfNoEntry: false })?.isDirectory()) return undefined;
  if (await isExport(storage, "")) return { kind: "export", storage };
  const checkpoints = await listCheckpoints(storage);
  if (checkpoints.length > 0) return { kind: "run", storage, checkpoints };
  // Looking for exports lists every entry, which in a bucket would cost a request for each file of a checkpoint.
  const versions = (await hasFormat(storage, "", CHECKPOINT_FORMAT_NAME)) ? [] : await listVersions(storage);
  if (versions.length > 0) return { kind: "export folder", storage, versions };
  if (!(await storage.list("")).includes(MANIFEST_FILE)) return undefined;
  const real = isLocal ? realpathSync(path) : path;
  return { kind: "checkpoint", storage: await openStorage(dirname(real), access), name: basename(real) };
}

/** Undefined if the path holds nothing that recloom has saved. */
export function locate(path: string, access?: BucketAccess): Promise<Artifact | undefined> {
  return identify(path, access).catch((error: unknown) => {
    throw explainFileError(error, "read", path);
  });
}
