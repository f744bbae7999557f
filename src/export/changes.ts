import { grown } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { quote } from "../base/words.js";
import type { TablePiece } from "../embedding/pieces.js";
import type { Kernels } from "../native/kernels.js";
import { Block, blockHash, blockOfHash, blockWords, checksumOf, type TableLayout } from "./stores/blocks.js";
import { codecOf, LARGEST_HALF, type RowCodec, viewsOf, type Words } from "./stores/row-codec.js";

export type Ids = Pick<TablePiece, "ids" | "weights">;

const NONE = -1;

/** What a chain of checkpoints does to some consecutive blocks: a list of entries, each of which sets or removes an id. */
export class Changes {
  readonly codec: RowCodec;
  first = 0;
  #entries = 0;
  #ids = new Int32Array(0);
  #weights = viewsOf(new Float32Array(0));
  #isRemoved = new Int32Array(0);
  /** Each block's latest entry, and for each entry the one before it in its block. */
  readonly #latest: Int32Array;
  #previous = new Int32Array(0);
  /** While a block is built: the latest entry of each of its ids. */
  #deciding = new Int32Array(0);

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
    return blockWords(this.#entries, this.codec) + Block.ids * this.blocks;
  }

  *touched(): Generator<number> {
    for (let i = 0; this.#entries > 0 && i < this.blocks; i++) if (this.#latest[i] !== NONE) yield this.first + i;
  }

  restart(first: number): void {
    this.#latest.fill(NONE);
    [this.first, this.#entries] = [first, 0];
  }

  /** Adds a piece's ids from `from` up to `to`. Without weights, they are removed. */
  add(piece: Ids, from: number, to: number): void {
    const { width, bits, encoding, name } = this.layout;
    const [start, end] = [this.#entries, this.#entries + to - from];
    const weights = piece.weights?.subarray(from * width, to * width);
    if (encoding === "fp16" && weights?.some((weight) => Math.abs(weight) > LARGEST_HALF))
      throw new InputError(`table ${quote(name)} has a weight beyond fp16's 65,504; use --quantize int8, or none`);
    this.#entries = end;
    this.#ids = grown(this.#ids, 2 * end);
    this.#ids.set(piece.ids.subarray(2 * from, 2 * to), 2 * start);
    this.#weights = viewsOf(grown(this.#weights.floats, end * width));
    if (weights) this.#weights.floats.set(weights, start * width);
    this.#isRemoved = grown(this.#isRemoved, end).fill(weights ? 0 : 1, start, end);
    this.#previous = grown(this.#previous, end);
    this.#deciding = grown(this.#deciding, end);
    for (let entry = start; entry < end; entry++) {
      const block = blockOfHash(blockHash(this.#ids[2 * entry], this.#ids[2 * entry + 1]), bits) - this.first;
      this.#previous[entry] = this.#latest[block];
      this.#latest[block] = entry;
    }
  }

  /** Writes a block that had no rows at `start`, and returns it. */
  buildInto(room: Words, start: number, block: number): Int32Array {
    return this.#write(room, start, block, this.#decide(block), []);
  }

  /** A block after the changes, from what it was `before`. */
  apply(block: number, before: Int32Array): Int32Array {
    const decided = this.#decide(block);
    const [count, rowWords] = [before[Block.count], this.codec.words];
    const stays: Int32Array[] = [];
    for (let i = 0; i < count; i++) {
      const [id, row] = [Block.ids + 2 * i, Block.ids + 2 * count + i * rowWords];
      if (!this.#isDecided(before[id], before[id + 1], decided))
        stays.push(before.subarray(id, id + 2), before.subarray(row, row + rowWords));
    }
    const room = viewsOf(new Int32Array(blockWords(count + decided, this.codec)));
    return this.#write(room, 0, block, decided, stays);
  }

  /** Returns how many distinct ids the block has entries for. */
  #decide(block: number): number {
    const ids = this.#ids;
    let decided = 0;
    for (let entry = this.#latest[block - this.first]; entry !== NONE; entry = this.#previous[entry])
      if (!this.#isDecided(ids[2 * entry], ids[2 * entry + 1], decided)) this.#deciding[decided++] = entry;
    return decided;
  }

  #isDecided(low: number, high: number, decided: number): boolean {
    const ids = this.#ids;
    const deciding = this.#deciding;
    for (let i = 0; i < decided; i++)
      if (ids[2 * deciding[i]] === low && ids[2 * deciding[i] + 1] === high) return true;
    return false;
  }

  /** `stays` has an id and then its stored row, for each row that is kept as it was. */
  #write(room: Words, start: number, block: number, decided: number, stays: Int32Array[]): Int32Array {
    const { words } = room;
    const { codec } = this;
    let count = decided + stays.length / 2;
    for (let i = 0; i < decided; i++) count -= this.#isRemoved[this.#deciding[i]];
    let id = start + Block.ids;
    let row = id + 2 * count;
    for (let i = 0; i < decided; i++) {
      const entry = this.#deciding[i];
      if (this.#isRemoved[entry]) continue;
      words[id++] = this.#ids[2 * entry];
      words[id++] = this.#ids[2 * entry + 1];
      codec.encode(this.#weights, entry * this.layout.width, room, row);
      row += codec.words;
    }
    for (let i = 0; i < stays.length; i += 2, id += 2, row += codec.words) {
      words.set(stays[i], id);
      words.set(stays[i + 1], row);
    }
    const made = words.subarray(start, row);
    made[Block.count] = count;
    made[Block.crc32c] = checksumOf(made, block, this.kernels);
    return made;
  }
}
