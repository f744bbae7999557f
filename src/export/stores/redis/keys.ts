// The keys of one export's embeddings. docs/export-format.md specifies them.
import { z } from "zod";
import { unseal } from "../../../artifact/manifest.js";
import { crc32c } from "../../../native/checksum.js";
import { remoteFormat, remoteTablesSchema } from "../../manifest.js";

const headSchema = remoteTablesSchema.extend({
  /** Names the keys that were written together, as one whole set of blocks. */
  set: z.string(),
  /** How many updates that set has had since. */
  updates: z.int().min(0),
  /** Whether dense weights are stored too, as the embeddings have moved on from the export's. */
  dense: z.boolean(),
});
/** The value of the head key, which says which of the other keys are current. */
export type RedisHead = z.infer<typeof headSchema>;

export const HEAD_FORMAT = remoteFormat(headSchema);

export const prefixOf = (model: string, version: string): string => `recloom:${model}:${version}`;
export const headKey = (prefix: string): string => `${prefix}:head`;

export function decodeHead(bytes: Buffer, prefix: string): RedisHead {
  const { version, crc32c, ...head } = unseal(HEAD_FORMAT, bytes, `the Redis key ${headKey(prefix)}`);
  return head;
}

export class SetKeys {
  readonly dense: string;
  readonly #start: string;

  constructor(
    prefix: string,
    private readonly head: RedisHead,
  ) {
    this.#start = `${prefix}:${head.set}`;
    this.dense = `${this.#start}:dense`;
  }

  block(table: number, block: number): string {
    return `${this.#start}:${table}:${block}`;
  }

  /** Lists the blocks that an update replaced. It lasts only a short while. */
  changed(update: number): string {
    return `${this.#start}:changed:${update}`;
  }

  /** All that a reader may need. */
  *all(): Generator<string> {
    if (this.head.dense) yield this.dense;
    for (const [table, { bits }] of this.head.tables.entries())
      for (let block = 0; block < 2 ** bits; block++) yield this.block(table, block);
  }
}

/** The parts as one value, with their checksum in front. */
export function withChecksum(parts: readonly Uint8Array[]): Buffer {
  const value = Buffer.concat([Buffer.alloc(4), ...parts]);
  value.writeUInt32LE(crc32c(value.subarray(4)));
  return value;
}

/** An aligned copy of the content; undefined if it is absent or damaged. */
export function checkedValue(value: Buffer | null): ArrayBuffer | undefined {
  if (!value || value.length < 4) return undefined;
  const bytes = new Uint8Array(value.subarray(4));
  return crc32c(bytes) === value.readUInt32LE() ? bytes.buffer : undefined;
}
