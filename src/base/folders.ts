import { mkdirSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode } from "./errors.js";

const isFolder = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;

/**
 * Makes a folder and those above it, and returns the first that it made. Node's own recursive `mkdir` never returns
 * where a folder refuses new ones with ENOENT, as /proc does.
 */
export function makeFolders(path: string): string | undefined {
  if (isFolder(path)) return undefined;
  const first = dirname(path) === path ? undefined : makeFolders(dirname(path));
  try {
    mkdirSync(path);
  } catch (error) {
    if (errorCode(error) !== "EEXIST" || !isFolder(path)) throw error;
    return first;
  }
  return first ?? path;
}
