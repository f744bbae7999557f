// Checks that all ranks make the same call on the same data, before they read it together.
import { statSync } from "node:fs";
import { InputError } from "../base/errors.js";
import type { Communicator } from "../cluster/communicator.js";
import { requireSame } from "../cluster/values.js";
import type { Kernels } from "../native/kernels.js";
import type { DataFile } from "./data-file.js";
import { STANDARD_INPUT } from "./paths.js";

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
