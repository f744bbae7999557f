// What JSON Lines, libsvm and Vowpal Wabbit's text share: a row to a line, which names its own columns.

import { lineEnd } from "../../../native/scan/cells.js";
import { Cursor } from "../../../native/scan/constants.js";
import type { RecordLayout } from "../../../native/scan/record.js";
import { type Entries, MalformedRow } from "../../../native/scan/scanner.js";
import type { FileHead, FormatName, Input, LineFile, Problem, ReadContext, Value } from "../../data-file.js";
import type { Records } from "../../records.js";
import { STREAM_SAMPLE_ROWS } from "../head.js";
import { Keys } from "../keys.js";
import { LineReader } from "./line-reader.js";
import { blockCount, isSeekable, readRange, spreadOver } from "./ranges.js";
import { byteOrderMarkLength } from "./text-encoding.js";
import { lineCountingByte } from "./text-file.js";

const BLOCKS_SAMPLED = 4;

export const lineAt = (text: Buffer, offset: number): string => text.toString("utf8", offset, lineEnd(text, offset));

/** Describes the file, except for its columns. */
export function openLines({ source, text, share }: FileHead, format: FormatName): LineFile {
  const headBytes = byteOrderMarkLength(text);
  const lines = text.toString("latin1", headBytes).match(/^[ \t]*[^\s#].*/gm)?.length ?? (share === 1 ? 0 : 1);
  const rows = Math.round(lines / (source.stream ? 1 : share));
  const blocks = blockCount(source, headBytes);
  return { ...source, format, columns: [], rows, blocks, newline: lineCountingByte(text), headLines: 0, headBytes };
}

/** Lines from across the file, or from its start if it cannot be read by blocks. */
export function sampleLines(file: LineFile, head: FileHead): string[] {
  const texts = isSeekable(file)
    ? spreadOver(file.blocks, BLOCKS_SAMPLED).map((block) => readRange(file, block).text)
    : [head.text.subarray(file.headBytes)];
  return texts.flatMap((text) => (text.toString().match(/[^\r\n]+/g) ?? []).slice(0, STREAM_SAMPLE_ROWS));
}

export abstract class KeyedLineReader<Layout extends RecordLayout> extends LineReader<LineFile, Layout> {
  readonly keys: Keys;

  constructor(input: Input<LineFile>, block: number, layout: Layout, context: ReadContext) {
    super(input, block, layout, context);
    this.keys = new Keys(input.file, layout, context);
  }

  protected abstract entries(line: string): Entries;

  protected decoder(text: Buffer, offsets: Int32Array): (row: number) => Value[] {
    return (row) => this.keys.valuesOf(this.entries(lineAt(text, offsets[row])));
  }

  protected recover(_status: number, records: Records): void {
    const offset = this.cursor[Cursor.offset];
    const { name, memory, stream } = this.input.file;
    const place = (): string => `${name}, ${memory || stream?.channel ? "row" : "line"} ${this.lineAt(offset)}`;
    this.cursor[Cursor.offset] = lineEnd(this.text, offset);
    try {
      const row = this.entries(lineAt(this.text, offset));
      this.keys.learn(row);
      this.appendRow(this.keys.valuesOf(row), records, this.layout, place);
    } catch (error) {
      if (!(error instanceof MalformedRow)) throw error;
      const describe = (): Problem => ({
        finding: `${place()}, column ${error.column}: ${error.finding}`,
        remedies: [error.remedy],
      });
      this.context.onFault({ describe, values: [] });
    }
  }
}
