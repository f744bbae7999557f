// Which exports a folder holds. Each lies in a subfolder that is named by its version.
import { DRAFT_ENDING, type Storage } from "../storage/storage.js";
import { DENSE_FILE } from "./files.js";
import { hasFormat, MANIFEST_FILE } from "./manifest.js";

export const EXPORT_FORMAT_NAME = "recloom-export";
export const GRAPH_FILE = "graph.json";

const MAX_VERSION_LENGTH = 100;

export function isVersionName(name: string): boolean {
  return /^\w[\w.-]*$/.test(name) && name.length <= MAX_VERSION_LENGTH && !name.endsWith(DRAFT_ENDING);
}

/** A checkpoint has a manifest too. An export whose manifest is damaged is still recognised by its graph file. */
export async function isExport(storage: Storage, folder: string): Promise<boolean> {
  const names = await storage.list(folder);
  if (!names.includes(MANIFEST_FILE)) return false;
  return (names.includes(GRAPH_FILE) && names.includes(DENSE_FILE)) || hasFormat(storage, folder, EXPORT_FORMAT_NAME);
}

/** Padding makes runs of digits compare as numbers. The name itself breaks ties, such as 1 and 01. */
function sortKey(version: string): string {
  return version.replace(/\d+/g, (digits) => digits.padStart(MAX_VERSION_LENGTH, "0")) + version;
}

/** The versions of the finished exports in an export folder, lowest first. */
export async function listVersions(storage: Storage): Promise<string[]> {
  const versions: string[] = [];
  for (const name of await storage.list(""))
    if (isVersionName(name) && (await isExport(storage, name))) versions.push(name);
  return versions.sort((a, b) => (sortKey(a) < sortKey(b) ? -1 : 1));
}
