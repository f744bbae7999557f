// NumPy's .npz, read in place: each member is an array at some offset of the archive.
import zlib from "node:zlib";
import { errorCode, explainFileError, InputError, RunError } from "../../../base/errors.js";
import { count, quote } from "../../../base/words.js";
import type { Source } from "../../data-file.js";
import { readBytes } from "../bytes.js";
import { openArchive } from "../containers/zip.js";
import { arrayIn, type NpyArray } from "./npy.js";

const MAX_MEMBERS = 4096;
/** A checksum covers a whole member, and a large archive would have to be read twice for it. */
const LARGEST_VERIFIED = 2 ** 28;

function crcOf(source: Source, start: number, size: number): number {
  const buffer = Buffer.allocUnsafe(2 ** 20);
  let crc = 0;
  for (let done = 0; done < size; done += buffer.length)
    crc = zlib.crc32(readBytes(source, start + done, Math.min(buffer.length, size - done), buffer), crc);
  return crc;
}

async function readMembers(source: Source): Promise<Map<string, NpyArray>> {
  const { path } = source;
  const zip = await openArchive(source);
  try {
    if (zip.entryCount > MAX_MEMBERS)
      throw new InputError(`${path} is over the limit of ${count(MAX_MEMBERS, "array")}; save fewer in it`);
    const arrays = new Map<string, NpyArray>();
    let unverified = source.bytes;
    const verifies = unverified <= LARGEST_VERIFIED;
    for await (const entry of zip.eachEntry()) {
      const fileName = entry.fileNameRaw.toString();
      const name = `${path}, member ${quote(fileName)}`;
      if (entry.compressionMethod !== 0 || entry.isEncrypted())
        throw new InputError(`${name}: it is compressed, so rows cannot be read in place; save it with numpy.savez`);
      const { fileDataStart: start } = await zip.readLocalFileHeaderPromise(entry, { minimal: true });
      const size = entry.uncompressedSize;
      unverified -= size;
      if (unverified < 0 || start + size > source.bytes) throw new Error("its members overlap");
      if (verifies && crcOf(source, start, size) !== entry.crc32)
        throw new InputError(`${name}: its checksum is wrong; copy the file again`);
      arrays.set(fileName.replace(/\.npy$/, ""), arrayIn(source, { name, start, size }));
    }
    return arrays;
  } finally {
    zip.close();
  }
}

/** The arrays by their names. */
export function openNpz(source: Source): Promise<Map<string, NpyArray>> {
  const { path } = source;
  return readMembers(source).catch((error: unknown) => {
    if (error instanceof InputError || error instanceof RunError || errorCode(error)?.match(/^E[A-Z]+$/))
      throw explainFileError(error, "read", path);
    throw new InputError(`${path} is cut off, damaged or no .npz archive; copy it again`, { cause: error });
  });
}
