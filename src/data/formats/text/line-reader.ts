// What the formats with a row to a line share.

import { Cursor } from "../../../native/scan/constants.js";
import type { RecordLayout } from "../../../native/scan/record.js";
import type { Input, LineFile, ReadContext } from "../../data-file.js";
import { countByte, MAX_ROW } from "../head.js";
import { ScanReader } from "../scan-reader.js";
import { streamPieces } from "../stream.js";
import { isSeekable, linesBefore, type Probe, prefetchRange, readRange } from "./ranges.js";
import { repairUtf8 } from "./text-encoding.js";

export abstract class LineReader<File extends LineFile, Layout extends RecordLayout> extends ScanReader<File, Layout> {
  #pieces: AsyncGenerator<Buffer> | undefined;
  /** The file's lines before `text`. */
  #linesBefore: (() => number) | undefined;
  /** Whether nothing follows `text` in the file. For a stream, that is known only once `extend` has failed. */
  protected isLastText = false;
  /** For a format in which a row can span lines. */
  protected probe: Probe | undefined;

  constructor(
    input: Input<File>,
    private readonly block: number,
    layout: Layout,
    context: ReadContext,
  ) {
    super(input, layout, context);
  }

  /** Finding the line of a shuffled block takes a pass over the file before it. */
  protected lineAt(offset: number): number {
    return (this.#linesBefore?.() ?? 0) + countByte(this.text.subarray(0, offset), this.input.file.newline) + 1;
  }

  protected async extend(): Promise<boolean> {
    const { file } = this.input;
    if (isSeekable(file)) {
      if (this.#linesBefore) return false;
      const { text, offset } = readRange(file, this.block, this.probe, this.blockBuffer);
      this.text = repairUtf8(text);
      this.isLastText = offset + text.length === file.bytes;
      this.#linesBefore = () => linesBefore(file, offset);
      return true;
    }
    this.#pieces ??= streamPieces(file);
    const rest = this.text.subarray(this.cursor[Cursor.offset]);
    const next = rest.length > MAX_ROW ? undefined : await this.#pieces.next();
    this.isLastText = next?.done === true;
    if (!next || next.done) return false;
    const lines = this.#linesBefore ? this.lineAt(this.cursor[Cursor.offset]) - 1 : file.headLines;
    const piece = repairUtf8(next.value);
    this.#linesBefore = () => lines;
    this.text = rest.length > 0 ? Buffer.concat([rest, piece]) : piece;
    this.cursor[Cursor.offset] = 0;
    return true;
  }

  prefetch(): number {
    return prefetchRange(this.input.file, this.block);
  }

  async close(): Promise<void> {
    await this.#pieces?.return(undefined);
  }
}
