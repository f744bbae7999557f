// An input's stored bytes: their size, a range of them, or a stream.
import { closeSync, createReadStream, openSync, readSync } from "node:fs";
import { stat } from "node:fs/promises";
import { Readable } from "node:stream";
import { asBytes } from "../../base/arrays.js";
import { explainFileError, InputError } from "../../base/errors.js";
import type { Source } from "../data-file.js";

/** A good size for a `ReadContext.blockBuffer`. */
export const BLOCK_BUFFER_BYTES = 2 ** 20;
/** The size of a stream's pieces. */
export const CHUNK_BYTES = 2 ** 18;

/** Undefined for a pipe or a device, which can be read only once. */
export async function storedSource(path: string): Promise<Source | undefined> {
  const stats = await stat(path);
  return stats.isFile() ? { path, name: path, bytes: stats.size } : undefined;
}

/** The bytes from `start` up to `end`. */
export function streamBytes({ path, bytes }: Source, start = 0, end = bytes): Readable {
  return start < end ? createReadStream(path, { start, end: end - 1, highWaterMark: CHUNK_BYTES }) : Readable.from([]);
}

/** Up to `maxBytes` bytes, which are not to be changed. They are read into `into`, if they fit. */
export function readBytes(
  { path, name, bytes, memory }: Source,
  offset: number,
  maxBytes: number,
  into?: Buffer,
): Buffer {
  const length = Math.max(0, Math.min(maxBytes, bytes - offset));
  if (memory) return asBytes(memory).subarray(offset, offset + length);
  const buffer = into && length <= into.length ? into.subarray(0, length) : Buffer.allocUnsafe(length);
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
