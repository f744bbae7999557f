// Zstandard's streaming decoder: libzstd, compiled to WebAssembly. Node has its own only from version 22.15.
import { ZSTDDecoder } from "zstddec/stream";
import { UnpackError } from "./unpack-error.js";

/** The functions of zstd.h that are used. Pointers are offsets into `memory`. */
interface Libzstd {
  memory: { buffer: ArrayBuffer };
  malloc(bytes: number): number;
  free(pointer: number): void;
  ZSTD_createDCtx(): number;
  ZSTD_freeDCtx(context: number): void;
  /** 0 at a frame's end, positive within a frame, and an error's code negated. */
  ZSTD_decompressStream(context: number, output: number, input: number): number;
}

// The package's own loop takes no async input, and does not stop at an error, so libzstd is called directly.
const libzstd = await new Promise<Libzstd>((resolve, reject) => {
  const loader = new ZSTDDecoder();
  loader._init = ({ instance }) => {
    ZSTDDecoder.prototype._init({ instance });
    resolve(instance.exports);
  };
  loader.init().catch(reject);
});

const BUFFER_BYTES = 2 ** 18;
/** The words of a ZSTD_inBuffer, and then those of a ZSTD_outBuffer. */
const Word = { input: 0, inputSize: 1, inputPosition: 2, output: 3, outputSize: 4, outputPosition: 5, length: 6 };
const WINDOW_TOO_LARGE = 16;
const REASONS: Record<number, string> = { 10: "other bytes follow a frame", 22: "its checksum is wrong" };

function decodingError(code: number): UnpackError {
  if (code !== WINDOW_TOO_LARGE) return new UnpackError("zstd", REASONS[code] ?? `libzstd's error ${code}`);
  const remedy = "unpack it with `zstd -d --long=31`, or pack it without --long";
  return new UnpackError("zstd", "it needs a window over the limit of 128 MiB", { remedy });
}

/** Reads frame after frame, and verifies the checksum of each that has one. */
export async function* unpackZstd(packed: AsyncIterable<Buffer>, mayBeCut: boolean): AsyncGenerator<Buffer> {
  const context = libzstd.ZSTD_createDCtx();
  const structs = libzstd.malloc(4 * Word.length + 2 * BUFFER_BYTES);
  const input = structs + 4 * Word.length;
  const output = input + BUFFER_BYTES;
  // A view does not outlast a call, since the memory may grow.
  const words = (): Uint32Array => new Uint32Array(libzstd.memory.buffer, structs, Word.length);
  const bytes = (at: number, length: number): Uint8Array => new Uint8Array(libzstd.memory.buffer, at, length);
  let isInFrame = false;
  try {
    for await (const chunk of packed) {
      for (let at = 0; at < chunk.length; at += BUFFER_BYTES) {
        const piece = chunk.subarray(at, at + BUFFER_BYTES);
        bytes(input, piece.length).set(piece);
        words().set([input, piece.length, 0, output, BUFFER_BYTES]);
        for (let hasMore = true; hasMore; ) {
          words()[Word.outputPosition] = 0;
          const result = libzstd.ZSTD_decompressStream(context, structs + 4 * Word.output, structs);
          if (result < 0) throw decodingError(-result);
          const written = words()[Word.outputPosition];
          isInFrame = result > 0;
          hasMore = words()[Word.inputPosition] < piece.length || (isInFrame && written === BUFFER_BYTES);
          if (written > 0) yield Buffer.from(bytes(output, written));
        }
      }
    }
    if (isInFrame && !mayBeCut) throw new UnpackError("zstd", "unexpected end of file", { isCut: true });
  } finally {
    libzstd.ZSTD_freeDCtx(context);
    libzstd.free(structs);
  }
}
