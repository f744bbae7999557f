// The frame around each record of a TFRecord file: its length, a checksum of that, the record, and a checksum of it.

import type { Kernels } from "../../../native/kernels.js";
import { FRAME_BYTES } from "../../../native/scan/constants.js";
import { maskedCrc } from "../../../native/scan/formats/example.js";

export function frameRecord(record: Uint8Array, kernels: Kernels): Buffer {
  const checksum = (bytes: Uint8Array): number => kernels.crc32c({ bytes, previous: 0 });
  const frame = Buffer.alloc(record.length + FRAME_BYTES);
  frame.writeBigUInt64LE(BigInt(record.length));
  frame.writeUInt32LE(maskedCrc(frame.subarray(0, 8), checksum), 8);
  frame.set(record, 12);
  frame.writeUInt32LE(maskedCrc(record, checksum), 12 + record.length);
  return frame;
}

/** How many whole frames the bytes start with, going by their lengths alone, and where those end. */
export function wholeFrames(bytes: Buffer): { frames: number; end: number } {
  for (let frames = 0, end = 0; ; frames++) {
    const next = end + FRAME_BYTES + (end + 4 <= bytes.length ? bytes.readUInt32LE(end) : 0);
    if (next > bytes.length) return { frames, end };
    end = next;
  }
}

/** A length below 2^32, and then an empty record or an Example's first tag. A wrong checksum is for the reader to report. */
export function startsWithFrame(bytes: Buffer): boolean {
  if (bytes.length < 12 || bytes.readUInt32LE(4) !== 0) return false;
  return (bytes[12] ?? 0x0a) === 0x0a || maskedCrc(bytes.subarray(0, 8)) === bytes.readUInt32LE(8);
}
