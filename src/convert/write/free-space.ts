import { existsSync, statfsSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { RunError } from "../../base/errors.js";
import { formatBytes } from "../../base/words.js";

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
