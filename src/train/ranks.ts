// What has to hold before several ranks can read and write as one.
import { randomUUID } from "node:crypto";
import { statSync } from "node:fs";
import { hostname } from "node:os";
import { InputError } from "../base/errors.js";
import type { Communicator } from "../cluster/communicator.js";
import { gatherValues, onFirstRank, requireSame } from "../cluster/values.js";
import type { DataFile } from "../data/data-file.js";
import { STANDARD_INPUT } from "../data/paths.js";
import type { Kernels } from "../native/kernels.js";
import { readSmallFile } from "../storage/open.js";
import type { Storage } from "../storage/storage.js";

const PROBE_FILE = ".ranks";

function isStream(path: string): boolean {
  try {
    const stats = statSync(path);
    return !stats.isFile() && !stats.isDirectory();
  } catch {
    // It may be a pattern. Otherwise opening it will say what is wrong.
    return path === STANDARD_INPUT;
  }
}

function unshared(name: string, ranks: number): InputError {
  return new InputError(
    `${name} is a stream, which ${ranks} ranks cannot share; save it to a file that all can read, or run one process`,
  );
}

/** A launcher gives standard input to rank 0 alone, and ranks that shared a pipe would each get scraps of it. */
export function requireNoStreams({ size }: Communicator, paths: readonly string[]): void {
  const stream = size > 1 ? paths.find(isStream) : undefined;
  if (stream !== undefined) throw unshared(stream === STANDARD_INPUT ? "standard input" : stream, size);
}

/** Replicas stay equal only if all ranks round alike, so their kernels are compared too. */
export async function requireSameCall(cluster: Communicator, call: object, kernels: Kernels): Promise<void> {
  await requireSame(cluster, call, "give every rank the same command, config and environment");
  await requireSame(cluster, { kernels: kernels.name }, "set RECLOOM_KERNELS to ones that every machine has");
}

export function requireSameFiles(cluster: Communicator, files: readonly DataFile[]): Promise<void> {
  if (cluster.size > 1 && files[0].stream) throw unshared(files[0].name, cluster.size);
  const facts = files.map(({ name, bytes, rows, blocks, columns }) => [name, { bytes, rows, blocks, columns }]);
  return requireSame(cluster, Object.fromEntries(facts), "give every machine the same data files, at the same paths");
}

/** Takes the run's lock on rank 0, and makes sure that the others see the same folder. Returns the release. */
export async function lockTogether(cluster: Communicator, storage: Storage): Promise<() => Promise<void>> {
  const release = cluster.rank === 0 ? await storage.lock() : async (): Promise<void> => {};
  if (cluster.size === 1) return release;
  try {
    const token = await onFirstRank(cluster, async () => {
      const token = randomUUID();
      await storage.write(PROBE_FILE, Buffer.from(token));
      return token;
    });
    const isSeen = (await readSmallFile(storage, PROBE_FILE))?.toString() === token;
    const own = isSeen ? undefined : `rank ${cluster.rank} on ${hostname()}`;
    const blind = (await gatherValues(cluster, own)).find(Boolean);
    if (blind)
      throw new InputError(
        `${blind} does not see rank 0's ${storage.location}; give --out a folder that all machines share, or s3://bucket/prefix`,
      );
  } catch (error) {
    if (cluster.rank === 0) await storage.remove("", [PROBE_FILE]).catch(() => {});
    await release();
    throw error;
  }
  if (cluster.rank === 0) await storage.remove("", [PROBE_FILE]);
  return release;
}
