// The frame around each record of a TFRecord file: its length, a checksum of that, the record, and a checksum of it.

import { FRAME_BYTES, FRAME_HEAD_BYTES } from "../../../native/scan/constants.js";
import { isFrameHead, maskedCrc } from "../../../native/scan/formats/example.js";

/** The byte that an Example starts with. */
export const FEATURES_TAG = 0x0a;

export function frameRecord(record: Uint8Array): Buffer {
  const frame = Buffer.alloc(record.length + FRAME_BYTES);
  frame.writeBigUInt64LE(BigInt(record.length));
  frame.writeUInt32LE(maskedCrc(frame.subarray(0, 8)), 8);
  frame.set(record, FRAME_HEAD_BYTES);
  frame.writeUInt32LE(maskedCrc(record), FRAME_HEAD_BYTES + record.length);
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
  if (bytes.length < FRAME_HEAD_BYTES || bytes.readUInt32LE(4) !== 0) return false;
  return (bytes[FRAME_HEAD_BYTES] ?? FEATURES_TAG) === FEATURES_TAG || isFrameHead(bytes, 0);
}
