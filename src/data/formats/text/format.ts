// Delimited text: CSV, TSV and Criteo's logs.

import { count, quote } from "../../../base/words.js";
import type { Kernels } from "../../../native/kernels.js";
import { endsLine, parseNumber } from "../../../native/scan/cells.js";
import { Cursor, ScanStatus } from "../../../native/scan/constants.js";
import { splitRow } from "../../../native/scan/formats/split-row.js";
import type { TextLayout } from "../../../native/scan/formats/text.js";
import { joinNames } from "../../../native/scan/record.js";
import type { ScanArgs } from "../../../native/scan/scanner.js";
import { shapeInput } from "../../columns.js";
import type { Format, Input, Problem, ReadContext } from "../../data-file.js";
import { countByte } from "../head.js";
import { memoized, recordLayout } from "../layout.js";
import { badField, problemAt } from "../problems.js";
import { LineReader } from "./line-reader.js";
import { openTextFile, type TextFile } from "./text-file.js";

const PROBE_ROWS = 12;
const QUOTE = 0x22;

function textLayout(input: Input<TextFile>): TextLayout {
  const { columns, negatives, delimiter, decimal, hasHeader } = input.file;
  return {
    ...recordLayout(input, columns.length, negatives),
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
  const [records, starts, cursor] = [0, PROBE_ROWS, Cursor.length].map((length) => new Int32Array(length));
  const status = kernels.scanText({ text, layout, records, starts, cursor });
  if (status === ScanStatus.ragged || status === ScanStatus.strayQuote) return false;
  if (status === ScanStatus.incomplete && cursor[Cursor.rows] === 0) return false;
  // From inside a quoted cell, its closing quote has no partner.
  return countByte(text.subarray(0, cursor[Cursor.offset]), QUOTE) % 2 === 0;
}

const layoutsOf = memoized((input: Input<TextFile>) => [input, shapeInput(input.file)].map(textLayout));

/** `cells` is how many the scanner found. */
function shapeProblem({ columns, delimiter }: TextFile, status: number, cells: number): Problem {
  if (status !== ScanStatus.ragged) {
    const finding = "a quote opens here and does not close at the end of a field";
    return { finding, remedies: ["close it", "double each quote inside a value"] };
  }
  const finding = `the row has ${count(cells, "field")} where ${columns.length} are expected`;
  return { finding, remedies: [`mend it (quote a value that holds ${quote(delimiter)})`] };
}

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
    return (row) => this.#valuesOf(splitRow(text, offsets[row], this.layout.delimiter).cells);
  }

  protected recover(status: number): void {
    const { cursor, input } = this;
    const { name, columns, decimal } = input.file;
    const [offset, column] = [cursor[Cursor.offset], cursor[Cursor.faultColumn]];
    const { cells } = splitRow(this.text, offset, this.layout.delimiter, columns.length);
    cursor[Cursor.offset] = cursor[Cursor.rowEnd];
    const place = (): string => {
      const at = status === ScanStatus.ragged ? Math.min(column, columns.length) : column;
      return `${name}, line ${this.lineAt(offset)}, column ${at + 1}${columns[at] ? ` (${quote(columns[at])})` : ""}`;
    };
    const isMalformed =
      status === ScanStatus.ragged || status === ScanStatus.incomplete || status === ScanStatus.strayQuote;
    const row = isMalformed
      ? { describe: () => problemAt(place(), shapeProblem(input.file, status, column)) }
      : badField(input, { values: cells, column, status, decimal }, place);
    this.context.onFault({ ...row, values: this.#valuesOf(cells) });
  }

  /** Numbers get a point as their decimal mark, except that kept columns are given back as they were written. */
  #valuesOf(cells: string[]): string[] {
    if (this.input.file.decimal === "." || this.input.keep) return cells;
    return cells.map((cell) => (parseNumber(cell, ",") === undefined ? cell : cell.replace(",", ".")));
  }
}

export const textFormat: Format<TextFile> = {
  open: openTextFile,
  read: (input, block, context) => new TextReader(input, block, context),
  values: (file, block, context) => new TextReader(shapeInput(file), block, context).values(),
};
