// Compressed streams: how each is recognised, and unpacked within limits.
import { isUtf8 } from "node:buffer";
import { pipeline, type Transform } from "node:stream";
import { constants, createGunzip, createInflate, inflateSync } from "node:zlib";
import { errorCode } from "../../../base/errors.js";
import { formatBytes } from "../../../base/words.js";
import type { Compression } from "../../data-file.js";
import { CHUNK_BYTES } from "../bytes.js";
import { UnpackError } from "./unpack-error.js";

/** Tables unpack to 3 to 30 times their size, and one-hot ones to a few hundred times. A bomb goes far beyond. */
export const MAX_RATIO = 500;
/** Up to this size, any ratio is harmless. */
const SMALL_BYTES = 2 ** 27;

export function checkUnpackedSize(kind: string, packedBytes: number, unpackedBytes: number): void {
  if (unpackedBytes <= Math.max(SMALL_BYTES, MAX_RATIO * packedBytes)) return;
  throw new UnpackError(
    kind,
    `it unpacks past the limit of ${formatBytes(SMALL_BYTES)} and ${MAX_RATIO} times its size`,
    { remedy: "if it is a table indeed, unpack it first" },
  );
}

/** zlib's header is only two bytes, which text can start with too: `x^`. */
function startsWithZlib(raw: Buffer): boolean {
  const start = raw.subarray(0, 256);
  if (start.length < 2 || start[0] !== 0x78 || start.readUInt16BE(0) % 31 !== 0 || isUtf8(start)) return false;
  try {
    inflateSync(start, { finishFlush: constants.Z_SYNC_FLUSH });
    return true;
  } catch {
    return false;
  }
}

export function detectCompression(raw: Buffer): Compression | undefined {
  if (raw[0] === 0x1f && raw[1] === 0x8b) return "gzip";
  const magic = raw.length < 4 ? 0 : raw.readUInt32LE(0);
  // The second is a skippable frame, with which pzstd starts.
  if (magic === 0xfd2fb528 || magic >>> 4 === 0x184d2a5) return "zstd";
  return startsWithZlib(raw) ? "zlib" : undefined;
}

/** The output of one of node:zlib's decoders. `kind` names the file's format in errors. */
export async function* inflated(
  kind: string,
  packed: AsyncIterable<Buffer>,
  decoder: Transform,
): AsyncGenerator<Buffer> {
  try {
    // A failure of either stream arrives through the last one.
    yield* pipeline(packed, decoder, () => {});
  } catch (error) {
    const code = errorCode(error);
    if (!code?.startsWith("Z_")) throw error;
    throw new UnpackError(kind, (error as Error).message, { isCut: code === "Z_BUF_ERROR" });
  }
}

/** With `mayBeCut`, the bytes may be only the start of a file. */
export async function* unpack(
  compression: Compression,
  packed: AsyncIterable<Buffer> | Iterable<Buffer>,
  mayBeCut = false,
): AsyncGenerator<Buffer> {
  let [packedBytes, unpackedBytes] = [0, 0];
  async function* counted(): AsyncGenerator<Buffer> {
    for await (const chunk of packed) {
      packedBytes += chunk.length;
      yield chunk;
    }
  }
  const options = { chunkSize: CHUNK_BYTES, finishFlush: mayBeCut ? constants.Z_SYNC_FLUSH : constants.Z_FINISH };
  async function* unpackZlib(): AsyncGenerator<Buffer> {
    const decoder = createInflate(options);
    yield* inflated("zlib", counted(), decoder);
    // Unlike gzip's, this decoder stops without a word where a second file was joined to the first.
    if (decoder.bytesWritten < packedBytes) throw new UnpackError("zlib", "other bytes follow its end");
  }
  const decoders = {
    gzip: async () => inflated("gzip", counted(), createGunzip(options)),
    zlib: async () => unpackZlib(),
    zstd: async () => (await import("./zstd.js")).unpackZstd(counted(), mayBeCut),
  };
  for await (const chunk of await decoders[compression]()) {
    unpackedBytes += chunk.length;
    checkUnpackedSize(compression, packedBytes, unpackedBytes);
    yield chunk;
  }
}
