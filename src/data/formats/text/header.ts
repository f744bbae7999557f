// Finds a text file's header, and the line on which its table starts.
import { mostCommon } from "../../../base/arrays.js";
import { endsLine, isMissing, parseNumber } from "../../../native/scan/cells.js";
import { type SplitRow, splitRow } from "../../../native/scan/formats/split-row.js";
import { foldName } from "../../column-names.js";
import { type Dialect, HIVE_DELIMITER, syntaxOf } from "./dialect/dialect.js";

const QUOTE = 0x22;
const ROWS_TRIED = 48;
export const MAX_COLUMNS = 10_000;

export interface HeadRow extends SplitRow {
  start: number;
}

export interface TextTable {
  dialect: Dialect;
  /** Titles and comments above the table. */
  above: HeadRow[];
  header?: HeadRow;
  rows: HeadRow[];
  /** Where the line of the first row starts, or blank lines before it. */
  bodyStart: number;
  width: number;
  /** Whether each row starts with a name for which the header has no cell, as R's write.table leaves them. */
  hasRowNames?: boolean;
}

/** The first rows that hold anything. */
export function splitRows(text: Buffer, from: number, dialect: Dialect, maxRows = ROWS_TRIED): HeadRow[] {
  const syntax = syntaxOf(dialect);
  const rows: HeadRow[] = [];
  for (let start = from; start < text.length && rows.length < maxRows; start++) {
    if (endsLine(text[start])) continue;
    const row = splitRow(text, start, syntax, MAX_COLUMNS + 1);
    if (row.fault || row.cells.some(Boolean)) rows.push({ ...row, start });
    start = row.end;
  }
  return rows;
}

const filled = (row: HeadRow): number => row.cells.filter(Boolean).length;
const isNumber = (cell: string): boolean => !isMissing(cell) && parseNumber(cell.replace(",", "."), ".") !== undefined;

function looksLikeHeader({ cells }: HeadRow): boolean {
  return !cells.some(isNumber) && cells.filter(isMissing).length <= Math.max(1, cells.length / 2);
}

/** Rows and header may each end in delimiters that the other lacks. */
function widthUnder(header: HeadRow, rows: HeadRow[]): number {
  const usual = mostCommon(rows.map((row) => row.cells.length)) ?? header.cells.length;
  const shorter = Math.min(usual, header.cells.length);
  const padded = usual > shorter ? rows : [header];
  return padded.every((row) => !row.cells.slice(shorter).some(Boolean)) ? usual : header.cells.length;
}

/** A few ragged rows could look the same, so they count only under a header that is quoted as R quotes it. */
function hasRowNames(header: HeadRow, rows: HeadRow[], isHeaderQuoted: boolean): boolean {
  const named = rows.filter(({ cells }) => cells.length === header.cells.length + 1);
  return (
    named.length >= Math.max(isHeaderQuoted ? 1 : 3, 0.9 * rows.length) &&
    named.some(({ cells }) => cells.at(-1) !== "") &&
    new Set(named.map(({ cells }) => cells[0])).size === named.length
  );
}

/** Hive writes no header, so a first row of words is one only if numbers stand below it. */
function isHiveRow(first: HeadRow, rows: HeadRow[]): boolean {
  return first.cells.some(isMissing) || !first.cells.some((_, at) => rows.some((row) => isNumber(row.cells[at] ?? "")));
}

/** A title has few cells. A first row of data may be as short, but then it starts with a number. */
function looksLikeTitle(row: HeadRow, width: number): boolean {
  const [first = ""] = row.cells;
  if (width === 1 || isNumber(first)) return false;
  return first.startsWith("#") ? row.cells.length !== width : filled(row) <= 1 || filled(row) < width / 2;
}

/** With no header below it, a full-width row is data however sparse, unless it is one phrase. */
function looksLikeData(row: HeadRow, width: number): boolean {
  return row.cells.length === width && !(filled(row) === 1 && /\s/.test(row.cells[0]));
}

function countNames({ cells }: HeadRow, expected: Set<string>): number {
  return new Set(cells.map(foldName).filter((cell) => expected.has(cell))).size;
}

/** The row with the most expected names. Without one, the first row below the titles, if it looks like a header. */
function findHeader(rows: HeadRow[], width: number, expected: Set<string>): HeadRow | undefined {
  const top = Math.max(
    0,
    rows.findIndex((row) => !looksLikeTitle(row, width)),
  );
  const isFull = (row: HeadRow): boolean => row.cells.length === width;
  // Among rows of data, a name that we look for is only a value.
  const firstData = rows.findIndex((row, at) => at > top && isFull(row) && row.cells.some(isNumber));
  const [best] = rows
    .slice(0, firstData < 0 ? undefined : firstData)
    .map((row) => ({ row, names: countNames(row, expected) }))
    .filter(
      ({ row, names }, at) => names > 1 || (names === 1 && (at === top || row.cells.filter(isNumber).length <= 1)),
    )
    .sort((a, b) => b.names - a.names || Number(isFull(b.row)) - Number(isFull(a.row)));
  return best?.row ?? (rows[top] && looksLikeHeader(rows[top]) ? rows[top] : undefined);
}

function nextLine(text: Buffer, lineEnd: number): number {
  return Math.min(text.length, lineEnd + (text[lineEnd] === 0x0d && text[lineEnd + 1] === 0x0a ? 2 : 1));
}

export interface HeaderHints {
  /** Names that a header is likely to hold. */
  expected: readonly string[];
  /** Names for a file without a header. With them, a first row of words is data unless it has one of them. */
  columns?: readonly string[];
}

/** The table in the text from `from` on, if it is in this dialect. */
export function tableWith(dialect: Dialect, text: Buffer, from: number, hints: HeaderHints): TextTable {
  const expected = new Set([...hints.expected, ...(hints.columns ?? [])].map(foldName));
  const all = splitRows(text, from, dialect);
  const width = mostCommon(all.map((row) => row.cells.length)) ?? 1;
  const header = findHeader(all, width, expected);
  const isData = (row: HeadRow): boolean => {
    if (hints.columns) return countNames(row, new Set(hints.columns.map(foldName))) === 0;
    return dialect.delimiter === HIVE_DELIMITER && countNames(row, expected) === 0 && isHiveRow(row, all);
  };
  if (header && !isData(header)) {
    const at = all.indexOf(header);
    const rows = all.slice(at + 1);
    const table = { dialect, above: all.slice(0, at), header, rows, bodyStart: nextLine(text, header.end) };
    return hasRowNames(header, rows, text[header.start] === QUOTE)
      ? { ...table, width: header.cells.length + 1, hasRowNames: true }
      : { ...table, width: widthUnder(header, rows) };
  }
  const top = Math.max(
    0,
    all.findIndex((row) => !looksLikeTitle(row, width) || looksLikeData(row, width)),
  );
  const bodyStart = top === 0 ? from : all[top].start;
  return { dialect, above: all.slice(0, top), rows: all.slice(top), bodyStart, width };
}
