// For those who follow a live run: what has changed since the checkpoint that they have.
import { type ChainLink, Checkpoint, type PieceFile, pieceFiles } from "./read.js";

/** How often a follower looks for a new checkpoint. */
export const RUN_POLL_MS = 200;

export interface RunUpdate {
  checkpoint: Checkpoint;
  /** The deltas that lead to it. Absent after a new base or a gap, when it has to be loaded whole. */
  deltas?: readonly ChainLink[];
}

/** The way from `current` to the checkpoint `name` in `storage`. */
export async function updateTo(current: Checkpoint, name: string, storage = current.storage): Promise<RunUpdate> {
  const checkpoint = await Checkpoint.open(storage, name, current);
  const at = checkpoint.chain.findIndex(
    (link) => link.name === current.name && link.manifest.crc32c === current.manifest.crc32c,
  );
  return { checkpoint, deltas: at < 0 ? undefined : checkpoint.chain.slice(at + 1) };
}

/** The files that set or remove a table's embeddings. Scoring has no use for the ids that wait for admission. */
export function embeddingFiles(links: readonly ChainLink[], table: string): PieceFile[] {
  return pieceFiles(links, table).filter(({ entry }) => entry.kind !== "waiting");
}
