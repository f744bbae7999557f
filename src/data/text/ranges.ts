// A plain file as blocks that can be read in any order. A row belongs to the block in which it starts.
import { closeSync, openSync, readSync } from "node:fs";
import { explainFileError, InputError } from "../../base/errors.js";
import type { Kernels } from "../../kernels/kernels.js";
import { endsLine, lineEnd } from "../../kernels/split-row.js";
import { Cursor, ScanStatus, type TextLayout } from "../../kernels/text.js";
import { afterLastLine, countByte, LONGEST_ROW, rowTooLong } from "./head.js";
import { shapeLayout } from "./layout.js";
import type { TextFile } from "./text-file.js";

/** Saved positions count blocks, so this is a part of the checkpoint format. */
export const BLOCK_BYTES = 2 ** 17;
const PROBE_BYTES = 2 ** 12;
const PROBE_ROWS = 12;
/** How far a block's edge may move to get out of a quoted cell. */
const SEARCH_BYTES = BLOCK_BYTES / 2;
const QUOTE = 0x22;

export function isSeekable(file: TextFile): boolean {
  return !file.gzip && !file.utf16 && !file.stream;
}

export function blockCount(file: TextFile): number {
  return isSeekable(file) ? Math.ceil(Math.max(0, file.bytes - file.headBytes) / BLOCK_BYTES) : 1;
}

/** Reads blocks into one buffer, which the next call overwrites. */
export class RangeReader {
  #buffer = Buffer.allocUnsafe(2 * BLOCK_BYTES);
  #descriptor = -1;
  #counted = { path: "", offset: 0, lines: 0 };
  readonly #starts = new Int32Array(PROBE_ROWS);
  readonly #rowOffsets = new Int32Array(PROBE_ROWS);

  constructor(private readonly kernels: Kernels) {}

  read(file: TextFile, block: number): { text: Buffer; offset: number } {
    return this.#opened(file, () => {
      const layout = shapeLayout(file);
      const [offset, end] = [block, block + 1].map((number) =>
        this.#boundary(file, layout, file.headBytes + number * BLOCK_BYTES),
      );
      return { text: this.#bytes(file, offset, end - offset), offset };
    });
  }

  /** Counts from the file's start, so it is for messages only. */
  linesBefore(file: TextFile, offset: number): number {
    if (this.#counted.path !== file.path || this.#counted.offset > offset)
      this.#counted = { path: file.path, offset: 0, lines: 0 };
    const counted = this.#counted;
    const reader = new RangeReader(this.kernels);
    reader.#opened(file, () => {
      while (counted.offset < offset) {
        const text = reader.#bytes(file, counted.offset, Math.min(2 ** 20, offset - counted.offset));
        counted.lines += countByte(text, file.newline);
        counted.offset += text.length;
      }
    });
    return counted.lines;
  }

  #opened<T>(file: TextFile, use: () => T): T {
    try {
      this.#descriptor = openSync(file.path, "r");
    } catch (error) {
      throw explainFileError(error, "read", file.name);
    }
    try {
      return use();
    } finally {
      closeSync(this.#descriptor);
    }
  }

  #bytes(file: TextFile, offset: number, most: number): Buffer {
    const length = Math.min(most, file.bytes - offset);
    if (length > this.#buffer.length) this.#buffer = Buffer.allocUnsafe(length);
    for (let filled = 0; filled < length; ) {
      const got = readSync(this.#descriptor, this.#buffer, filled, length - filled, offset + filled);
      if (got === 0)
        throw new InputError(`${file.name} became shorter while it was read; run again when it is complete`);
      filled += got;
    }
    return this.#buffer.subarray(0, length);
  }

  /** Whole lines from an offset: at least one, unless the file ends. */
  #lines(file: TextFile, offset: number): Buffer {
    for (let length = PROBE_BYTES; length <= LONGEST_ROW; length *= 4) {
      const text = this.#bytes(file, offset, length);
      const end = offset + text.length === file.bytes ? text.length : afterLastLine(text);
      if (end > 0 || text.length === 0) return text.subarray(0, end);
    }
    throw rowTooLong(`${file.name}, line ${this.linesBefore(file, offset) + 1}`);
  }

  /**
   * The first row start at or after an offset. A line may start inside a quoted cell, so one counts only
   * if well-formed rows follow it. A wrong guess is never silent: the block before it ends in an open quote.
   */
  #boundary(file: TextFile, layout: TextLayout, offset: number): number {
    if (offset <= file.headBytes || offset >= file.bytes) return Math.min(offset, file.bytes);
    const first = Math.min(file.bytes, offset + lineEnd(this.#lines(file, offset - 1), 0));
    for (let start = first; start < offset + SEARCH_BYTES; ) {
      const text = this.#lines(file, start);
      if (this.#startsWithRows(text, layout)) return start;
      start += Math.min(text.length, lineEnd(text, 0) + 1);
    }
    return first;
  }

  #startsWithRows(text: Buffer, layout: TextLayout): boolean {
    if (endsLine(text[0])) return false;
    const cursor = new Int32Array(Cursor.length);
    const [starts, rowOffsets] = [this.#starts, this.#rowOffsets];
    const status = this.kernels.scanText({ text, layout, records: new Int32Array(0), starts, rowOffsets, cursor });
    const rows = cursor[Cursor.rows];
    if (status > ScanStatus.openQuote || (status === ScanStatus.openQuote && rows === 0)) return false;
    // From inside a quoted cell, its closing quote has no partner.
    return countByte(text.subarray(0, cursor[Cursor.offset]), QUOTE) % 2 === 0;
  }
}
