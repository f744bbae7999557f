// How a model that is served reads its tables, wherever they are kept.

import type { StoredTensor } from "../../artifact/safetensors.js";
import { InputError, RunError } from "../../base/errors.js";
import type { BucketAccess } from "../../storage/storage.js";

/** The store is down, or the version's rows have expired, been evicted or been damaged. */
export class RowsUnavailableError extends RunError {
  override name = "RowsUnavailableError";
}

/** To a reader, every failure that has been explained means the same. */
export function unavailable(error: unknown): unknown {
  return error instanceof InputError || error instanceof RunError ? new RowsUnavailableError(error.message) : error;
}

export interface RedisAccess {
  /** `host:port`, `redis://[user@]host:port[/db]`, or `rediss://...` for TLS. */
  url?: string;
  /** Default: `RECLOOM_REDIS_PASSWD`, else `REDISCLI_AUTH`. */
  password?: string;
  /** A PEM file with the authority that signed the server's certificate. */
  caFile?: string;
  timeoutSeconds?: number;
}

/** How to reach an export's rows. The export knows their address, and never a secret. */
export interface RowAccess {
  /** The most memory for rows, in MiB. Default 1024. */
  cacheMb?: number;
  redis?: RedisAccess;
  oss?: BucketAccess;
}

/** Distinct keys of tables that have one width. */
export interface RowRequest {
  keys: Int32Array;
  /** For each value of a key's third word, the table's number in the manifest. */
  tables: readonly number[];
  /** Receives a row for each key; zeros for an unknown id. */
  values: Float32Array;
}

/** The dense weights that go with a state of the rows. */
export interface Revision {
  step: number;
  dense: ReadonlyMap<string, StoredTensor>;
}

export interface RowStore {
  /** Fills all requests from one revision, which is the same object for as long as nothing changes. */
  read(requests: readonly RowRequest[]): Promise<Revision>;
  /** Checks every row against its checksum. */
  verify(): Promise<void>;
  close(): Promise<void>;
}
