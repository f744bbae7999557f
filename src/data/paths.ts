import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { globSync, isDynamicPattern } from "tinyglobby";
import { explainFileError, InputError } from "../base/errors.js";
import { type Log, listOf } from "../base/words.js";
import { splitPartPath } from "./formats/npy/days.js";

export const STANDARD_INPUT = "-";

/** day_2 before day_10, whatever the locale. */
export function sortNaturally(paths: string[]): string[] {
  const key = (path: string): string => `${path.replace(/\d+/g, (digits) => digits.padStart(24, "0"))}\0${path}`;
  return paths
    .map((path) => [key(path), path])
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, path]) => path);
}

/** Hidden files are not data either; they are skipped without a notice, as a shell's `*` does. */
export const NOT_DATA = /(^|\/)_|(^|\/)(readme|license)[^/]*$|\.(crc|md|toml|[\da-f]{8}\.tmp)$/i;

const isFolder = (path: string): boolean => existsSync(path) && statSync(path).isDirectory();

/** The `train` and `test` folders in a folder that has both. */
function splitOf(folder: string): { train: string; test: string } | undefined {
  const [train, test] = [join(folder, "train"), join(folder, "test")];
  return isFolder(train) && isFolder(test) ? { train, test } : undefined;
}

/** The `test` folders beside the `train` folders that these paths mean in training. */
export function testFolders(paths: readonly string[]): string[] {
  return paths.flatMap((path) => splitOf(path)?.test ?? []);
}

/** Which half to take of a folder that holds `train` and `test`. */
export type Split = "train" | "test";

function filesIn(folder: string, split: Split, log: Log): string[] {
  const half = splitOf(folder)?.[split];
  if (half !== undefined) {
    log(`${folder} holds train and test folders; reading ${half}.`);
    return filesIn(half, split, log);
  }
  const names = sortNaturally(globSync("**", { cwd: folder }));
  const hasDays = names.some((name) => splitPartPath(name));
  const isData = (name: string): boolean => !NOT_DATA.test(name) && (!hasDays || splitPartPath(name) !== undefined);
  const others = names.filter((name) => !isData(name));
  if (others.length > 0) log(`${folder}: skipping ${listOf(others, 4)}.`);
  if (others.length === names.length)
    throw new InputError(`${folder} holds no data files; name a file, or a folder of them`);
  return names.filter(isData).map((name) => join(folder, name));
}

function expandPath(path: string, split: Split, log: Log): string[] {
  if (path === STANDARD_INPUT) return [path];
  if (!existsSync(path) && isDynamicPattern(path)) {
    const matches = globSync(path, { onlyFiles: false, expandDirectories: false, absolute: path.startsWith("/") });
    if (matches.length === 0) throw new InputError(`no file matches ${path}; check the pattern`);
    // `**` matches a folder and its files alike.
    return [...new Set(sortNaturally(matches).flatMap((match) => expandPath(match, split, log)))];
  }
  try {
    return statSync(path).isDirectory() ? filesIn(path, split, log) : [path];
  } catch (error) {
    throw explainFileError(error, "read", path);
  }
}

/** Files, folders and globs to files. */
export function expandPaths(paths: readonly string[], log: Log, split: Split = "train"): string[] {
  if (paths.filter((path) => path === STANDARD_INPUT).length > 1) {
    throw new InputError("standard input can be read only once; give - once");
  }
  return paths.flatMap((path) => expandPath(path, split, log));
}
