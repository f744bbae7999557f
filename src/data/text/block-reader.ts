import { grown } from "../../base/arrays.js";
import { repairUtf8 } from "../../formats/text-encoding.js";
import type { Kernels } from "../../kernels/kernels.js";
import { splitRow } from "../../kernels/split-row.js";
import { Cursor, ScanStatus, type TextLayout } from "../../kernels/text.js";
import type { Records } from "../records.js";
import type { Fault } from "./faults.js";
import { countLines, LONGEST_ROW } from "./head.js";
import { isSeekable, RangeReader } from "./ranges.js";
import { streamPieces } from "./stream.js";
import type { TextFile } from "./text-file.js";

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
      this.#block = { file, layout, text: Buffer.alloc(0), pieces: pieces ?? streamPieces(file), linesBefore: () => file.headLines };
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
      if (status === ScanStatus.full) records.widen();
      else if (status === ScanStatus.done) {
        if (!(await this.#extend(block))) return false;
      } else if (status !== ScanStatus.openQuote || !(await this.#extend(block))) this.#passFault(block, status);
    }
    return true;
  }

  #scan({ file, text, layout }: OpenBlock, records: Records, limit: number): number {
    const cursor = this.#cursor;
    const firstRow = records.rows;
    records.reserve(limit);
    this.#rowOffsets = grown(this.#rowOffsets, limit);
    cursor[Cursor.rows] = firstRow;
    cursor[Cursor.words] = records.used;
    const starts = records.starts.subarray(0, limit);
    const status = this.kernels.scanText({ text, layout, records: records.words, starts, rowOffsets: this.#rowOffsets, cursor });
    records.rows = cursor[Cursor.rows];
    records.used = cursor[Cursor.words];
    this.listener.onRows?.(text, this.#rowOffsets.subarray(0, records.rows), firstRow, file);
    return status;
  }

  /** Joins the next piece of a stream to the text that is left. */
  async #extend(block: OpenBlock): Promise<boolean> {
    const offset = this.#cursor[Cursor.offset];
    const rest = block.text.subarray(offset);
    const next = rest.length > LONGEST_ROW ? undefined : await block.pieces?.next();
    if (!next || next.done) return false;
    const lines = block.linesBefore() + countLines(block.text.subarray(0, offset), block.file.newline);
    const piece = repairUtf8(next.value);
    block.linesBefore = () => lines;
    block.text = rest.length > 0 ? Buffer.concat([rest, piece]) : piece;
    this.#cursor[Cursor.offset] = 0;
    return true;
  }

  #passFault({ file, layout, text, linesBefore }: OpenBlock, status: number): void {
    const offset = this.#cursor[Cursor.offset];
    const { cells } = splitRow(text, offset, layout.delimiter);
    this.#cursor[Cursor.offset] = this.#cursor[Cursor.rowEnd];
    // Files joined end to end repeat their header, and DOS ends a file with Ctrl-Z. Neither is a row.
    const isHeader = file.hasHeader && file.columns.every((name, column) => name === (cells[column] ?? "").replace(/^\ufeff/, ""));
    if (isHeader || cells.join() === "\x1a") return;
    const line = (): number => linesBefore() + countLines(text.subarray(0, offset), file.newline) + 1;
    this.listener.onFault({ file, layout, status, column: this.#cursor[Cursor.faultColumn], cells, line });
  }
}
