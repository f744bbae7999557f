import { randomBytes } from "node:crypto";
import { seal } from "../../../artifact/manifest.js";
import { encodeSafetensors } from "../../../artifact/safetensors.js";
import { asBytes } from "../../../base/arrays.js";
import { RunError } from "../../../base/errors.js";
import { option } from "../../../base/option-names.js";
import type { ChainLink } from "../../../checkpoint/read.js";
import { checkedBlock } from "../../blocks/layout.js";
import { changesOf } from "../../blocks/read-changes.js";
import { DEFAULT_EXPIRE_HOURS, type RedisOptions } from "../../options.js";
import type { ExportSource } from "../../source.js";
import type { RemoteWriter } from "../remote-writer.js";
import type { Connection, RedisCommand } from "./connection.js";
import { decodeHead, HEAD_FORMAT, headKey, type RedisHead, SetKeys, withChecksum } from "./keys.js";
import type { ConnectionPool } from "./pool.js";
import { commit, expiry, STAGED } from "./scripts.js";

const CHANGED_LIST_MS = 600_000;

type Pair = [key: string, value: Buffer];

/** Writes one export's embeddings. Readers see nothing of a change until the head says so. */
export class RedisWriter implements RemoteWriter {
  readonly optionGroup = "redis";
  readonly location: string;
  readonly place: RemoteWriter["place"];
  /** In milliseconds; 0 is for ever. */
  readonly lifetime: number;
  /** When every key expires, in Unix milliseconds. */
  deadline = 0;
  #found: { bytes: Buffer; head: RedisHead } | undefined;

  constructor(
    private readonly pool: ConnectionPool,
    private readonly prefix: string,
    { expireHours = DEFAULT_EXPIRE_HOURS }: RedisOptions,
  ) {
    this.location = `${prefix} in ${pool.url}`;
    this.place = { store: "redis", url: pool.url, prefix };
    this.lifetime = Math.ceil(expireHours * 3_600_000);
  }

  get expires(): Date | undefined {
    return this.lifetime > 0 ? new Date(this.deadline) : undefined;
  }

  /** `write`, `update` and `renew` work on the head that this last found. They fail if it has changed since. */
  async find(): Promise<RedisHead | undefined> {
    const bytes = await this.pool.send<Buffer | null>(["GET", headKey(this.prefix)]);
    this.#found = bytes ? { bytes, head: decodeHead(bytes, this.prefix) } : undefined;
    return this.#found?.head;
  }

