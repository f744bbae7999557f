// An exported table is 2^bits blocks, and an id's hash says which may hold it. Every block is stored, an empty one
// too, so that an unknown id is never mistaken for a lost embedding. docs/export-format.md specifies the bytes.
import { z } from "zod";
import { asBytes } from "../../base/arrays.js";
import { crc32c } from "../../native/checksum.js";
import { Block } from "../../native/table/constants.js";
import { codecOf, type EmbeddingCodec, type EmbeddingEncoding, ENCODINGS } from "./codec.js";

const MAX_BITS = 28;
const TARGET_BLOCK_WORDS = 512;

export const tableLayoutSchema = z.object({
  name: z.string(),
  width: z
    .int()
    .min(1)
    .max(2 ** 16),
  /** The number of embeddings. */
  rows: z.int().min(0),
  encoding: z.enum(ENCODINGS),
  bits: z.int().min(0).max(MAX_BITS),
});
export type TableLayout = z.infer<typeof tableLayoutSchema>;

/** Blocks of about 2 KiB: a miss reads little, and the index is a few thousandths of the table. */
export function layoutOf(
  { name, width, rows }: Omit<TableLayout, "encoding" | "bits">,
  encoding: EmbeddingEncoding,
): TableLayout {
  const perBlock = Math.max(8, Math.min(32, TARGET_BLOCK_WORDS / (2 + codecOf({ encoding, width }).words)));
  const bits = Math.min(MAX_BITS, Math.ceil(Math.log2(Math.max(1, rows / perBlock))));
  return { name, width, rows, encoding, bits };
}

export function blockWords(count: number, codec: EmbeddingCodec): number {
  return Block.ids + count * (2 + codec.words);
}

export function tableBytes(layout: TableLayout): number {
  return 4 * (Block.ids * 2 ** layout.bits + layout.rows * (2 + codecOf(layout).words));
}

/** The checksum starts from the block's number, so that a block stored in the wrong place fails it too. */
export function checksumOf(block: Int32Array, number: number): number {
  const bytes = new Uint8Array(block.buffer, block.byteOffset + 4 * Block.count, block.byteLength - 4 * Block.count);
  return crc32c(bytes, number) | 0;
}

/** A stored block as words, or undefined if it is cut off or altered. */
export function checkedBlock(bytes: Uint8Array, number: number, codec: EmbeddingCodec): Int32Array | undefined {
  if (bytes.length % 4 !== 0) return undefined;
  const isAligned = bytes.byteOffset % 4 === 0;
  const length = bytes.length / 4;
  const block = isAligned ? new Int32Array(bytes.buffer, bytes.byteOffset, length) : new Int32Array(length);
  if (!isAligned) asBytes(block).set(bytes);
  const fits = length === blockWords(block[Block.count], codec);
  return fits && block[Block.crc32c] === checksumOf(block, number) ? block : undefined;
}

/** Whether stored tables can serve a model. Their sizes and encodings may differ from its own. */
export function fitsTables(stored: readonly TableLayout[], own: readonly TableLayout[]): boolean {
  return (
    stored.length === own.length &&
    own.every(({ name, width }, at) => stored[at].name === name && stored[at].width === width)
  );
}
