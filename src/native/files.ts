// Scattered reads of fixed-width records, and checksums.
import { readSync } from "node:fs";
import { asBytes } from "../base/arrays.js";

export interface ScatteredReads {
  /** Two words a record: a file descriptor, and the record's number in that file. */
  requests: Int32Array;
  /** The words in a record. */
  words: number;
  /** Receives the records, in order. */
  buffer: Int32Array;
}

/** Throws unless every record is read whole. */
export function readScattered({ requests, words, buffer }: ScatteredReads): void {
  const bytes = 4 * words;
  const into = asBytes(buffer);
  for (let i = 0; i < requests.length / 2; i++) {
    if (readSync(requests[2 * i], into, i * bytes, bytes, requests[2 * i + 1] * bytes) < bytes) {
      throw new Error("the file ends too soon");
    }
  }
}

/** The same, on another thread where there is one. Leave the arrays alone until it settles. */
export async function readScatteredLater(reads: ScatteredReads): Promise<void> {
  readScattered(reads);
}

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  let word = byte;
  for (let bit = 0; bit < 8; bit++) word = (word >>> 1) ^ (word & 1 ? 0x82f63b78 : 0);
  return word;
});

/** CRC-32C of `bytes`, following on from that of the bytes before them (0 for none). */
export function crc32c({ bytes, previous }: { bytes: Uint8Array; previous: number }): number {
  let crc = ~previous;
  for (let i = 0; i < bytes.length; i++) crc = (crc >>> 8) ^ CRC_TABLE[(crc ^ bytes[i]) & 0xff];
  return ~crc >>> 0;
}

/**
 * Has glibc map every large buffer of this process, and so give it back when it is freed. Left alone, it moves buffers
 * of up to 32 MiB into heaps that seldom shrink. TypeScript has no say in this.
 */
export function mapLargeBlocks(_: object): void {}
