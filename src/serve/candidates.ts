// The versions that a path offers, best first.
import { statSync } from "node:fs";
import { basename, resolve } from "node:path";
import { explainFileError, InputError } from "../base/errors.js";
import { type Listed, listCheckpoints } from "../checkpoint/listing.js";
import { locate } from "../checkpoint/locate.js";
import { isBundle, versionsIn } from "../export/bundle.js";
import { MANIFEST_FILE } from "../export/manifest.js";
import { openStorage, pathIn, readSmallFile } from "../storage/open.js";
import type { BucketAccess, Storage } from "../storage/storage.js";
import type { Source } from "./messages.js";

export interface Candidate {
  path: string;
  source: Source;
  /** Tells it from another that was written to the same path. */
  stamp(): Promise<string>;
}

export interface Offer {
  location: string;
  /** How often to look for new versions. Absent, if there will be none. */
  everyMs?: number;
  list(): Promise<Candidate[]>;
}

const RUN_POLL_MS = 200;
const SLOW_POLL_MS = 1000;

function candidateOf(storage: Storage, folder: string, source: Source): Candidate {
  // A manifest ends in its checksum.
  const stamp = async (): Promise<string> =>
    (await readSmallFile(storage, `${folder}/${MANIFEST_FILE}`))?.subarray(-24).toString() ?? "";
  return { path: pathIn(storage, folder), source, stamp };
}

function checkpointsOf(storage: Storage, listed: Pick<Listed, "name">[]): Candidate[] {
  return listed
    .map(({ name }) => candidateOf(storage, name, { kind: "checkpoint", folder: storage.location, name }))
    .reverse();
}

function onlyOne(location: string, source: Source): Offer {
  return { location, list: async () => [{ path: location, source, stamp: async () => "" }] };
}

async function openFolder(path: string, access: BucketAccess | undefined): Promise<Storage> {
  // The process may change its working folder while it serves.
  const storage = await openStorage(path, access);
  if (storage.localFolder === undefined) return storage;
  try {
    if (statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? true) return await openStorage(resolve(path));
  } catch (error) {
    throw explainFileError(error, "read", path);
  }
  throw new InputError(`${path} is a file; name the folder of an export or a run`);
}

/** An export folder offers each new version. One version, a run or a checkpoint is served as it is now. */
export async function offerOf(path: string, access: BucketAccess | undefined): Promise<Offer> {
  const storage = await openFolder(path, access);
  const { location } = storage;
  if (await isBundle(storage, ""))
    return onlyOne(location, { kind: "export", path: location, version: basename(location) });
  const run = (await listCheckpoints(storage)).length > 0 || (await versionsIn(storage)).length === 0;
  const found = run ? await locate(location) : undefined;
  if (found) {
    const name = found.name ?? found.listed[found.listed.length - 1].name;
    return onlyOne(pathIn(found.storage, name), { kind: "checkpoint", folder: found.storage.location, name });
  }
  const list = async (): Promise<Candidate[]> =>
    (await versionsIn(storage))
      .map((version) => candidateOf(storage, version, { kind: "export", path: pathIn(storage, version), version }))
      .reverse();
  return { location, everyMs: SLOW_POLL_MS, list };
}

/** Every base and delta of a run, which need not have begun. */
export async function followedOffer(path: string, access: BucketAccess | undefined): Promise<Offer> {
  const storage = await openFolder(path, access);
  const list = async (): Promise<Candidate[]> => checkpointsOf(storage, await listCheckpoints(storage));
  if ((await list()).length === 0 && ((await isBundle(storage, "")) || (await versionsIn(storage)).length > 0))
    throw new InputError(`${path} is an export, whose new versions are served without --follow; --follow takes a run`);
  return { location: storage.location, everyMs: storage.localFolder === undefined ? SLOW_POLL_MS : RUN_POLL_MS, list };
}
