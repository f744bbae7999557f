// The frame around each record of a TFRecord file: its length, a checksum of that, the record, and a checksum of it.
import type { Kernels } from "../kernels/kernels.js";

export function maskedCrc(bytes: Uint8Array, kernels: Kernels): number {
  const crc = kernels.crc32c({ bytes, previous: 0 });
  return (((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0;
}

export function frameRecord(record: Uint8Array, kernels: Kernels): Buffer {
  const frame = Buffer.alloc(record.length + 16);
  frame.writeBigUInt64LE(BigInt(record.length));
  frame.writeUInt32LE(maskedCrc(frame.subarray(0, 8), kernels), 8);
  frame.set(record, 12);
  frame.writeUInt32LE(maskedCrc(record, kernels), 12 + record.length);
  return frame;
}
