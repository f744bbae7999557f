// An input's bytes at any offset.
import { closeSync, openSync, readSync } from "node:fs";
import { asBytes } from "../../base/arrays.js";
import { explainFileError, InputError } from "../../base/errors.js";
import type { Source } from "../data-file.js";

/** Up to `most` bytes, which are not to be changed. They are read into `room`, if they fit. */
export function readBytes({ path, name, bytes, memory }: Source, offset: number, most: number, room?: Buffer): Buffer {
  const length = Math.max(0, Math.min(most, bytes - offset));
  if (memory) return asBytes(memory).subarray(offset, offset + length);
  const buffer = room && length <= room.length ? room.subarray(0, length) : Buffer.allocUnsafe(length);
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
