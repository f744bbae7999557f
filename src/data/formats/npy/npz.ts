// NumPy's .npz, read in place: each member is an array at some offset of the archive.
import { statSync } from "node:fs";
import zlib from "node:zlib";
import { errorCode, explainFileError, InputError } from "../../../base/errors.js";
import { count, quote } from "../../../base/words.js";
import { type NpyArray, openNpy, readFully, withFile } from "./npy.js";

const MAX_MEMBERS = 4096;
/** A checksum covers a whole member, and a large archive would have to be read twice for it. */
const LARGEST_VERIFIED = 2 ** 28;

function crcOf(path: string, start: number, size: number): number {
  return withFile(path, (file) => {
    const buffer = Buffer.allocUnsafe(2 ** 20);
    let crc = 0;
    for (let done = 0; done < size; done += buffer.length) {
      const part = buffer.subarray(0, size - done);
      readFully(file, part, start + done, path);
      crc = zlib.crc32(part, crc);
    }
    return crc;
  });
}

async function readMembers(path: string): Promise<Map<string, NpyArray>> {
  const { openPromise } = await import("yauzl");
  const zip = await openPromise(path, { autoClose: false });
  try {
    if (zip.entryCount > MAX_MEMBERS)
      throw new InputError(`${path} is over the limit of ${count(MAX_MEMBERS, "array")}; save fewer in it`);
    const arrays = new Map<string, NpyArray>();
    let unverified = statSync(path).size;
    const verifies = unverified <= LARGEST_VERIFIED;
    for await (const entry of zip.eachEntry()) {
      const name = `${path}, member ${quote(entry.fileName)}`;
      if (entry.compressionMethod !== 0 || entry.isEncrypted())
        throw new InputError(`${name}: it is compressed, so rows cannot be read in place; save it with numpy.savez`);
      const { fileDataStart: start } = await zip.readLocalFileHeaderPromise(entry, { minimal: true });
      const size = entry.uncompressedSize;
      unverified -= size;
      if (unverified < 0) throw new Error("its members overlap");
      if (verifies && crcOf(path, start, size) !== entry.crc32)
        throw new InputError(`${name}: its checksum is wrong; copy the file again`);
      arrays.set(entry.fileName.replace(/\.npy$/, ""), openNpy(path, { name, start, size }));
    }
    return arrays;
  } finally {
    zip.close();
  }
}

/** The arrays by their names. */
export function openNpz(path: string): Promise<Map<string, NpyArray>> {
  return readMembers(path).catch((error: unknown) => {
    if (error instanceof InputError || errorCode(error)?.match(/^E[A-Z]+$/))
      throw explainFileError(error, "read", path);
    throw new InputError(`${path} is cut off, damaged or no .npz archive; copy it again`, { cause: error });
  });
}
