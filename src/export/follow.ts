// What a follower of a live run has to apply next.
import type { Link } from "../checkpoint/read.js";
import { Checkpoint } from "../checkpoint/read.js";
import type { TablePiece } from "../embedding/pieces.js";
import type { Kernels } from "../native/kernels.js";
import type { Storage } from "../storage/storage.js";

export const POLL_MS = 200;

export interface RunUpdate {
  checkpoint: Checkpoint;
  /** What leads to it from the checkpoint that is held. Absent after a new base or a gap: load it whole. */
  deltas?: readonly Link[];
}

/** The way from `held` to the run's checkpoint `name`. */
export async function updateTo(
  storage: Storage,
  name: string,
  held: Checkpoint | undefined,
  kernels: Kernels,
): Promise<RunUpdate> {
  const checkpoint = await Checkpoint.open(storage, name, kernels, held);
  const at = checkpoint.chain.findIndex(
    (link) => link.name === held?.name && link.manifest.crc32c === held.manifest.crc32c,
  );
  return { checkpoint, deltas: at < 0 ? undefined : checkpoint.chain.slice(at + 1) };
}

/** A table's changed and removed rows, in the order to apply them. Each piece is valid until the next. */
export async function* deltaPieces({ checkpoint, deltas = [] }: RunUpdate, table: string): AsyncGenerator<TablePiece> {
  for (const link of deltas) {
    for (const file of link.manifest.tables.find(({ name }) => name === table)?.files ?? [])
      if (file.kind !== "waiting") yield await checkpoint.piece(link, file);
  }
}
