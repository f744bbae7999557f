// How an export's embeddings are read, wherever they are kept.
import type { StoredTensor } from "../../artifact/safetensors.js";
import { InputError, RunError } from "../../base/errors.js";
import type { BucketAccess } from "../../storage/storage.js";

export const BUCKET_TIMEOUT_SECONDS = 10;

/** The store is down, or the export's embeddings have expired, been evicted or been damaged. */
export class RowsUnavailableError extends RunError {
  override name = "RowsUnavailableError";
}

/** Turns any failure with a known cause into a RowsUnavailableError, so that a caller has one class to catch. */
export function asUnavailable(error: unknown): unknown {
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

/** How to reach a saved model and its embeddings. An export records their address, but never a secret. */
export interface RowAccess {
  /** The most memory for an export's embeddings, in MiB. Default 1024. */
  cacheMb?: number;
  redis?: RedisAccess;
  /** For a run, an export or embeddings in a bucket. */
  oss?: BucketAccess;
}

/** Distinct keys of tables that have one width and one encoding. */
export interface EmbeddingRequest {
  /** Three words each: the id's low and high word, and an index into `tables`. */
  keys: Int32Array;
  /** The tables' numbers in the manifest. */
  tables: readonly number[];
  /** Receives the embeddings, `[keys, width]`. An unknown id gets zeros. */
  values: Float32Array;
  /** Receives for each key `Place.absent` if its id is unknown, and otherwise `Place.firstSlot`. */
  places: Int32Array;
}

/** The step of training that a store's embeddings are from, and the network's weights at that step. */
export interface Revision {
  step: number;
  dense: ReadonlyMap<string, StoredTensor>;
}

export interface EmbeddingStore {
  /** Fills all requests from one revision. It returns the same object for as long as the store does not change. */
  read(requests: readonly EmbeddingRequest[]): Promise<Revision>;
  /** Checks every embedding against its checksum. */
  verify(): Promise<void>;
  close(): Promise<void>;
}
