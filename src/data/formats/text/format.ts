// Delimited text: CSV, TSV and Criteo's logs.

import type { Kernels } from "../../../native/kernels.js";
import { parseNumber } from "../../../native/scan/cells.js";
import { endsLine, splitRow } from "../../../native/scan/split-row.js";
import { Cursor, joinNames, type ScanArgs, ScanStatus, type TextLayout } from "../../../native/scan/text.js";
import { shapeInput } from "../../columns.js";
import type { Format, Input, ReadContext } from "../../data-file.js";
import { countByte } from "../head.js";
import { oncePerInput, recordLayout } from "../layout.js";
import { describeFault } from "./faults.js";
import { LineReader } from "./line-reader.js";
import { openTextFile, type TextFile } from "./text-file.js";

const PROBE_ROWS = 12;
const PROBE = {
  cursor: new Int32Array(Cursor.length),
  records: new Int32Array(0),
  starts: new Int32Array(PROBE_ROWS),
  rowOffsets: new Int32Array(PROBE_ROWS),
};
const QUOTE = 0x22;

function textLayout(input: Input<TextFile>): TextLayout {
  const { columns, lowValues, delimiter, decimal, hasHeader } = input.file;
  return {
    ...recordLayout(input, columns.length, lowValues),
    delimiter: delimiter.charCodeAt(0),
    decimal: decimal.charCodeAt(0),
    // In a file with no label, a row of nothing but missing values is still a row to score.
    skipsEmptyRows: input.isLabelled,
    names: hasHeader ? joinNames(columns) : undefined,
  };
}

/** A line may start inside a quoted cell, so one counts only if well-formed rows follow it. */
function startsWithRows(text: Buffer, layout: TextLayout, kernels: Kernels): boolean {
  if (endsLine(text[0])) return false;
  const cursor = PROBE.cursor.fill(0);
  const { records, starts, rowOffsets } = PROBE;
  const status = kernels.scanText({ text, layout, records, starts, rowOffsets, cursor });
  if (status > ScanStatus.openQuote || (status === ScanStatus.openQuote && cursor[Cursor.rows] === 0)) return false;
  // From inside a quoted cell, its closing quote has no partner.
  return countByte(text.subarray(0, cursor[Cursor.offset]), QUOTE) % 2 === 0;
}

const layoutsOf = oncePerInput((input: Input<TextFile>) => [input, shapeInput(input.file)].map(textLayout));

class TextReader extends LineReader<TextFile, TextLayout> {
  constructor(input: Input<TextFile>, block: number, context: ReadContext) {
    const [layout, shape] = layoutsOf(input);
    super(input, block, layout, context);
    this.probe = (text) => startsWithRows(text, shape, context.kernels);
  }

  protected scan(args: ScanArgs<TextLayout>): number {
    return this.context.kernels.scanText(args);
  }

  protected decoder(text: Buffer, offsets: Int32Array): (row: number) => string[] {
    // What `--keep` gives back stays as it was written.
    const hasCommas = this.input.file.decimal === "," && !this.input.keep;
    return (row) => {
      const { cells } = splitRow(text, offsets[row], this.layout.delimiter);
      if (!hasCommas) return cells;
      return cells.map((cell) => (parseNumber(cell, ",") === undefined ? cell : cell.replace(",", ".")));
    };
  }

  protected recover(status: number): void {
    const { cursor, input } = this;
    const [offset, column] = [cursor[Cursor.offset], cursor[Cursor.faultColumn]];
    const { cells } = splitRow(this.text, offset, this.layout.delimiter, input.file.columns.length);
    cursor[Cursor.offset] = cursor[Cursor.rowEnd];
    const describe = (): string => describeFault({ input, status, column, cells, line: this.lineAt(offset) });
    this.context.onFault({ describe, values: cells });
  }
}

export const textFormat: Format<TextFile> = {
  open: openTextFile,
  read: (input, block, context) => new TextReader(input, block, context),
  values: (file, block, context) => new TextReader(shapeInput(file), block, context).values(),
};
