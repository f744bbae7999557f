// An input's bytes at any offset.
import { closeSync, openSync, readSync } from "node:fs";
import { asBytes } from "../../base/arrays.js";
import { explainFileError, InputError } from "../../base/errors.js";
import type { Source } from "../data-file.js";

/** A good size for a `ReadContext.blockBuffer`. */
export const BLOCK_BUFFER_BYTES = 2 ** 20;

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
