// A text input with its dialect. The dialect is found for each file, and never inherited from training.

import { mostCommon } from "../../../base/arrays.js";
import { InputError } from "../../../base/errors.js";
import { count, type Log, quote } from "../../../base/words.js";
import { type Decimal, endsLine, lineEnd, parseNumber } from "../../../native/scan/cells.js";
import { findColumn } from "../../column-names.js";
import type { DataFile, FileHead, Hints, LineFile } from "../../data-file.js";
import { numberedNames } from "../criteo-columns.js";
import { countByte, STREAM_SAMPLE_ROWS } from "../head.js";
import type { NegativeNumber } from "../layout.js";
import { criteoColumns, describeCriteo } from "./criteo.js";
import { detectDecimal } from "./decimal.js";
import { findTable } from "./dialect/delimiter.js";
import type { Dialect } from "./dialect/dialect.js";
import { readTypedHeader } from "./dialect/typed-header.js";
import { MAX_COLUMNS, splitRows, type TextTable } from "./header.js";
import { findObjectCells, type ObjectCells } from "./object-cells.js";
import { blockCount } from "./ranges.js";
import { byteOrderMarkLength, repairUtf8 } from "./text-encoding.js";

export interface TextFile extends LineFile {
  format: "criteo" | "csv";
  dialect: Dialect;
  decimal: Decimal;
  hasHeader: boolean;
  /** The header's cells as they are written. A later line that repeats them is no row. */
  headerCells?: string[];
  objectCells?: ObjectCells;
  /** For each column, whether its first rows have more zeros or more minus ones. */
  negatives: NegativeNumber[];
}

export function isDelimited(file: DataFile): file is TextFile {
  return file.format === "csv" || file.format === "criteo";
}

function nameColumns(
  table: TextTable,
  hints: Hints,
): Pick<TextFile, "columns" | "format" | "headerCells" | "defaults"> {
  const { header, width, hasRowNames } = table;
  const format = hints.format === "criteo" ? "criteo" : "csv";
  if (header) {
    const headerCells = hasRowNames ? header.cells : Array.from({ length: width }, (_, at) => header.cells[at] ?? "");
    const columns = hasRowNames ? ["", ...headerCells] : headerCells;
    return { format, columns, headerCells, ...readTypedHeader(columns) };
  }
  if (hints.columns) return { format, columns: hints.columns };
  const known = hints.headerless?.find((columns) => columns.length === width);
  const criteo = criteoColumns(table, hints, known);
  return criteo ? { format: "criteo", columns: criteo } : { format, columns: known ?? numberedNames("column_", width) };
}

function negativeNumber({ rows }: TextTable, column: number): NegativeNumber {
  const values = rows.map((row) => parseNumber((row.cells[column] ?? "").replace(",", "."), "."));
  return mostCommon(values.filter((value) => value === 0 || value === -1));
}

/** A carriage return, if one alone ends the first line. */
export function lineCountingByte(text: Buffer): number {
  let at = lineEnd(text, 0);
  while (text[at] === 0x0d) at++;
  return at === text.length || text[at] === 0x0a ? 0x0a : 0x0d;
}

/** Where the line after `above` starts in the raw bytes: repairing text changes its length, but not its line ends. */
function rawLength(above: Buffer, raw: Buffer): number {
  let at = 0;
  for (const byte of above) if (endsLine(byte)) at = lineEnd(raw, at) + 1;
  return above.length === 0 || endsLine(above[above.length - 1]) ? at : raw.length;
}

/** `share` is the part of the input that `body` stands for. */
function estimateRows(table: TextTable, body: Buffer, share: number, isStream: boolean): number {
  if (table.rows.length === 0 && share === 1) return 0;
  const lines = body.toString("latin1").match(/[^\r\n]+/g)?.length ?? 1;
  return Math.round(lines / (isStream ? 1 : share));
}

export async function openTextFile(head: FileHead, hints: Hints, log: Log): Promise<TextFile> {
  const { source, text: raw, share } = head;
  const mark = byteOrderMarkLength(raw);
  const text = repairUtf8(raw.subarray(mark));
  // A released model has learned its ids as standard quotes give them, backslashes and all.
  const table = findTable(text, hints, hints.valueEncoding === 1);
  const [above, body] = [text.subarray(0, table.bodyStart), text.subarray(table.bodyStart)];
  const newline = lineCountingByte(text);
  const headLines = countByte(above, newline);
  if (table.width > MAX_COLUMNS) {
    throw new InputError(
      `${source.name}, line ${Math.max(1, headLines)}: there are more than the limit of ${count(MAX_COLUMNS, "column")}; join ids into list columns`,
    );
  }
  if (table.above.length > 0) {
    const title = quote(text.toString("utf8", table.above[0].start, table.above[0].end));
    log(`${source.name}: passing over ${count(table.above.length, "line")} above the table, from ${title}.`);
  }
  if (table.hasRowNames)
    log(`${source.name}: the rows have one field more than the header, so the first is taken for a row name, as in R.`);
  const named = nameColumns(table, hints);
  const { columns, format } = named;
  const where = (offset: number, column: number): string =>
    `${source.name}, line ${countByte(text.subarray(0, offset), newline) + 1}, column ${column + 1}`;
  const headBytes = mark + rawLength(above, raw.subarray(mark));
  return {
    ...source,
    ...named,
    ...(format === "criteo" && describeCriteo(source.name, columns, table.header !== undefined)),
    ...(table.header &&
      body.includes("{") &&
      findObjectCells(columns, splitRows(text, table.bodyStart, table.dialect, STREAM_SAMPLE_ROWS), hints)),
    dialect: table.dialect,
    decimal:
      hints.decimal ??
      detectDecimal(text, table, hints.textColumns?.map((name) => findColumn(columns, name)) ?? [], where),
    newline,
    hasHeader: table.header !== undefined,
    headLines,
    headBytes,
    blocks: blockCount(source, headBytes),
    negatives: columns.map((_, column) => negativeNumber(table, column)),
    rows: estimateRows(table, body, share, source.stream !== undefined),
  };
}