  /** Writes a whole new set of blocks. `origin` is the export's, which a follower's source has moved on from. */
  async write(source: ExportSource, origin = source.origin): Promise<Date | undefined> {
    const { tables, step } = source;
    const set = randomBytes(4).toString("hex");
    const dense = origin !== source.origin;
    const head: RedisHead = { origin, step, tables, set, updates: 0, dense };
    const keys = new SetKeys(this.prefix, head);
    const [before, deadlineBefore] = [this.#found?.head, this.deadline];
    this.deadline = Date.now() + this.lifetime;
    try {
      if (dense) await this.#store([[keys.dense, await this.#denseValue(source)]]);
      await this.pool.eachBatch<Pair>(this.#blocksOf(source, keys), (batch, connection) =>
        this.#store(batch, connection),
      );
      if (!(await this.#allKeysFound(keys, (batch) => ["EXISTS"].concat(batch))))
        throw new RunError(
          `Redis evicted embeddings of ${this.location} as they were written; raise its maxmemory, remove old versions, or use ${option("quantize")}`,
        );
    } catch (error) {
      this.deadline = deadlineBefore;
      await this.pool.remove(keys.all()).catch(() => {});
      throw error;
    }
    if (!(await this.#commit(head, []))) {
      await this.pool.remove(keys.all());
      throw new RunError(
        `${this.location} changed while its embeddings were written; make sure that no other export writes there`,
      );
    }
    if (before) await this.pool.remove(new SetKeys(this.prefix, before).all());
    return this.expires;
  }

  /** Applies deltas that end in `source`. False, with nothing changed, if a key that they need is lost. */
  async update(source: ExportSource, deltas: readonly ChainLink[]): Promise<boolean> {
    const before = this.#found?.head as RedisHead;
    const tables = before.tables.map((table, at) => ({ ...table, rows: source.tables[at].rows }));
    const head = { ...before, tables, step: source.step, updates: before.updates + 1, dense: true };
    const keys = new SetKeys(this.prefix, head);
    const [staged, changed]: [string[], number[]] = [[keys.dense], []];
    let isCommitted = false;
    try {
      let isWhole = true;
      for (const [table, layout] of tables.entries()) {
        for await (const changes of changesOf(source.checkpoint, deltas, layout)) {
          source.call.signal?.throwIfAborted();
          await this.pool.eachBatch<number>([changes.touched()], async (blocks, connection) => {
            const names = blocks.map((block) => keys.block(table, block));
            const values = await connection.send<(Buffer | null)[]>(["MGET"].concat(names));
            const olds = values.map((value, i) => value && checkedBlock(value, blocks[i], changes.codec));
            isWhole &&= olds.every(Boolean);
            if (!isWhole) return;
            for (const [i, block] of blocks.entries()) {
              staged.push(names[i]);
              changed.push(table, block);
            }
            const made = blocks.map((block, i) => asBytes(changes.apply(block, olds[i] as Int32Array)));
            await this.#store(
              names.map((name, i) => [name + STAGED, made[i]]),
              connection,
            );
          });
          if (!isWhole) return false;
        }
      }
      await this.#store([[keys.dense + STAGED, await this.#denseValue(source)]]);
      const list = withChecksum([asBytes(Int32Array.from(changed))]);
      await this.pool.send(["SET", keys.changed(head.updates), list, "PX", String(CHANGED_LIST_MS)]);
      isCommitted = await this.#commit(head, staged);
      return isCommitted;
    } finally {
      if (!isCommitted) await this.pool.remove(staged.map((key) => key + STAGED)).catch(() => {});
    }
  }

  /** Starts the embeddings' lifetime again. False if a key is lost. */
  async renew(): Promise<boolean> {
    const deadline = Date.now() + this.lifetime;
    const renewal = (batch: string[]): RedisCommand => expiry(batch, this.#left(deadline) as string);
    const keys = new SetKeys(this.prefix, this.#found?.head as RedisHead);
    const isWhole =
      (await this.#allKeysFound(keys, renewal)) && (await this.pool.send(renewal([headKey(this.prefix)]))) === 1;
    if (isWhole) this.deadline = deadline;
    return isWhole;
  }

  /** Milliseconds until the deadline, unless there is none. */
  #left(deadline = this.deadline): string | undefined {
    const left = deadline - Date.now();
    if (this.lifetime > 0 && left <= 0)
      throw new RunError(`${this.location} expired while it was written; raise ${option("redis.expireHours")}`);
    return this.lifetime > 0 ? String(left) : undefined;
  }

  /** One MSET costs the client far less than a SET for each key. */
  #store(pairs: Pair[], to: ConnectionPool | Connection = this.pool): Promise<unknown> {
    const left = this.#left();
    const set: RedisCommand = ["MSET"];
    for (const [key, value] of pairs) set.push(key, value);
    if (left === undefined) return to.pipeline([set]);
    return to.pipeline([
      ["MULTI"],
      set,
      expiry(
        pairs.map(([key]) => key),
        left,
      ),
      ["EXEC"],
    ]);
  }

  async *#blocksOf(source: ExportSource, keys: SetKeys): AsyncGenerator<Pair[]> {
    for (const table of source.tables.keys()) {
      for await (const { first, blocks } of source.blocks(table))
        yield blocks.map((block, i) => [keys.block(table, first + i), asBytes(block)]);
    }
  }

  async #denseValue(source: ExportSource): Promise<Buffer> {
    return withChecksum(encodeSafetensors(await source.dense()));
  }

  /** Sends commands that each answer with how many of their keys exist, and tells whether all do. */
  async #allKeysFound(keys: SetKeys, commandFor: (batch: string[]) => RedisCommand): Promise<boolean> {
    let missing = 0;
    await this.pool.eachBatch<string>([keys.all()], async (batch, connection) => {
      const found = await connection.send<number>(commandFor(batch));
      missing += batch.length - found;
    });
    return missing === 0;
  }

  async #commit(head: RedisHead, staged: string[]): Promise<boolean> {
    const { bytes } = seal(HEAD_FORMAT, head);
    const change = { key: headKey(this.prefix), before: this.#found?.bytes, after: bytes, left: this.#left() };
    if ((await this.pool.send(commit(change, staged))) !== 1) return false;
    this.#found = { bytes, head };
    return true;
  }
}
