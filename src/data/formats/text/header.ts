// Finds a text file's delimiter, and the line on which its table starts.
import { mostCommon } from "../../../base/arrays.js";
import { endsLine, isMissing, parseNumber } from "../../../native/scan/cells.js";
import { splitRow } from "../../../native/scan/formats/split-row.js";
import { foldName } from "../../column-names.js";

/** In order of preference: the later ones are more often a part of values. */
const DELIMITERS = ["\t", ";", ",", "|"];
const ROWS_TRIED = 48;
export const MAX_COLUMNS = 10_000;

export interface HeadRow {
  cells: string[];
  start: number;
  end: number;
}

export interface TextTable {
  delimiter: string;
  /** Titles and comments above the table. */
  above: HeadRow[];
  header?: HeadRow;
  rows: HeadRow[];
  /** Where the line of the first row starts, or blank lines before it. */
  bodyStart: number;
  width: number;
}

/** The first rows that hold anything. */
export function splitRows(text: Buffer, from: number, delimiter: string, maxRows = ROWS_TRIED): HeadRow[] {
  const rows: HeadRow[] = [];
  for (let start = from; start < text.length && rows.length < maxRows; start++) {
    if (endsLine(text[start])) continue;
    const { cells, end, fault } = splitRow(text, start, delimiter.charCodeAt(0), MAX_COLUMNS + 1);
    if (fault || cells.some(Boolean)) rows.push({ cells, start, end });
    start = end;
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

export interface TableHints {
  delimiter?: string;
  /** Names that a header is likely to hold. */
  expected: readonly string[];
  /** Names for a file without a header. With them, a first row of words is data unless it has one of them. */
  columns?: readonly string[];
}

function tableWith(
  delimiter: string,
  text: Buffer,
  from: number,
  expected: Set<string>,
  configured?: Set<string>,
): TextTable {
  const all = splitRows(text, from, delimiter);
  const width = mostCommon(all.map((row) => row.cells.length)) ?? 1;
  const header = findHeader(all, width, expected);
  if (header && (!configured || countNames(header, configured) > 0)) {
    const at = all.indexOf(header);
    const rows = all.slice(at + 1);
    const bodyStart = nextLine(text, header.end);
    return { delimiter, above: all.slice(0, at), header, rows, bodyStart, width: widthUnder(header, rows) };
  }
  const top = Math.max(
    0,
    all.findIndex((row) => !looksLikeTitle(row, width) || looksLikeData(row, width)),
  );
  const bodyStart = top === 0 ? from : all[top].start;
  return { delimiter, above: all.slice(0, top), rows: all.slice(top), bodyStart, width };
}

/** The best delimiter reveals the most expected names, and then gives the most rows of one width. */
export function findTable(text: Buffer, hints: TableHints): TextTable {
  const expected = new Set([...hints.expected, ...(hints.columns ?? [])].map(foldName));
  const configured = hints.columns && new Set(hints.columns.map(foldName));
  // Excel's way to state the delimiter.
  const [hint, hinted] = /^"?sep=([\t;,|])"?(?:\r\n?|\n)/i.exec(text.toString("latin1", 0, 10)) ?? [""];
  const chosen = hints.delimiter ?? hinted;
  const names = ({ header }: TextTable): number => (header ? countNames(header, expected) : 0);
  const regular = ({ header, rows, width }: TextTable): number =>
    width > 1 ? [header, ...rows].filter((row) => row?.cells.length === width).length : 0;
  return (chosen ? [chosen] : DELIMITERS)
    .map((delimiter) => tableWith(delimiter, text, hint.length, expected, configured))
    .sort((a, b) => names(b) - names(a) || regular(b) - regular(a))[0];
}
