// What the tools that work through days share: ranks, memory and free space.
import { existsSync, statfsSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { explainFileError, InputError, RunError } from "../../base/errors.js";
import { type Launch, launchOf } from "../../base/launcher.js";
import type { CallOptions } from "../../base/progress.js";
import { formatBytes } from "../../base/words.js";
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
  /** Replace files that were made otherwise. Days finished with the same settings are still skipped. */
  overwrite?: boolean;
  threads?: number;
}

export interface Job extends Launch, Required<Pick<CallOptions, "log" | "onProgress">> {
  signal?: AbortSignal;
  memoryBytes: number;
  overwrite: boolean;
  kernels: Kernels;
}

export function requireWhole(flag: string, value: number, least: number, most = Number.MAX_SAFE_INTEGER): void {
  if (Number.isInteger(value) && value >= least && value <= most) return;
  const end = most === Number.MAX_SAFE_INTEGER ? "" : ` to ${most}`;
  throw new InputError(`${flag} has the value ${value}; give a whole number from ${least}${end}`);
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

function shareOf({ rank, worldSize }: DayOptions): Launch {
  const launch = launchOf();
  // MLPerf starts its script with torchrun, which is no launcher for training here.
  const { RANK = "0", WORLD_SIZE } = process.env;
  const found = launch.size === 1 && WORLD_SIZE ? { rank: Number(RANK), size: Number(WORLD_SIZE) } : launch;
  if (rank === undefined && worldSize !== undefined && worldSize > 1 && worldSize !== found.size)
    throw new InputError(`--world-size is ${worldSize}, but which rank is this? Add --rank`);
  const size = worldSize ?? found.size;
  const share = { rank: rank ?? (worldSize === 1 ? 0 : found.rank), size };
  requireWhole(worldSize === undefined ? "WORLD_SIZE" : "--world-size", size, 1);
  if (share.rank >= size)
    throw new InputError(
      `the rank is ${share.rank}, but the world size is ${size}; count ranks from 0, and give --world-size`,
    );
  requireWhole(rank === undefined ? "RANK" : "--rank", share.rank, 0);
  return share;
}

export function startJob(options: DayOptions): Job {
  const { log = () => {}, onProgress = () => {}, signal, memoryMb = DEFAULT_MEMORY_MB, threads } = options;
  requireWhole("--memory-mb", memoryMb, 1);
  const [memoryBytes, overwrite] = [memoryMb * 2 ** 20, options.overwrite ?? false];
  return {
    ...shareOf(options),
    log,
    onProgress,
    signal,
    memoryBytes,
    overwrite,
    kernels: loadKernels({ threads, log }),
  };
}

/** Throws unless every disk has room for all that is to be written on it. */
export function requireSpace(needs: readonly { path: string; bytes: number }[]): void {
  const placed = needs.map(({ path, bytes }) => {
    let folder = resolve(path);
    while (!existsSync(folder)) folder = dirname(folder);
    return { path, bytes, folder, disk: statSync(folder).dev };
  });
  for (const { path, folder, disk } of placed) {
    const needed = placed.reduce((total, other) => total + (other.disk === disk ? other.bytes : 0), 0);
    const { bavail, bsize, blocks } = statfsSync(folder);
    // Some network file systems report no size at all.
    if (blocks > 0 && needed > bavail * bsize)
      throw new RunError(
        `cannot write ${path}: it needs ${formatBytes(needed)} of free space, and its disk has ${formatBytes(bavail * bsize)}; free some, or choose another disk`,
      );
  }
}
