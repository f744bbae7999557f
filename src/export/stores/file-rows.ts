import { eachAtOnce } from "../../storage/at-once.js";
import type { OpenFile } from "../../storage/storage.js";
import { CHUNK_BYTES, type CheckedFiles } from "../checked-files.js";
import { blocksFile, indexFile } from "../manifest.js";
import { BlockCache } from "./block-cache.js";
import { checkedBlock, type TableLayout } from "./blocks.js";
import { type Revision, type RowRequest, type RowStore, unavailable } from "./row-store.js";

const READS_AT_ONCE = 32;

interface TableFile {
  file: OpenFile;
  /** Each block's first byte, and then the file's size. */
  index: BigUint64Array;
}

/** Rows from block files, on a disk or in a bucket: all in memory if they fit, else read a block at a time. */
export class FileRows implements RowStore {
  readonly #tables: TableFile[] = [];

  private constructor(
    private readonly files: CheckedFiles,
    private readonly cache: BlockCache,
    private readonly revision: Revision,
  ) {}

  static async open(
    files: CheckedFiles,
    layouts: readonly TableLayout[],
    revision: Revision,
    cacheMb: number,
  ): Promise<FileRows> {
    const rows = new FileRows(files, new BlockCache(layouts, cacheMb), revision);
    try {
      for (const [table, { bits }] of layouts.entries()) {
        const { buffer, length } = await files.read(indexFile(table));
        if (length !== 8 * (2 ** bits + 1)) throw files.broken(indexFile(table), "does not fit its table");
        rows.#tables.push({ index: new BigUint64Array(buffer), file: await files.open(blocksFile(table)) });
        if (rows.cache.holdsAll) await rows.#load(table);
      }
      return rows;
    } catch (error) {
      await rows.close();
      throw error;
    }
  }

  async read(requests: readonly RowRequest[]): Promise<Revision> {
    const misses = this.cache.fill(requests);
    if (misses.length === 0) return this.revision;
    await eachAtOnce(misses, READS_AT_ONCE, async (miss) => {
      this.cache.answer(miss, await this.#fetch(miss.table, miss.block, miss.block + 1));
    }).catch((error: unknown) => {
      throw unavailable(error);
    });
    return this.revision;
  }

  async verify(): Promise<void> {
    await this.files.verify();
  }

  async close(): Promise<void> {
    await Promise.all(this.#tables.splice(0).map(({ file }) => file.close()));
  }

  async #load(table: number): Promise<void> {
    const { file, index } = this.#tables[table];
    const blocks = index.length - 1;
    const step = Math.ceil((blocks * CHUNK_BYTES) / 8 / file.bytes);
    for (let first = 0; first < blocks; first += step) await this.#fetch(table, first, Math.min(blocks, first + step));
  }

  /** Puts the blocks from `first` up to `end` into the cache, and returns the last. */
  async #fetch(table: number, first: number, end: number): Promise<Int32Array> {
    const { file, index } = this.#tables[table];
    const start = Number(index[first]);
    const bytes = Buffer.allocUnsafe(Number(index[end]) - start);
    await file.read(bytes, start);
    let words: Int32Array | undefined;
    for (let block = first; block < end; block++) {
      const stored = bytes.subarray(Number(index[block]) - start, Number(index[block + 1]) - start);
      words = checkedBlock(stored, block, this.cache.codecs[table], this.files.kernels);
      if (!words) throw this.files.broken(blocksFile(table), `is altered: block ${block} does not match its checksum`);
      this.cache.put(table, block, words);
    }
    return words as Int32Array;
  }
}
