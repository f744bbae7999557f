// A chain of checkpoints as blocks. It is read a range of partitions at a time, so memory does not grow with a table.
import { grown, sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { quote } from "../base/words.js";
import type { PieceFile } from "../checkpoint/manifest.js";
import type { Checkpoint, Link } from "../checkpoint/read.js";
import type { TablePiece } from "../embedding/pieces.js";
import { partitionOf } from "../kernels/id-index.js";
import type { Kernels } from "../kernels/kernels.js";
import { Block, blockHash, blockOfHash, blockWords, checksumOf, type TableLayout } from "./blocks.js";
import { codecOf, LARGEST_HALF, type RowCodec, viewsOf } from "./row-codec.js";

const PARTITION_BITS = 10;
const RANGE_BYTES = 2 ** 20;
/** Pieces that a later range needs too are kept up to this size, and past it are read again. */
const HELD_BYTES = 2 ** 27;

type Ids = Pick<TablePiece, "ids" | "weights">;

/** An entry's words: these, and then its row as it is stored. */
const Entry = { low: 0, high: 1, isRemoved: 2, previous: 3, row: 4 } as const;

/** What a chain does to some consecutive blocks. */
export class Changes {
  readonly codec: RowCodec;
  first = 0;
  /** For each block, the word at which its latest entry starts; -1 if it has none. */
  readonly #latest: Int32Array;
  #entries = viewsOf(new Int32Array(0));
  #used = 0;
  #kept = new Int32Array(64);

  constructor(
    private readonly layout: TableLayout,
    readonly blocks: number,
    private readonly kernels: Kernels,
  ) {
    this.codec = codecOf(layout);
    this.#latest = new Int32Array(blocks);
  }

  /** The most words that all of these blocks take, if they had no rows before. */
  get words(): number {
    return this.#used + Block.ids * this.blocks;
  }

  *touched(): Generator<number> {
    for (let i = 0; this.#used > 0 && i < this.blocks; i++) if (this.#latest[i] >= 0) yield this.first + i;
  }

  restart(first: number): void {
    this.#entries.words.fill(0, 0, this.#used);
    this.#latest.fill(-1);
    [this.first, this.#used] = [first, 0];
  }

  /** Adds a piece's ids from `from` up to `to`. Without weights, they are removed. */
  add({ ids, weights }: Ids, from: number, to: number): void {
    const { width, bits, encoding, name } = this.layout;
    const stride = Entry.row + this.codec.words;
    const entries = viewsOf(grown(this.#entries.words, this.#used + (to - from) * stride));
    const [rows, latest, { words }] = [weights && viewsOf(weights), this.#latest, entries];
    if (encoding === "fp16" && weights?.subarray(from * width, to * width).some((x) => Math.abs(x) > LARGEST_HALF))
      throw new InputError(`table ${quote(name)} has a weight beyond fp16's 65,504; use --quantize int8, or none`);
    for (let i = from, at = this.#used; i < to; i++, at += stride) {
      const block = blockOfHash(blockHash(ids[2 * i], ids[2 * i + 1]), bits) - this.first;
      words[at + Entry.low] = ids[2 * i];
      words[at + Entry.high] = ids[2 * i + 1];
      words[at + Entry.previous] = latest[block];
      latest[block] = at;
      if (rows) this.codec.encode(rows, i * width, entries, at + Entry.row);
      else words[at + Entry.isRemoved] = 1;
    }
    this.#entries = entries;
    this.#used += (to - from) * stride;
  }

  /** A block after the changes, made in `room` if it is given. `before` is the block as it was, if it had rows. */
  build(block: number, before?: Int32Array, room?: Int32Array): Int32Array {
    const { words } = this.#entries;
    const rowWords = this.codec.words;
    let decided = 0;
    let changed = 0;
    for (let at = this.#latest[block - this.first]; at >= 0; at = words[at + Entry.previous]) {
      if (this.#isDecided(words[at], words[at + Entry.high], decided)) continue;
      if (decided === this.#kept.length) this.#kept = grown(this.#kept, decided + 1);
      this.#kept[decided++] = at;
      changed += 1 - words[at + Entry.isRemoved];
    }
    const stays: number[] = [];
    for (let i = 0; before && i < before[Block.count]; i++)
      if (!this.#isDecided(before[Block.ids + 2 * i], before[Block.ids + 2 * i + 1], decided)) stays.push(i);

    const count = changed + stays.length;
    const made = room?.subarray(0, blockWords(count, this.codec)) ?? new Int32Array(blockWords(count, this.codec));
    let [id, row] = [Block.ids as number, Block.ids + 2 * count];
    const append = (from: Int32Array, idAt: number, rowAt: number): void => {
      made[id++] = from[idAt];
      made[id++] = from[idAt + 1];
      for (let j = 0, to = row; j < rowWords; j++) made[to + j] = from[rowAt + j];
      row += rowWords;
    };
    for (let i = 0; i < decided; i++) {
      const at = this.#kept[i];
      if (!words[at + Entry.isRemoved]) append(words, at, at + Entry.row);
    }
    if (before)
      for (const i of stays) append(before, Block.ids + 2 * i, Block.ids + 2 * before[Block.count] + i * rowWords);
    made[Block.count] = count;
    made[Block.crc32c] = checksumOf(made, block, this.kernels);
    return made;
  }

  /** Whether one of the first `decided` kept entries, which are the later ones, is this id's. */
  #isDecided(low: number, high: number, decided: number): boolean {
    const { words } = this.#entries;
    const kept = this.#kept;
    for (let i = 0; i < decided; i++) if (words[kept[i]] === low && words[kept[i] + Entry.high] === high) return true;
    return false;
  }
}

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
  const wanted = Math.ceil(Math.log2(1 + sum(files.map(({ file }) => bytesOf(file))) / RANGE_BYTES));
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
      } else if (!held.has(file) && heldBytes < HELD_BYTES) {
        held.set(file, { ids: piece.ids.slice(), weights: piece.weights?.slice() });
        heldBytes += bytesOf(file);
      }
    }
    yield changes;
  }
}
