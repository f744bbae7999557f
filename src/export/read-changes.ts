// Reads a chain of checkpoints a range of partitions at a time, so that a table need not fit in memory.
import { sum } from "../base/arrays.js";
import type { PieceFile } from "../checkpoint/manifest.js";
import type { Checkpoint, Link } from "../checkpoint/read.js";
import type { Kernels } from "../native/kernels.js";
import { partitionOf } from "../native/table/id-index.js";
import { Changes, type Ids } from "./changes.js";
import type { TableLayout } from "./stores/blocks.js";

const PARTITION_BITS = 10;
/** A range has about this much of each link. */
const LINK_BYTES = 2 ** 20;
/** The limit of a range, and of the pieces kept because a later range needs them too. Others are read again. */
const MAX_BYTES = 2 ** 27;

/** The number of a piece's first id whose partition is at least this one. */
function firstFrom({ ids }: Ids, partition: number): number {
  let low = 0;
  for (let high = ids.length / 2; low < high; ) {
    const middle = (low + high) >>> 1;
    if (partitionOf(ids[2 * middle], ids[2 * middle + 1]) < partition) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The changes that `links` make to a table, for all of its blocks in order. Each is valid until the next. */
export async function* changesOf(
  checkpoint: Checkpoint,
  links: readonly Link[],
  layout: TableLayout,
  kernels: Kernels,
): AsyncGenerator<Changes> {
  const files = links.flatMap((link) =>
    (link.manifest.tables.find(({ name }) => name === layout.name)?.files ?? [])
      .filter(({ kind }) => kind !== "waiting")
      .map((file) => ({ link, file })),
  );
  const bytesOf = ({ ids }: PieceFile): number => ids * 4 * (2 + layout.width);
  const rangeBytes = Math.min(MAX_BYTES, Math.max(1, links.length) * LINK_BYTES);
  const wanted = Math.ceil(Math.log2(1 + sum(files.map(({ file }) => bytesOf(file))) / rangeBytes));
  const rangeBits = Math.min(PARTITION_BITS, layout.bits, Math.max(wanted, layout.bits - 16));
  const partitions = 2 ** (PARTITION_BITS - rangeBits);
  const changes = new Changes(layout, 2 ** (layout.bits - rangeBits), kernels);
  const held = new Map<PieceFile, Ids>();
  let heldBytes = 0;
  for (let range = 0; range < 2 ** rangeBits; range++) {
    const [from, to] = [range * partitions, (range + 1) * partitions];
    changes.restart(range * changes.blocks);
    for (const { link, file } of files) {
      const [first, last] = file.partitions;
      if (last < from || first >= to) continue;
      const piece = held.get(file) ?? (await checkpoint.piece(link, file));
      changes.add(piece, firstFrom(piece, from), firstFrom(piece, to));
      if (last < to) {
        if (held.delete(file)) heldBytes -= bytesOf(file);
      } else if (!held.has(file) && heldBytes < MAX_BYTES) {
        held.set(file, { ids: piece.ids.slice(), weights: piece.weights?.slice() });
        heldBytes += bytesOf(file);
      }
    }
    yield changes;
  }
}
