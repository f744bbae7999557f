// A text input with its dialect. The dialect is found for each file, and never inherited from training.
import { mostCommon } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { count, type Log, quote } from "../../base/words.js";
import type { DataConfig } from "../../config/schema.js";
import { byteOrderMarkLength, repairUtf8 } from "../../formats/text-encoding.js";
import { type Decimal, parseHex, parseNumber } from "../../kernels/cells.js";
import { CRITEO_COLUMNS, CRITEO_IDS } from "../criteo.js";
import { detectDecimal } from "./decimal.js";
import { countLines, readHead, type Source } from "./head.js";
import { findTable, type Table } from "./header.js";

const MOST_COLUMNS = 10_000;

export interface TextFile extends Source {
  delimiter: string;
  decimal: Decimal;
  /** The byte that lines are counted by. */
  newline: number;
  columns: string[];
  format: "criteo" | "csv";
  hasHeader: boolean;
  /** The lines above the first row, and their bytes once decompressed and transcoded from UTF-16. */
  headLines: number;
  headBytes: number;
  /** For each column, whether its first rows have more zeros (1) or more minus ones (-1), or neither (0). */
  lowValues: number[];
  /** An estimate, 0 if the file has no rows. On a stream it counts only the first. */
  rows: number;
}

export interface TextHints extends Pick<DataConfig, "format" | "columns" | "delimiter" | "decimal"> {
  /** Names that a header is likely to hold. */
  expected: string[];
  /** Ways to name the columns if there is no header, tried in turn. */
  headerless?: string[][];
}

function looksLikeCriteo({ rows, width }: Table): boolean {
  const ids = rows.flatMap((row) => row.cells.slice(-CRITEO_IDS.length)).filter(Boolean);
  const hex = ids.filter((cell) => cell.length === 8 && parseHex(cell) !== undefined);
  return (width === CRITEO_COLUMNS.length || width === CRITEO_COLUMNS.length - 1) && hex.length > ids.length / 2;
}

function nameColumns(table: Table, hints: TextHints): Pick<TextFile, "columns" | "format"> {
  const { header, width } = table;
  const named = (name: (column: number) => string): string[] =>
    Array.from({ length: width }, (_, column) => name(column));
  if (header) return { columns: named((column) => header.cells[column] ?? ""), format: hints.format ?? "csv" };
  if (hints.columns) return { columns: hints.columns, format: hints.format ?? "csv" };
  if (hints.format === "criteo" || (hints.format === undefined && looksLikeCriteo(table))) {
    const trailing = table.rows.every((row) => !row.cells.slice(CRITEO_COLUMNS.length).some(Boolean));
    const padded =
      trailing && width > CRITEO_COLUMNS.length ? named((column) => CRITEO_COLUMNS[column] ?? "") : CRITEO_COLUMNS;
    return { columns: width === CRITEO_COLUMNS.length - 1 ? CRITEO_COLUMNS.slice(1) : padded, format: "criteo" };
  }
  const known = hints.headerless?.find((columns) => columns.length === width);
  return { columns: known ?? named((column) => `column_${column + 1}`), format: "csv" };
}

function lowValue({ rows }: Table, column: number): number {
  const values = rows.map((row) => parseNumber((row.cells[column] ?? "").replace(",", "."), "."));
  const low = mostCommon(values.filter((value) => value === 0 || value === -1));
  return low === undefined ? 0 : low === 0 ? 1 : -1;
}

export async function openTextFile(path: string, hints: TextHints, log: Log): Promise<TextFile> {
  const { source, text: raw, share } = await readHead(path);
  const mark = byteOrderMarkLength(raw);
  const text = repairUtf8(raw.subarray(mark));
  const newline = /^[^\r\n]*\r+[^\r\n]/.test(text.toString("latin1")) ? 0x0d : 0x0a;
  const table = findTable(text, 0, hints.delimiter, [...hints.expected, ...(hints.columns ?? [])]);
  // With names given, a first row of words is data unless it has one of them.
  if (hints.columns && table.header && !table.header.cells.some((cell) => hints.columns?.includes(cell))) {
    table.rows.unshift(table.header);
    table.header = undefined;
  }
  if (table.width > MOST_COLUMNS) {
    throw new InputError(
      `${source.name} has ${count(table.width, "column")}, over the limit of 10,000; join ids into list columns`,
    );
  }
  if (table.above.length > 0) {
    const title = quote(text.toString("utf8", table.above[0].start, table.above[0].end));
    log(`${source.name}: passing over ${count(table.above.length, "line")} above the table, from ${title}.`);
  }

  const firstRow = table.header
    ? text.indexOf(newline, table.header.end) + 1 || text.length
    : (table.rows[0]?.start ?? text.length);
  const headLines = countLines(text.subarray(0, firstRow), newline);
  let headBytes = mark;
  for (let line = 0; line < headLines; line++) headBytes = raw.indexOf(newline, headBytes) + 1;
  const body = text.subarray(firstRow);
  const where = (line: number): string => `${source.name}, line ${headLines + line + 1}`;
  const { columns, format } = nameColumns(table, hints);
  return {
    ...source,
    delimiter: table.delimiter,
    decimal: hints.decimal ?? detectDecimal(body.toString(), table.delimiter, where),
    newline,
    columns,
    format,
    hasHeader: table.header !== undefined,
    headLines,
    headBytes: firstRow === text.length && share === 1 ? raw.length : headBytes,
    lowValues: columns.map((_, column) => lowValue(table, column)),
    rows:
      table.rows.length === 0 && share === 1
        ? 0
        : Math.round(
            Math.max(1, (body.toString("latin1").match(/[^\r\n]+/g) ?? []).length) / (source.stream ? 1 : share),
          ),
  };
}
