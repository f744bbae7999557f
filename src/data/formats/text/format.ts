// Delimited text: CSV, TSV and Criteo's logs.

import { count, quote } from "../../../base/words.js";
import type { Kernels } from "../../../native/kernels.js";
import { endsLine } from "../../../native/scan/cells.js";
import { Cursor, ScanStatus } from "../../../native/scan/constants.js";
import type { TextLayout } from "../../../native/scan/formats/text.js";
import { joinNames } from "../../../native/scan/record.js";
import type { ScanArgs } from "../../../native/scan/scanner.js";
import { shapeInput } from "../../columns.js";
import { cellText, type Format, type Input, type Problem, type ReadContext, type Value } from "../../data-file.js";
import { countByte } from "../head.js";
import { memoized, recordLayout } from "../layout.js";
import { badField, problemAt } from "../problems.js";
import { withDecimalPoint } from "./decimal.js";
import { BLANKS, syntaxOf } from "./dialect/dialect.js";
import { readRow, scanRows } from "./dialect/late-escapes.js";
import { totalLineIn } from "./dialect/total-line.js";
import { LineReader } from "./line-reader.js";
import { objectUnpacker, scanObjectRows } from "./object-cells.js";
import { openTextFile, type TextFile } from "./text-file.js";

const PROBE_ROWS = 12;
const QUOTE = 0x22;

function textLayout(input: Input<TextFile>): TextLayout {
  const { columns, negatives, dialect, decimal, headerCells } = input.file;
  return {
    ...recordLayout(input, columns.length, negatives),
    ...syntaxOf(dialect),
    stopsAtEscape: dialect.mayEscape === true,
    decimal: decimal.charCodeAt(0),
    // In a file with no label, a row of nothing but missing values is still a row to score.
    skipsEmptyRows: input.isLabelled,
    names: headerCells && joinNames(headerCells),
  };
}

