// The options that `criteoNpy` and `multihot` share: which days this process takes, and its memory.

import { statSync } from "node:fs";
import { explainFileError, InputError } from "../../base/errors.js";
import { type Launch, launchOf } from "../../base/launcher.js";
import { option } from "../../base/option-names.js";
import type { CallOptions } from "../../base/progress.js";
import { requireWhole } from "../../base/whole-number.js";
import type { Kernels } from "../../native/kernels.js";
import { loadKernels } from "../../native/load.js";
import { checkPath } from "../../storage/open.js";

const DEFAULT_MEMORY_MB = 1024;

export interface DayOptions extends CallOptions {
  /** This process takes the days `rank`, `rank + worldSize`, ... By default, what the launcher says. */
  rank?: number;
  worldSize?: number;
  /** For tables or dictionaries. Default 1024. */
  memoryMb?: number;
  /** Replace files that were made from other input or with other settings. Days finished with the same settings are still skipped. */
  overwrite?: boolean;
  threads?: number;
}

export interface DayJob extends Launch, Required<Pick<CallOptions, "log" | "onProgress">> {
  signal?: AbortSignal;
  memoryBytes: number;
  overwrite: boolean;
  kernels: Kernels;
}

export function requireFolder(path: string): void {
  checkPath(path);
  if (path.includes("://")) throw new InputError("data is written to a local path; give one, and copy it afterwards");
  try {
    if (statSync(path, { throwIfNoEntry: false })?.isDirectory() !== false) return;
  } catch (error) {
    throw explainFileError(error, "write", path);
  }
  throw new InputError(`${path} is a file; name a folder to write in`);
}

function launchFrom({ rank, worldSize }: DayOptions): Launch {
  const launch = launchOf();
  // MLPerf starts its script with torchrun, whose variables `launchOf` does not read.
  const { RANK = "0", WORLD_SIZE } = process.env;
  const found = launch.size === 1 && WORLD_SIZE ? { rank: Number(RANK), size: Number(WORLD_SIZE) } : launch;
  if (rank === undefined && worldSize !== undefined && worldSize > 1 && worldSize !== found.size)
    throw new InputError(
      `${option("worldSize")} is ${worldSize}, but this process's rank is not known; add ${option("rank")}`,
    );
  const size = worldSize ?? found.size;
  const share = { rank: rank ?? (worldSize === 1 ? 0 : found.rank), size };
  requireWhole(worldSize === undefined ? "WORLD_SIZE" : option("worldSize"), size, 1);
  if (share.rank >= size)
    throw new InputError(
      `the rank is ${share.rank}, but the world size is ${size}; count ranks from 0, and give ${option("worldSize")}`,
    );
  requireWhole(rank === undefined ? "RANK" : option("rank"), share.rank, 0);
  return share;
}

export function startJob(options: DayOptions): DayJob {
  const { log = () => {}, onProgress = () => {}, signal, memoryMb = DEFAULT_MEMORY_MB, threads } = options;
  requireWhole(option("memoryMb"), memoryMb, 1);
  const [memoryBytes, overwrite] = [memoryMb * 2 ** 20, options.overwrite ?? false];
  return {
    ...launchFrom(options),
    log,
    onProgress,
    signal,
    memoryBytes,
    overwrite,
    kernels: loadKernels({ threads, log }),
  };
}
