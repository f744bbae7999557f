// A plain TFRecord file as blocks that can be read in any order. A record belongs to the block in which it starts.
import { FRAME_BYTES, FRAME_HEAD_BYTES, MAX_TFRECORD_BYTES } from "../../../native/scan/constants.js";
import { isFrameHead } from "../../../native/scan/formats/example.js";
import type { Source } from "../../data-file.js";
import { prefetchBytes, readBytes } from "../bytes.js";
import { FEATURES_TAG } from "./record-frame.js";

/** Saved positions count blocks, so this is a part of the checkpoint format. */
export const FRAME_BLOCK_BYTES = 2 ** 18;
/** Most records are short, so the first read is too. */
const FIRST_PROBE_BYTES = 2 ** 12;
const PROBE_BYTES = 2 ** 16;
/** Scratch memory of `findStart`. */
const PROBE_BUFFER = Buffer.allocUnsafe(PROBE_BYTES + FRAME_HEAD_BYTES);
/** The place in a frame of its length's highest byte, which is always 0. */
const LENGTH_TOP = 7;

/** A checksum can match by chance, and a feature's bytes may hold a frame, so another frame must follow this one. */
function startsRecord(file: Source, bytes: Buffer, at: number, offset: number): boolean {
  if (bytes.readUInt32LE(at + 4) !== 0 || bytes.readUInt32LE(at) > MAX_TFRECORD_BYTES || !isFrameHead(bytes, at))
    return false;
  const next = at + bytes.readUInt32LE(at) + FRAME_BYTES;
  if (next + FRAME_HEAD_BYTES <= bytes.length) return isFrameHead(bytes, next);
  return offset + next >= file.bytes || isFrameHead(readBytes(file, offset + next, FRAME_HEAD_BYTES), 0);
}

/** The first record start in a range, or else the range's end. */
function findStart(file: Source, from: number, to: number): number {
  for (let offset = from, probe = FIRST_PROBE_BYTES; offset < to; offset += probe, probe = PROBE_BYTES) {
    const bytes = readBytes(file, offset, Math.min(probe, to - offset) + FRAME_HEAD_BYTES, PROBE_BUFFER);
    for (
      let tag = bytes.indexOf(FEATURES_TAG, FRAME_HEAD_BYTES);
      tag >= 0;
      tag = bytes.indexOf(FEATURES_TAG, tag + 1)
    ) {
      const at = tag - FRAME_HEAD_BYTES;
      if (bytes[at + LENGTH_TOP] === 0 && startsRecord(file, bytes, at, offset)) return offset + at;
    }
  }
  return to;
}

/** Blocks cover the whole file. If damage hides a record's start, the block before runs into it and reports it. */
export function blockRange(file: Source, block: number): { start: number; end: number } {
  const [from, to] = [block, block + 1].map((number) => Math.min(file.bytes, number * FRAME_BLOCK_BYTES));
  const start = block === 0 ? 0 : findStart(file, from, to);
  return { start, end: start === to ? to : findStart(file, to, file.bytes) };
}

/** A block, and what is looked at to find its end, usually lie within this much. */
export function prefetchBlock(file: Source, block: number): number {
  return prefetchBytes(file, block * FRAME_BLOCK_BYTES, FRAME_BLOCK_BYTES + 2 * FIRST_PROBE_BYTES);
}

/** Counts from the file's start, so it is for messages only. */
export function recordsBefore(file: Source, end: number): number {
  let records = 0;
  for (let offset = 0; offset < end; ) {
    const bytes = readBytes(file, offset, Math.min(2 ** 20, end - offset) + FRAME_HEAD_BYTES);
    let at = 0;
    for (; offset + at < end && at + FRAME_HEAD_BYTES <= bytes.length; records++)
      at += bytes.readUInt32LE(at) + FRAME_BYTES;
    offset += at || end;
  }
  return records;
}
