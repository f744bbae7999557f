import type { CheckedReader } from "../../artifact/files.js";
import { forEachConcurrently } from "../../storage/concurrency.js";
import type { OpenFile } from "../../storage/storage.js";
import { checkedBlock } from "../blocks/layout.js";
import { blocksFile, indexFile } from "../manifest.js";
import type { BlockCache } from "./block-cache.js";
import { asUnavailable, type EmbeddingRequest, type EmbeddingStore, type Revision } from "./store.js";

const READS_AT_ONCE = 32;
/** A table that fits the cache is loaded in reads of about this size. */
const LOAD_BYTES = 2 ** 20;

interface TableFile {
  file: OpenFile;
  /** Each block's first byte, and then the file's size. */
  index: BigUint64Array;
}

/** Embeddings from block files, on a disk or in a bucket: all in memory if they fit, else read a block at a time. */
export class FileStore implements EmbeddingStore {
  readonly #tables: TableFile[] = [];

  private constructor(
    private readonly files: CheckedReader,
    private readonly cache: BlockCache,
    private readonly revision: Revision,
  ) {}

  static async open(files: CheckedReader, cache: BlockCache, revision: Revision): Promise<FileStore> {
    const store = new FileStore(files, cache, revision);
    try {
      for (const [table, { bits }] of cache.layouts.entries()) {
        const { buffer, length } = await files.read(indexFile(table));
        if (length !== 8 * (2 ** bits + 1)) throw files.damage(indexFile(table), "does not fit its table");
        store.#tables.push({ index: new BigUint64Array(buffer), file: await files.open(blocksFile(table)) });
        if (store.cache.holdsAll) await store.#load(table);
      }
      return store;
    } catch (error) {
      await store.close();
      throw error;
    }
  }

  async read(requests: readonly EmbeddingRequest[]): Promise<Revision> {
    const misses = this.cache.fill(requests);
    if (misses.length === 0) return this.revision;
    await forEachConcurrently(misses, READS_AT_ONCE, async (miss) => {
      this.cache.answer(miss, await this.#fetch(miss.table, miss.block, miss.block + 1));
    }).catch((error: unknown) => {
      throw asUnavailable(error);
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
    const step = Math.ceil((blocks * LOAD_BYTES) / file.bytes);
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
      words = checkedBlock(stored, block, this.cache.codecs[table]);
      if (!words) throw this.files.damage(blocksFile(table), `is altered: block ${block} does not match its checksum`);
      this.cache.put(table, block, words);
    }
    return words as Int32Array;
  }
}
