import { decodeSafetensors } from "../../../artifact/safetensors.js";
import type { TableKernels } from "../../../native/table/kernels.js";
import { checkedBlock, fitsTables, type TableLayout } from "../../blocks/layout.js";
import { BlockCache, type MissedBlock } from "../block-cache.js";
import {
  asUnavailable,
  type EmbeddingRequest,
  type EmbeddingStore,
  type Revision,
  RowsUnavailableError,
} from "../store.js";
import type { Connection } from "./connection.js";
import { checkedValue, decodeHead, headKey, type RedisHead, SetKeys } from "./keys.js";

/** A read starts again if the head changes while it is under way. */
const MAX_ATTEMPTS = 20;
/** Past this many updates, emptying the cache is cheaper than asking what changed. */
const MAX_UPDATES_BEHIND = 64;
/** A longer command would hold up the server's other clients. */
const KEYS_AT_ONCE = 1024;

export interface RedisStoreOptions {
  connection: Connection;
  prefix: string;
  origin: string | undefined;
  tables: readonly TableLayout[];
  /** The export's own, which holds until a follower stores newer weights. */
  revision: Revision;
  cacheMb: number;
  kernels: TableKernels;
}

/** The embeddings as one head describes them. The cache holds no block from another head. */
interface View {
  bytes: Buffer;
  head: RedisHead;
  keys: SetKeys;
  cache: BlockCache;
  revision: Revision;
}

type Values = (Buffer | null)[];

/** Every read asks for the head in the same command as for its blocks, so it notices any update, outage or expiry. */
export class RedisStore implements EmbeddingStore {
  #view: View | undefined;
  #catchingUp: Promise<void> | undefined;

  constructor(private readonly options: RedisStoreOptions) {}

  read(requests: readonly EmbeddingRequest[]): Promise<Revision> {
    return this.#atOneHead((view) => this.#readAt(view, view.cache.fill(requests)));
  }

  async verify(): Promise<void> {
    for (const table of this.options.tables.keys()) {
      // A follower may lay a table out anew meanwhile.
      for (let first = 0, blocks = 1; first < blocks; first += KEYS_AT_ONCE) {
        await this.#atOneHead((view) => {
          blocks = 2 ** view.head.tables[table].bits;
          const length = Math.min(KEYS_AT_ONCE, blocks - first);
          return this.#readAt(
            view,
            Array.from({ length }, (_, i) => ({ table, block: first + i, waiting: [] })),
          );
        });
      }
    }
  }

  async #atOneHead(read: (view: View) => Promise<boolean>): Promise<Revision> {
    try {
      for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        const view = this.#view;
        if (view && (await read(view))) return view.revision;
        if (view !== this.#view) continue;
        this.#catchingUp ??= this.#catchUp().finally(() => {
          this.#catchingUp = undefined;
        });
        await this.#catchingUp;
      }
      throw this.#unavailable("change faster than they can be read");
    } catch (error) {
      throw asUnavailable(error);
    }
  }

  async close(): Promise<void> {
    this.options.connection.close();
  }

  #unavailable(how: string): RowsUnavailableError {
    return new RowsUnavailableError(
      `the embeddings ${this.options.prefix} in ${this.options.connection.address.url} ${how}`,
    );
  }

  /** The head and the keys' values, or undefined if the head changed between them. */
  async #fetch(keys: string[]): Promise<{ head: Buffer; values: Values } | undefined> {
    const { connection, prefix } = this.options;
    const commands = Array.from({ length: Math.ceil(keys.length / KEYS_AT_ONCE) || 1 }, (_, i) =>
      ["MGET", headKey(prefix)].concat(keys.slice(i * KEYS_AT_ONCE, (i + 1) * KEYS_AT_ONCE)),
    );
    const replies = await connection.pipeline<Values>(commands);
    const [[head]] = replies;
    if (!head) throw this.#unavailable("have expired, been evicted or never been written; export the model again");
    const isOneHead = replies.every(([other]) => other?.equals(head));
    return isOneHead ? { head, values: replies.flatMap((reply) => reply.slice(1)) } : undefined;
  }

  /** False if the head has moved on. */
  async #readAt(view: View, misses: MissedBlock[]): Promise<boolean> {
    const { cache, keys } = view;
    const fetched = await this.#fetch(misses.map(({ table, block }) => keys.block(table, block)));
    if (!fetched?.head.equals(view.bytes)) return false;
    for (const [i, miss] of misses.entries()) {
      const value = fetched.values[i];
      const block = value && checkedBlock(value, miss.block, cache.codecs[miss.table]);
      if (!block)
        throw this.#unavailable(`are partly ${value ? "damaged" : "expired or evicted"}; export the model again`);
      cache.answer(miss, block);
      if (view === this.#view) cache.put(miss.table, miss.block, block);
    }
    return true;
  }

  async #catchUp(): Promise<void> {
    const { prefix, origin, tables, cacheMb, kernels } = this.options;
    const bytes = (await this.#fetch([]))?.head;
    const before = this.#view;
    if (!bytes || before?.bytes.equals(bytes)) return;
    const head = decodeHead(bytes, prefix);
    if ((origin ?? head.origin) !== head.origin || !fitsTables(head.tables, tables))
      throw this.#unavailable("have been replaced by those of another export");
    const keys = new SetKeys(prefix, head);
    const behind = before?.head.set === head.set ? head.updates - before.head.updates : -1;
    const isNear = behind >= 0 && behind <= MAX_UPDATES_BEHIND;
    const lists = Array.from({ length: isNear ? behind : 0 }, (_, i) => keys.changed(head.updates - i));
    const fetched = await this.#fetch([keys.dense, ...lists]);
    if (!fetched?.head.equals(bytes)) return;
    const [stored, ...listed] = fetched.values;

    let { revision } = this.options;
    if (head.dense) {
      const dense = checkedValue(stored);
      if (!dense) throw this.#unavailable("have lost their dense weights; export the model again");
      revision = { step: head.step, dense: decodeSafetensors(Buffer.from(dense)) };
    }
    const changes = listed.flatMap((value) => checkedValue(value) ?? []);
    const kept = isNear && changes.length === lists.length ? before?.cache : undefined;
    for (const pairs of changes.map((change) => new Int32Array(change)))
      for (let at = 0; at < pairs.length; at += 2) kept?.forget(pairs[at], pairs[at + 1]);
    const cache = kept ?? new BlockCache(head.tables, cacheMb, kernels, "changing");
    this.#view = { bytes: Buffer.from(bytes), head, keys, cache, revision };
  }
}
