// An LZ4 frame. The library unpacks its blocks. Its own reader of frames trusts their lengths, and misplaces the
// checksums that polars puts after them.
import lz4 from "lz4js";

const MAGIC = 0x184d2204;
const Flag = { blockChecksums: 0x10, contentSize: 0x08 };
const IS_STORED = 2 ** 31;

export function unpackLz4(frame: Buffer, length: number): Uint8Array {
  if (frame.readUInt32LE(0) !== MAGIC) throw new Error("a buffer is not an LZ4 frame");
  const flags = frame[4];
  const plain = new Uint8Array(length);
  let filled = 0;
  for (let at = flags & Flag.contentSize ? 15 : 7; frame.readUInt32LE(at) !== 0; ) {
    const word = frame.readUInt32LE(at);
    const [start, bytes] = [at + 4, word % IS_STORED];
    if (start + bytes > frame.length) throw new Error("an LZ4 block is longer than its buffer");
    if (word >= IS_STORED) filled += frame.copy(plain, filled, start, start + bytes);
    else filled = lz4.decompressBlock(frame, plain, start, bytes, filled);
    if (!(filled <= length)) throw new Error("an LZ4 block unpacks past its buffer's length");
    at = start + bytes + (flags & Flag.blockChecksums ? 4 : 0);
  }
  return plain.subarray(0, filled);
}
