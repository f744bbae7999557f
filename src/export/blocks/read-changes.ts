// Reads a chain of checkpoints a range of partitions at a time, so that a table need not fit in memory.
import { sum } from "../../base/arrays.js";
import type { ChainLink, Checkpoint, PieceFile } from "../../checkpoint/read.js";
import { embeddingFiles } from "../../checkpoint/updates.js";
import { partitionOf } from "../../native/table/id-index.js";
import { BlockChanges, type IdsAndWeights } from "./changes.js";
import type { TableLayout } from "./layout.js";

const PARTITION_BITS = 10;
/** A range of partitions covers about this many bytes of each checkpoint in the chain. */
const LINK_BYTES = 2 ** 20;
/** Limits a range, and also the pieces kept in memory for a later range. Pieces past the limit are read again. */
const MAX_BYTES = 2 ** 27;

/** The number of a piece's first id whose partition is at least this one. */
function firstFrom({ ids }: IdsAndWeights, partition: number): number {
  let low = 0;
  for (let high = ids.length / 2; low < high; ) {
    const middle = (low + high) >>> 1;
    if (partitionOf(ids[2 * middle], ids[2 * middle + 1]) < partition) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The piece with only the first `width` values of each id. */
function narrowed({ ids, weights }: IdsAndWeights, width: number): IdsAndWeights {
  const count = ids.length / 2;
  if (!weights || weights.length === count * width) return { ids, weights };
  const [stride, kept] = [weights.length / count, new Float32Array(count * width)];
  for (let i = 0; i < count; i++) for (let j = 0; j < width; j++) kept[i * width + j] = weights[i * stride + j];
  return { ids, weights: kept };
}

/** The changes that `links` make to a table, for all of its blocks in order. Each is valid until the next. */
export async function* changesOf(
  checkpoint: Checkpoint,
  links: readonly ChainLink[],
  layout: TableLayout,
): AsyncGenerator<BlockChanges> {
  const files = embeddingFiles(links, layout.name);
  const bytesOf = ({ entry }: PieceFile): number => entry.ids * 4 * (2 + layout.width);
  const rangeBytes = Math.min(MAX_BYTES, Math.max(1, links.length) * LINK_BYTES);
  const wanted = Math.ceil(Math.log2(1 + sum(files.map(bytesOf)) / rangeBytes));
  const rangeBits = Math.min(PARTITION_BITS, layout.bits, Math.max(wanted, layout.bits - 16));
  const partitions = 2 ** (PARTITION_BITS - rangeBits);
  const changes = new BlockChanges(layout, 2 ** (layout.bits - rangeBits));
  const kept = new Map<PieceFile, IdsAndWeights>();
  let keptBytes = 0;
  for (let range = 0; range < 2 ** rangeBits; range++) {
    const [from, to] = [range * partitions, (range + 1) * partitions];
    changes.restart(range * changes.blocks);
    for (const file of files) {
      const [first, last] = file.entry.partitions;
      if (last < from || first >= to) continue;
      const piece = kept.get(file) ?? narrowed(await checkpoint.piece(file), layout.width);
      changes.add(piece, firstFrom(piece, from), firstFrom(piece, to));
      if (last < to) {
        if (kept.delete(file)) keptBytes -= bytesOf(file);
      } else if (!kept.has(file) && keptBytes < MAX_BYTES) {
        kept.set(file, { ids: piece.ids.slice(), weights: piece.weights?.slice() });
        keptBytes += bytesOf(file);
      }
    }
    yield changes;
  }
}
