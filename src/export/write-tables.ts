import type { ChecksummedWriter } from "../artifact/files.js";
import { asBytes } from "../base/arrays.js";
import { tableBytes } from "./blocks/layout.js";
import { blocksFile, indexFile } from "./manifest.js";
import type { ExportSource } from "./source.js";

/** Writes two files for each table: its blocks, and an index of where each block starts. */
export async function writeTables(writer: ChecksummedWriter, source: ExportSource): Promise<void> {
  for (const [table, layout] of source.tables.entries()) {
    const index = new BigUint64Array(2 ** layout.bits + 1);
    async function* chunks(): AsyncGenerator<Uint8Array> {
      for await (const { first, blocks, words } of source.blocks(table)) {
        for (const [i, block] of blocks.entries()) index[first + i + 1] = index[first + i] + BigInt(block.byteLength);
        yield asBytes(words);
      }
    }
    await writer.stream(blocksFile(table), chunks(), tableBytes(layout));
    await writer.write(indexFile(table), [asBytes(index)]);
  }
}
