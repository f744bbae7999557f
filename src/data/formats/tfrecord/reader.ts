import { InputError } from "../../../base/errors.js";
import { Cursor } from "../../../native/scan/constants.js";
import {
  type ExampleLayout,
  exampleEntries,
  frameLength,
  type PackedRows,
  readFrame,
  unpackRows,
} from "../../../native/scan/formats/example.js";
import { MalformedRow, type ScanArgs } from "../../../native/scan/scanner.js";
import type { DataFile, Input, ReadContext, Value } from "../../data-file.js";
import type { Records } from "../../records.js";
import { BLOCK_BUFFER_BYTES, readBytes } from "../bytes.js";
import { Keys, keyedLayout } from "../keys.js";
import { ScanReader } from "../scan-reader.js";
import { decodedChunks } from "../stream.js";
import { isSeekable } from "../text/ranges.js";
import { blockRange, prefetchBlock, recordsBefore } from "./frames.js";
import { wholeFrames } from "./record-frame.js";

export type ExampleFile = DataFile & Pick<ExampleLayout, "packing" | "maxRows">;

export class ExampleReader extends ScanReader<ExampleFile, ExampleLayout> {
  readonly keys: Keys;
  readonly #chunks: AsyncGenerator<Buffer>;
  /** The file's records before this block, and the block's before `text`. */
  #recordsBefore = (): number => 0;
  #recordsPassed = 0;
  #decoded: { text: Buffer; offset: number; rows: PackedRows } | undefined;

  constructor(
    input: Input<ExampleFile>,
    private readonly block: number,
    context: ReadContext,
  ) {
    const { file } = input;
    super(input, { ...keyedLayout(input), packing: file.packing, maxRows: file.maxRows }, context);
    this.keys = new Keys(file, this.layout, context);
    const place = (): string => `in record ${this.#recordAt(this.cursor[Cursor.offset])}`;
    this.#chunks = isSeekable(file) ? this.#rangeChunks(block) : decodedChunks(file, place);
  }

  prefetch(): number {
    return prefetchBlock(this.input.file, this.block);
  }

  async close(): Promise<void> {
    await this.#chunks.return(undefined);
  }

  protected scan(args: ScanArgs<ExampleLayout>): number {
    return this.context.kernels.scanExamples(args);
  }

  protected async extend(): Promise<boolean> {
    const offset = this.cursor[Cursor.offset];
    // The scanner has checked this length against its checksum and the limit.
    let wanted = offset + frameLength(this.text, offset) - this.text.length;
    const pieces: Buffer[] = [];
    while (wanted > 0) {
      const next = await this.#chunks.next();
      if (next.done) break;
      pieces.push(next.value);
      wanted -= next.value.length;
    }
    if (pieces.length === 0) return false;
    this.#recordsPassed += wholeFrames(this.text.subarray(0, offset)).frames;
    if (offset < this.text.length) pieces.unshift(this.text.subarray(offset));
    this.text = pieces.length === 1 ? pieces[0] : Buffer.concat(pieces);
    this.cursor[Cursor.offset] = 0;
    return true;
  }

  protected decoder(text: Buffer, offsets: Int32Array, packedRow: number): (row: number) => Value[] {
    const packedRows = new Int32Array(offsets.length).fill(packedRow, 0, 1);
    for (let row = 1; row < offsets.length; row++)
      if (offsets[row] === offsets[row - 1]) packedRows[row] = packedRows[row - 1] + 1;
    return (row) => this.#rowsAt(text, offsets[row]).row(packedRows[row]);
  }

  /** A damaged record stops any run: how many rows it held cannot be known. */
  protected recover(_status: number, records: Records, layout: ExampleLayout): void {
    const { cursor, text } = this;
    const [offset, packedRow] = [cursor[Cursor.offset], cursor[Cursor.packedRow]];
    const place = (): string => `${this.input.file.name}, record ${this.#recordAt(offset)}`;
    try {
      const { rows, row } = this.#rowsAt(text, offset);
      cursor[Cursor.packedRow] = (packedRow + 1) % rows;
      if (packedRow + 1 === rows) cursor[Cursor.offset] += frameLength(text, offset);
      this.appendRow(row(packedRow), records, layout, () => (rows > 1 ? `${place()}, row ${packedRow + 1}` : place()));
    } catch (error) {
      throw error instanceof MalformedRow ? new InputError(`${place()}: ${error.message}`) : error;
    }
  }

  #rowsAt(text: Buffer, offset: number): PackedRows {
    if (this.#decoded?.text === text && this.#decoded.offset === offset) return this.#decoded.rows;
    const features = readFrame(text, offset);
    if (this.layout.packing.length > 0) this.#decoded = { text, offset, rows: unpackRows(features, this.layout) };
    else {
      const row = exampleEntries(features);
      this.keys.learn(row);
      this.#decoded = { text, offset, rows: { rows: 1, row: () => this.keys.valuesOf(row) } };
    }
    return this.#decoded.rows;
  }

  #recordAt(offset: number): number {
    return this.#recordsBefore() + this.#recordsPassed + wholeFrames(this.text.subarray(0, offset)).frames + 1;
  }

  async *#rangeChunks(block: number): AsyncGenerator<Buffer> {
    const { file } = this.input;
    const { start, end } = blockRange(file, block);
    this.#recordsBefore = () => recordsBefore(file, start);
    // A later chunk would overwrite the start of a record that runs on into it.
    const buffer = end - start <= BLOCK_BUFFER_BYTES ? this.blockBuffer : undefined;
    for (let at = start; at < end; at += BLOCK_BUFFER_BYTES)
      yield readBytes(file, at, Math.min(BLOCK_BUFFER_BYTES, end - at), buffer);
  }
}