/** A line may start inside a quoted cell, so one counts only if well-formed rows follow it. */
function startsWithRows(text: Buffer, layout: TextLayout, kernels: Kernels): boolean {
  if (endsLine(text[0])) return false;
  const [records, starts, cursor] = [0, PROBE_ROWS, Cursor.length].map((length) => new Int32Array(length));
  const status = scanRows({ text, layout, records, starts, cursor }, kernels);
  if (status === ScanStatus.ragged || status === ScanStatus.strayQuote) return false;
  if (status === ScanStatus.incomplete && cursor[Cursor.rows] === 0) return false;
  // From inside a quoted cell, its closing quote has no partner.
  const rows = text.subarray(0, cursor[Cursor.offset]);
  if (!layout.quotes) return true;
  const isEven = (quotes: number): boolean => quotes % 2 === 0;
  if (!layout.escapes && isEven(countByte(rows, QUOTE))) return true;
  if (!layout.escapes && !layout.stopsAtEscape) return false;
  return isEven(
    rows
      .toString("latin1")
      .match(/\\.|"/g)
      ?.filter((found) => found === '"').length ?? 0,
  );
}

/** The file with the columns that it stores, before any objects are taken apart. */
const asStored = (file: TextFile): TextFile => ({ ...file, columns: file.objectCells?.stored ?? file.columns });

const layoutsOf = memoized((input: Input<TextFile>) => [input, shapeInput(asStored(input.file))].map(textLayout));

/** `cells` is how many the scanner found. */
function shapeProblem({ columns, dialect }: TextFile, status: number, cells: number): Problem {
  if (status !== ScanStatus.ragged && !dialect.quotes)
    return { finding: "a backslash escapes the line's end, but no line follows", remedies: ["double it"] };
  if (status !== ScanStatus.ragged) {
    const finding = "a quote opens here and does not close at the end of a field";
    return { finding, remedies: ["close it", "double each quote inside a value"] };
  }
  const finding = `the row has ${count(cells, "field")} where ${columns.length} are expected`;
  const delimiter = dialect.delimiter === BLANKS ? "a space" : quote(dialect.delimiter);
  return { finding, remedies: [`mend it (${dialect.quotes ? "quote" : "escape"} a value that holds ${delimiter})`] };
}

class TextReader extends LineReader<TextFile, TextLayout> {
  readonly #shape: TextLayout;
  readonly #unpack: (cells: string[]) => Value[];
  #hasRefusedTotal = false;

  constructor(input: Input<TextFile>, block: number, context: ReadContext) {
    const [layout, shape] = layoutsOf(input);
    super(input, block, layout, context);
    const { columns, objectCells } = input.file;
    this.#shape = shape;
    this.#unpack = objectCells ? objectUnpacker(columns, objectCells) : (cells) => cells;
    if (shape.quotes || shape.escapes) this.probe = (text) => startsWithRows(text, shape, context.kernels);
  }

  protected async extend(): Promise<boolean> {
    const hasMore = await super.extend();
    const total = !hasMore && this.isLastText ? totalLineIn(this.text) : undefined;
    if (total !== undefined && !this.#hasRefusedTotal) {
      this.context.warn(
        `Warning: ${this.input.file.name} ends in ${quote(this.text.toString("utf8", total).trim())}, which looks like a line of totals but is read as a row; if it is one, remove it.`,
      );
    }
    return hasMore;
  }

  protected scan(args: ScanArgs<TextLayout>): number {
    const { kernels } = this.context;
    if (!this.input.file.objectCells) return scanRows(args, kernels);
    return scanObjectRows(args, this.#shape, (offset) => this.#cellsAt(args.text, offset), kernels);
  }

  #cellsAt(text: Buffer, offset: number): Value[] {
    return this.#unpack(readRow(text, offset, this.#shape).cells);
  }

  protected decoder(text: Buffer, offsets: Int32Array): (row: number) => Value[] {
    return (row) => this.#valuesOf(this.#cellsAt(text, offsets[row]));
  }

  protected recover(status: number): void {
    const { cursor, input } = this;
    const { name, columns, decimal } = input.file;
    const [offset, column] = [cursor[Cursor.offset], cursor[Cursor.faultColumn]];
    const cells = this.#cellsAt(this.text, offset);
    cursor[Cursor.offset] = cursor[Cursor.rowEnd];
    const place = (): string => {
      const at = status === ScanStatus.ragged ? Math.min(column, columns.length) : column;
      return `${name}, line ${this.lineAt(offset)}, column ${at + 1}${columns[at] ? ` (${quote(columns[at])})` : ""}`;
    };
    const isMalformed =
      status === ScanStatus.ragged || status === ScanStatus.incomplete || status === ScanStatus.strayQuote;
    const row = isMalformed
      ? { describe: () => problemAt(place(), shapeProblem(asStored(input.file), status, column)) }
      : badField(input, { values: cells, column, status, decimal }, place);
    const values = this.#valuesOf(cells.slice(0, columns.length));
    if (totalLineIn(this.text) !== offset) this.context.onFault({ ...row, values });
    else {
      this.#hasRefusedTotal = true;
      const problem = {
        finding: `${quote(cellText(cells.find(Boolean)))} starts a line of totals`,
        remedies: ["remove it"],
      };
      this.context.onFault({ describe: () => problemAt(`${name}, line ${this.lineAt(offset)}`, problem), values });
    }
  }

  /** Numbers get a point as their decimal mark, except that kept columns are given back as they were written. */
  #valuesOf(cells: Value[]): Value[] {
    if (this.input.file.decimal === "." || this.input.keep) return cells;
    return cells.map((cell) => (typeof cell === "string" ? withDecimalPoint(cell) : cell));
  }
}

export const textFormat: Format<TextFile> = {
  open: openTextFile,
  read: (input, block, context) => new TextReader(input, block, context),
  values: (file, block, context) => new TextReader(shapeInput(file), block, context).values(),
};
