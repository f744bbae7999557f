// A plain file as blocks that can be read in any order. A row belongs to the block in which it starts.
import { endsLine, lineEnd } from "../../../native/scan/cells.js";
import type { LineFile, Source } from "../../data-file.js";
import { prefetchBytes, readBytes } from "../bytes.js";
import { afterLastLine, countByte, MAX_ROW, rowTooLong } from "../head.js";

/** Saved positions count blocks, so this is a part of the checkpoint format. */
export const BLOCK_BYTES = 2 ** 17;
const PROBE_BYTES = 2 ** 12;
/** How far a block's edge may move to get out of a quoted cell. */
const SEARCH_BYTES = BLOCK_BYTES / 2;

/** Whether these whole lines start at a row, and not inside a quoted cell. */
export type Probe = (text: Buffer) => boolean;

export function isSeekable({ member, compression, utf16, stream }: Source): boolean {
  return !member && !compression && !utf16 && !stream;
}

export function blockCount(source: Source, headBytes: number): number {
  return isSeekable(source) ? Math.ceil(Math.max(0, source.bytes - headBytes) / BLOCK_BYTES) : 1;
}

/** Up to `max` evenly spaced indices below `size`. */
export function spreadOver(size: number, max: number): number[] {
  const picks = Math.min(size, Math.max(1, max));
  return Array.from({ length: picks }, (_, pick) => Math.floor((pick * size) / picks));
}

const counted = new WeakMap<LineFile, { offset: number; lines: number }>();

/** Counts from the file's start, so it is for messages only. */
export function linesBefore(file: LineFile, end: number): number {
  const last = counted.get(file);
  let { offset, lines } = last && last.offset <= end ? last : { offset: 0, lines: 0 };
  while (offset < end) {
    const text = readBytes(file, offset, Math.min(2 ** 20, end - offset));
    lines += countByte(text, file.newline);
    offset += text.length;
  }
  counted.set(file, { offset, lines });
  return lines;
}

type Read = (offset: number, maxBytes: number) => Buffer;

/** Whole lines from an offset: at least one, unless the file ends. */
function linesAt(file: LineFile, read: Read, offset: number): Buffer {
  for (let length = PROBE_BYTES; length <= MAX_ROW; length *= 4) {
    const text = read(offset, length);
    const end = offset + text.length === file.bytes ? text.length : afterLastLine(text);
    if (end > 0 || text.length === 0) return text.subarray(0, end);
  }
  throw rowTooLong(`${file.name}, line ${linesBefore(file, offset) + 1}`);
}

/** The first row start at or after an offset. If the guess is wrong, the block before ends in an open quote, which is reported. */
function boundary(file: LineFile, read: Read, offset: number, probe?: Probe): number {
  if (offset <= file.headBytes || offset >= file.bytes) return Math.min(offset, file.bytes);
  const first = Math.min(file.bytes, offset + lineEnd(linesAt(file, read, offset - 1), 0));
  for (let start = first; probe && start < Math.min(file.bytes, offset + SEARCH_BYTES); ) {
    const text = linesAt(file, read, start);
    if (probe(text)) return start;
    let passed = Math.min(text.length, lineEnd(text, 0) + 1);
    while (endsLine(text[passed])) passed++;
    start += passed;
    if (start === file.bytes) return start;
  }
  return first;
}

/** A block, and what is looked at to find its edges, usually lie within this much. */
const WINDOW_BYTES = BLOCK_BYTES + 2 * PROBE_BYTES;

/** An input that is read from its start needs only to be begun. */
export function prefetchRange(file: LineFile, block: number): number {
  return prefetchBytes(
    file,
    isSeekable(file) ? Math.max(0, file.headBytes + block * BLOCK_BYTES - 1) : 0,
    WINDOW_BYTES,
  );
}

/** The text may lie in `buffer`. */
export function readRange(
  file: LineFile,
  block: number,
  probe?: Probe,
  buffer?: Buffer,
): { text: Buffer; offset: number } {
  const edge = file.headBytes + block * BLOCK_BYTES;
  const from = Math.max(0, edge - 1);
  const window = readBytes(file, from, WINDOW_BYTES, buffer);
  const read: Read = (at, maxBytes) =>
    at + maxBytes <= from + window.length
      ? window.subarray(at - from, at - from + maxBytes)
      : readBytes(file, at, maxBytes);
  const offset = boundary(file, read, edge, probe);
  return { text: read(offset, boundary(file, read, edge + BLOCK_BYTES, probe) - offset), offset };
}
