import { asBytes, sum } from "../base/arrays.js";
import type { Kernels } from "../native/kernels.js";
import type { Draft } from "../storage/storage.js";
import { blocksFile, type ExportedFile, indexFile } from "./manifest.js";
import type { Source } from "./source.js";
import { tableBytes } from "./stores/blocks.js";

/** Writes a draft's files, and lists them for its manifest. */
export class ListedDraft {
  readonly files: ExportedFile[] = [];

  constructor(
    private readonly draft: Draft,
    private readonly kernels: Kernels,
  ) {}

  write(name: string, parts: readonly Uint8Array[]): Promise<void> {
    const crc32c = parts.reduce((previous, bytes) => this.kernels.crc32c({ bytes, previous }), 0);
    this.files.push({ name, bytes: sum(parts.map((part) => part.length)), crc32c });
    return this.draft.write(name, parts);
  }

  stream(name: string, chunks: AsyncIterable<Uint8Array>, expectedBytes: number): Promise<void> {
    const file = { name, bytes: 0, crc32c: 0 };
    const { kernels } = this;
    async function* counted(): AsyncGenerator<Uint8Array> {
      for await (const bytes of chunks) {
        file.bytes += bytes.length;
        file.crc32c = kernels.crc32c({ bytes, previous: file.crc32c });
        yield bytes;
      }
    }
    this.files.push(file);
    return this.draft.stream(name, counted(), expectedBytes);
  }

  async writeTables(source: Source): Promise<void> {
    for (const [table, layout] of source.tables.entries()) {
      const index = new BigUint64Array(2 ** layout.bits + 1);
      async function* chunks(): AsyncGenerator<Uint8Array> {
        for await (const { first, blocks, words } of source.blocks(table)) {
          for (const [i, block] of blocks.entries()) index[first + i + 1] = index[first + i] + BigInt(block.byteLength);
          yield asBytes(words);
        }
      }
      await this.stream(blocksFile(table), chunks(), tableBytes(layout));
      await this.write(indexFile(table), [asBytes(index)]);
    }
  }
}
