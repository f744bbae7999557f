import { grown } from "../../base/arrays.js";
import { repairUtf8 } from "../../formats/text-encoding.js";
import type { Kernels } from "../../kernels/kernels.js";
import { type Cell, readCell, splitRow } from "../../kernels/split-row.js";
import { ColumnKind, Cursor, ScanStatus, type TextLayout } from "../../kernels/text.js";
import type { Records } from "../records.js";
import { parseTime } from "../time.js";
import type { Fault } from "./faults.js";
import { countByte, LONGEST_ROW } from "./head.js";
import { isSeekable, RangeReader } from "./ranges.js";
import { streamPieces } from "./stream.js";
import type { TextFile } from "./text-file.js";

const AGAIN = -1;

export interface RowListener {
  /** Records from `firstRow` on were just added; row i started at `rowOffsets[i]` in the text. */
  onRows?(text: Buffer, rowOffsets: Int32Array, firstRow: number, file: TextFile): void;
  /** Throws, or lets the row be passed over. */
  onFault(fault: Fault): void;
}

interface OpenBlock {
  file: TextFile;
  layout: TextLayout;
  text: Buffer;
  /** More text, if the block is a whole stream. */
  pieces?: AsyncGenerator<Buffer>;
  /** The file's lines before `text`. */
  linesBefore(): number;
}

/** Scans one block after another into records. */
export class BlockReader {
  readonly #ranges: RangeReader;
  readonly #cursor = new Int32Array(Cursor.length);
  #rowOffsets = new Int32Array(0);
  #block: OpenBlock | undefined;

  constructor(
    private readonly kernels: Kernels,
    private readonly listener: RowListener,
  ) {
    this.#ranges = new RangeReader(kernels);
  }

  /** `pieces` stands in for a stream's own text. */
  open(file: TextFile, layout: TextLayout, block: number, pieces?: AsyncGenerator<Buffer>): void {
    this.#cursor[Cursor.offset] = 0;
    if (isSeekable(file)) {
      const { text, offset } = this.#ranges.read(file, block);
      this.#block = { file, layout, text: repairUtf8(text), linesBefore: () => this.#ranges.linesBefore(file, offset) };
    } else {
      this.#block = {
        file,
        layout,
        text: Buffer.alloc(0),
        pieces: pieces ?? streamPieces(file),
        linesBefore: () => file.headLines,
      };
    }
  }

  async close(): Promise<void> {
    await this.#block?.pieces?.return(undefined);
    this.#block = undefined;
  }

  /** Adds rows until there are `limit`. Returns false if the block ended first. */
  async read(records: Records, limit: number): Promise<boolean> {
    const block = this.#block as OpenBlock;
    while (records.rows < limit) {
      const status = this.#scan(block, records, limit);
      if (records.rows === limit) break;
      if (status === AGAIN) continue;
      if (status === ScanStatus.full) records.widen();
      else if (status === ScanStatus.done) {
        if (!(await this.#extend(block))) return false;
      } else if (status !== ScanStatus.openQuote || !(await this.#extend(block))) {
        this.#report(block, status, this.#cursor[Cursor.offset], this.#cursor[Cursor.faultColumn]);
        this.#cursor[Cursor.offset] = this.#cursor[Cursor.rowEnd];
      }
    }
    return true;
  }

  #scan(block: OpenBlock, records: Records, limit: number): number {
    const { file, text, layout } = block;
    const cursor = this.#cursor;
    const firstRow = records.rows;
    records.reserve(limit);
    this.#rowOffsets = grown(this.#rowOffsets, limit);
    cursor[Cursor.rows] = firstRow;
    cursor[Cursor.words] = records.used;
    const starts = records.starts.subarray(0, limit);
    const status = this.kernels.scanText({
      text,
      layout,
      records: records.words,
      starts,
      rowOffsets: this.#rowOffsets,
      cursor,
    });
    records.used = cursor[Cursor.words];
    records.rows = this.#readTimes(block, records, cursor[Cursor.rows]);
    this.listener.onRows?.(text, this.#rowOffsets.subarray(0, records.rows), firstRow, file);
    // Rows dropped for their time leave room, so a full buffer may only seem so.
    return status === ScanStatus.full && cursor[Cursor.rows] === limit ? AGAIN : status;
  }

  /** Replaces the position of each new record's timestamp by its seconds. Returns the rows that are left. */
  #readTimes(block: OpenBlock, { words, starts, rows: firstRow }: Records, end: number): number {
    const { columns, delimiter } = block.layout;
    const at = columns.findIndex((kind, index) => index % 3 === 0 && kind === ColumnKind.position);
    if (at < 0) return end;
    let kept = firstRow;
    for (let row = firstRow; row < end; row++) {
      const word = starts[row] + columns[at + 1];
      const seconds = parseTime((readCell(block.text, words[word], delimiter) as Cell).value);
      if (seconds === undefined) this.#report(block, ScanStatus.badCell, this.#rowOffsets[row], at / 3);
      else {
        words[word] = seconds;
        starts[kept++] = starts[row];
      }
    }
    return kept;
  }

  /** Joins the next piece of a stream to the text that is left. */
  async #extend(block: OpenBlock): Promise<boolean> {
    const offset = this.#cursor[Cursor.offset];
    const rest = block.text.subarray(offset);
    const next = rest.length > LONGEST_ROW ? undefined : await block.pieces?.next();
    if (!next || next.done) return false;
    const lines = block.linesBefore() + countByte(block.text.subarray(0, offset), block.file.newline);
    const piece = repairUtf8(next.value);
    block.linesBefore = () => lines;
    block.text = rest.length > 0 ? Buffer.concat([rest, piece]) : piece;
    this.#cursor[Cursor.offset] = 0;
    return true;
  }

  #report({ file, layout, text, linesBefore }: OpenBlock, status: number, offset: number, column: number): void {
    const { cells } = splitRow(text, offset, layout.delimiter, file.columns.length);
    // Files joined end to end repeat their header, and DOS ends a file with Ctrl-Z. Neither is a row.
    const isHeader =
      file.hasHeader && file.columns.every((name, at) => name === (cells[at] ?? "").replace(/^\ufeff/, ""));
    if (isHeader || cells.join() === "\x1a") return;
    const line = (): number => linesBefore() + countByte(text.subarray(0, offset), file.newline) + 1;
    this.listener.onFault({ file, layout, status, column, cells, line });
  }
}
