// The keys of one version's rows. docs/export-format.md specifies them.
import { z } from "zod";
import type { Kernels } from "../../../native/kernels.js";
import { rowsManifestSchema, unseal } from "../../manifest.js";

const headSchema = rowsManifestSchema.omit({ files: true }).extend({
  /** Names the keys that were written together, as one whole set of blocks. */
  set: z.string(),
  /** How many updates that set has had since. */
  updates: z.int().min(0),
  /** Whether dense weights are stored too, as the rows have moved on from the export's. */
  dense: z.boolean(),
});
/** The one key that says which others count. */
export type Head = z.infer<typeof headSchema>;

export const prefixOf = (model: string, version: string): string => `recloom:${model}:${version}`;
export const headKey = (prefix: string): string => `${prefix}:head`;

export function decodeHead(bytes: Buffer, prefix: string, kernels: Kernels): Head {
  return unseal(bytes, headSchema, `the Redis key ${headKey(prefix)}`, kernels);
}

export class SetKeys {
  readonly dense: string;
  readonly #start: string;

  constructor(
    prefix: string,
    private readonly head: Head,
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

/** A value that is replaced whole, behind its checksum. */
export function withChecksum(parts: readonly Uint8Array[], kernels: Kernels): Buffer {
  const value = Buffer.concat([Buffer.alloc(4), ...parts]);
  value.writeUInt32LE(kernels.crc32c({ bytes: value.subarray(4), previous: 0 }));
  return value;
}

/** An aligned copy of the content; undefined if it is absent or damaged. */
export function checkedValue(value: Buffer | null, kernels: Kernels): ArrayBuffer | undefined {
  if (!value || value.length < 4) return undefined;
  const bytes = new Uint8Array(value.subarray(4));
  return kernels.crc32c({ bytes, previous: 0 }) === value.readUInt32LE() ? bytes.buffer : undefined;
}
