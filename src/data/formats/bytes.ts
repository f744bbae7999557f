// An input's stored bytes, on a disk or in a bucket: their size, a range of them, or a stream.
import { closeSync, createReadStream, existsSync, openSync, readSync, statSync } from "node:fs";
import { Readable } from "node:stream";
import { asBytes } from "../../base/arrays.js";
import { explainFileError, InputError } from "../../base/errors.js";
import { prefetchObject, readObject, statObject } from "../../storage/downloads/client.js";
import type { ListedObject, StoreLink } from "../../storage/downloads/messages.js";
import type { Source } from "../data-file.js";

/** A good size for a `ReadContext.blockBuffer`. */
export const BLOCK_BUFFER_BYTES = 2 ** 20;
/** The size of a stream's pieces. */
export const CHUNK_BYTES = 2 ** 18;
const PREFETCHED_ITEMS = 24;

/** Undefined for a pipe or a device, which can be read only once. */
export function localSource(path: string): Source | undefined {
  try {
    const stats = statSync(path);
    return stats.isFile() ? { path, name: path, bytes: stats.size } : undefined;
  } catch (error) {
    throw explainFileError(error, "read", path);
  }
}

export function bucketSource(link: StoreLink, object: ListedObject): Source {
  return { path: object.url, name: object.url, bytes: object.bytes, bucket: { link, object } };
}

/** Another file in the same store, if it is there. */
export async function sourceBeside({ bucket }: Source, path: string): Promise<Source | undefined> {
  if (!bucket) return existsSync(path) ? localSource(path) : undefined;
  const object = await statObject(bucket.link, path);
  return object && bucketSource(bucket.link, object);
}

/** In a bucket, starts to download bytes that will soon be read. Returns how many that is. */
export function prefetchBytes({ bucket }: Source, offset: number, maxBytes: number): number {
  return bucket ? prefetchObject(bucket.link, bucket.object, offset, maxBytes) : 0;
}

/** The items in order. `prefetch` is called for each, some items before it is given. */
export function* withPrefetch<Item>(items: readonly Item[], prefetch: (item: Item) => unknown): Generator<Item> {
  let next = 0;
  for (const [at, item] of items.entries()) {
    while (next < Math.min(items.length, at + PREFETCHED_ITEMS)) prefetch(items[next++]);
    yield item;
  }
}

function* chunksOf(source: Source, start: number, end: number): Generator<Buffer> {
  for (let at = start; at < end; at += CHUNK_BYTES) yield readBytes(source, at, Math.min(CHUNK_BYTES, end - at));
}

/** The bytes from `start` up to `end`. */
export function streamBytes(source: Source, start = 0, end = source.bytes): Readable {
  return source.bucket || start >= end
    ? Readable.from(chunksOf(source, start, Math.min(end, source.bytes)), { objectMode: false })
    : createReadStream(source.path, { start, end: end - 1, highWaterMark: CHUNK_BYTES });
}

/** Up to `maxBytes` bytes, which are not to be changed. They are read into `into`, if they fit. */
export function readBytes(
  { path, name, bytes, memory, bucket }: Source,
  offset: number,
  maxBytes: number,
  into?: Buffer,
): Buffer {
  const length = Math.max(0, Math.min(maxBytes, bytes - offset));
  if (memory) return asBytes(memory).subarray(offset, offset + length);
  const buffer = into && length <= into.length ? into.subarray(0, length) : Buffer.allocUnsafe(length);
  if (bucket) {
    readObject(bucket.link, bucket.object, offset, buffer);
    return buffer;
  }
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, "r");
    for (let filled = 0; filled < length; ) {
      const got = readSync(descriptor, buffer, filled, Math.min(2 ** 30, length - filled), offset + filled);
      if (got === 0) throw new InputError(`${name} became shorter while it was read; run again when it is complete`);
      filled += got;
    }
    return buffer;
  } catch (error) {
    throw explainFileError(error, "read", name);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}
