import { InputError } from "../../base/errors.js";
import { openStorage } from "../../storage/open.js";
import type { Bundle } from "../bundle.js";
import { CheckedFiles } from "../checked-files.js";
import { type RowsManifest, type RowsPlace, readRowsManifest } from "../manifest.js";
import { fitsTables } from "./blocks.js";
import { FileRows } from "./file-rows.js";
import { addressOf } from "./redis/address.js";
import { Connection } from "./redis/connection.js";
import { RedisRows } from "./redis/reader.js";
import { type RowAccess, type RowStore, RowsUnavailableError } from "./row-store.js";

const DEFAULT_CACHE_MB = 1024;
/** A typed array has at most 2^32 elements. */
const MAX_CACHE_MB = 16_000;
/** Somebody is waiting for a score. */
const REDIS_TIMEOUT_SECONDS = 2;
const BUCKET_TIMEOUT_SECONDS = 10;

/** The files of an export's tables in a bucket. */
async function openBucketFiles(
  { manifest, files }: Bundle,
  { url, endpoint, origin }: Extract<RowsPlace, { store: "bucket" }>,
  { oss }: RowAccess,
): Promise<{ files: CheckedFiles; stored: RowsManifest }> {
  const timeoutSeconds = oss?.timeoutSeconds ?? BUCKET_TIMEOUT_SECONDS;
  const storage = await openStorage(url, { ...oss, endpoint: oss?.endpoint || endpoint, timeoutSeconds });
  const stored = await readRowsManifest(storage, files.kernels);
  if (!stored)
    throw new RowsUnavailableError(`the rows in ${url} have expired or never been written; export the model again`);
  if ((origin ?? stored.origin) !== stored.origin || !fitsTables(stored.tables, manifest.tables))
    throw new RowsUnavailableError(`the rows in ${url} have been replaced by those of another export`);
  return { files: new CheckedFiles(storage, stored.files, files.kernels), stored };
}

/** Files that fit the cache are read, and checked, at once. Redis is first asked by the first read. */
export async function openRows(bundle: Bundle, access: RowAccess = {}): Promise<RowStore> {
  const { cacheMb = DEFAULT_CACHE_MB, redis } = access;
  if (!(cacheMb >= 0 && cacheMb <= MAX_CACHE_MB))
    throw new InputError(`the cache must have from 0 to 16,000 MiB, not ${cacheMb}; change --cache_mb`);
  const { tables, step, rows } = bundle.manifest;
  const revision = { step, dense: bundle.dense };
  if (rows.store === "bundle") return FileRows.open(bundle.files, tables, revision, cacheMb);
  if (rows.store === "bucket") {
    const { files, stored } = await openBucketFiles(bundle, rows, access);
    return FileRows.open(files, stored.tables, revision, cacheMb);
  }
  const address = addressOf({ ...redis, url: redis?.url || rows.url });
  const connection = await Connection.to(address, redis?.timeoutSeconds ?? REDIS_TIMEOUT_SECONDS);
  const { prefix, origin } = rows;
  return new RedisRows({ connection, prefix, origin, tables, revision, cacheMb, kernels: bundle.files.kernels });
}
