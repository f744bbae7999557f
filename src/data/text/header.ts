// Finds a text file's delimiter, and the line on which its table starts.
import { mostCommon } from "../../base/arrays.js";
import { isMissing, parseNumber } from "../../kernels/cells.js";
import { endsLine, splitRow } from "../../kernels/split-row.js";
import { foldName } from "../schema.js";

/** In order of preference: the later ones are more often a part of values. */
const DELIMITERS = ["\t", ";", ",", "|"];
const ROWS_TRIED = 48;

export interface HeadRow {
  cells: string[];
  start: number;
  end: number;
}

export interface Table {
  delimiter: string;
  /** Titles and comments above the table. */
  above: HeadRow[];
  header?: HeadRow;
  rows: HeadRow[];
  width: number;
}

function splitRows(text: Buffer, from: number, delimiter: string): HeadRow[] {
  const rows: HeadRow[] = [];
  for (let start = from; start < text.length && rows.length < ROWS_TRIED; start++) {
    if (endsLine(text[start])) continue;
    const { cells, end, fault } = splitRow(text, start, delimiter.charCodeAt(0));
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

function candidate(
  text: Buffer,
  from: number,
  delimiter: string,
  expected: Set<string>,
): { table: Table; score: number[] } {
  const rows = splitRows(text, from, delimiter);
  const usual = mostCommon(rows.map((row) => row.cells.length)) ?? 1;
  const regular = usual > 1 ? rows.filter((row) => row.cells.length === usual).length : 0;
  const named = rows.map((row) => new Set(row.cells.map(foldName).filter((cell) => expected.has(cell))).size);
  // A title has few cells. A first row of data may be as short, but then it starts with a number.
  const isTitle = (row: HeadRow): boolean =>
    usual > 1 &&
    !isNumber(row.cells[0] ?? "") &&
    (row.cells[0]?.startsWith("#") ? row.cells.length !== usual : filled(row) <= 1 || filled(row) < usual / 2);
  const first = Math.max(
    0,
    rows.findIndex((row) => !isTitle(row)),
  );
  // Among rows of data, a name that we look for is only a value.
  const firstData = rows.findIndex((row, at) => at > first && row.cells.length === usual && row.cells.some(isNumber));
  const [best] = [...named.keys()]
    .filter(
      (at) =>
        named[at] > 0 &&
        (firstData < 0 || at < firstData) &&
        (named[at] > 1 || rows[at].cells.filter(isNumber).length <= 1 || at === first),
    )
    .sort(
      (a, b) => named[b] - named[a] || Number(rows[b].cells.length === usual) - Number(rows[a].cells.length === usual),
    );
  const start = best ?? first;
  const header = best !== undefined || (rows[start] && looksLikeHeader(rows[start])) ? rows[start] : undefined;
  const data = rows.slice(header ? start + 1 : start);
  const table = {
    delimiter,
    above: rows.slice(0, start),
    header,
    rows: data,
    width: header ? widthUnder(header, data) : usual,
  };
  return { table, score: [named[best] ?? 0, regular] };
}

/** `expected` are names that the header is likely to hold. */
export function findTable(
  text: Buffer,
  from: number,
  delimiter: string | undefined,
  expected: readonly string[],
): Table {
  const names = new Set(expected.map(foldName));
  // Excel's way to state the delimiter.
  const [hint, hinted] = /^"?sep=([\t;,|])"?(?=[\r\n])/i.exec(text.toString("latin1", from, from + 9)) ?? [""];
  const chosen = delimiter ?? hinted;
  const candidates = (chosen ? [chosen] : DELIMITERS).map((one) => candidate(text, from + hint.length, one, names));
  return candidates.sort((a, b) => b.score[0] - a.score[0] || b.score[1] - a.score[1])[0].table;
}
