// The grammar of one row of delimited text.
import { endsLine, lineEnd, trim } from "../cells.js";

const [TAB, SPACE, QUOTE, BACKSLASH] = [0x09, 0x20, 0x22, 0x5c];
const ESCAPED: Record<string, string> = { n: "\n", r: "\r", t: "\t", N: "\\N" };

export interface RowSyntax {
  /** UTF-8. If it is empty, any run of spaces and tabs parts two cells. */
  delimiter: Uint8Array;
  /** Whether a cell may stand in quotes. Hive's text has none. */
  quotes: boolean;
  /** Whether a backslash escapes the next character: with `quotes` only inside them, as Spark writes, else anywhere. */
  escapes: boolean;
  /** Without `escapes`: whether `\"` inside quotes is a "stray" fault, so that the caller can decide what it means. */
  stopsAtEscape: boolean;
}

interface Cell {
  value: string;
  /** Where the delimiter or line end after the cell is. */
  end: number;
  isLoose?: boolean;
}

/** "open": the text ends inside a quote or an escape. "stray": a quote that spans lines closes in the middle of a cell. */
type QuoteFault = "open" | "stray";

const isBlank = (byte: number): boolean => byte === SPACE || byte === TAB;

/** The bytes of the delimiter that starts here, or 0. */
function delimiterLength(text: Buffer, at: number, { delimiter }: RowSyntax): number {
  let length = 0;
  if (delimiter.length === 0) {
    while (isBlank(text[at + length])) length++;
    return length;
  }
  while (length < delimiter.length && text[at + length] === delimiter[length]) length++;
  return length === delimiter.length ? length : 0;
}

function endsCell(text: Buffer, at: number, syntax: RowSyntax): boolean {
  return at === text.length || endsLine(text[at]) || delimiterLength(text, at, syntax) > 0;
}

function plainEnd(text: Buffer, start: number, syntax: RowSyntax): number {
  const first = syntax.delimiter[0] ?? SPACE;
  for (let at = start; at < text.length; at++) {
    if ((text[at] <= SPACE || text[at] === first) && endsCell(text, at, syntax)) return at;
  }
  return text.length;
}

function afterSpaces(text: Buffer, from: number, syntax: RowSyntax): number {
  let at = from;
  while (text[at] === SPACE && delimiterLength(text, at, syntax) === 0) at++;
  return at;
}

function closingQuote(text: Buffer, inside: number, { escapes, stopsAtEscape }: RowSyntax): number | QuoteFault {
  for (let at = inside; at < text.length; at++) {
    if (escapes && text[at] === BACKSLASH && (text[at + 1] === QUOTE || text[at + 1] === BACKSLASH)) at++;
    else if (text[at] !== QUOTE) continue;
    else if (stopsAtEscape && text[at - 1] === BACKSLASH) return "stray";
    else if (text[at + 1] === QUOTE) at++;
    else return at;
  }
  return "open";
}

function readEscapedCell(text: Buffer, start: number, syntax: RowSyntax): Cell | QuoteFault {
  let end = start;
  while (!endsCell(text, end, syntax)) {
    if (text[end++] !== BACKSLASH || end === text.length) continue;
    if (endsLine(text[end++]) && end === text.length) return "open";
  }
  const value = text.toString("utf8", start, end).replace(/\\(.)/gs, (_, next: string) => ESCAPED[next] ?? next);
  return { value: trim(value), end };
}

/** Spaces around a value are dropped. A cell such as `"5" disk` is loose: not quoted, only text with quotes in it. */
function readCell(text: Buffer, from: number, syntax: RowSyntax): Cell | QuoteFault {
  const start = afterSpaces(text, from, syntax);
  if (syntax.escapes && !syntax.quotes) return readEscapedCell(text, start, syntax);
  const opensQuote = syntax.quotes && text[start] === QUOTE;
  if (opensQuote) {
    const close = closingQuote(text, start + 1, syntax);
    if (typeof close === "string") return close;
    const inside = text
      .toString("utf8", start + 1, close)
      .replace(syntax.escapes ? /""|\\["\\]/g : /""/g, (pair) => pair[1])
      .replace(/\r\n?/g, "\n");
    const end = afterSpaces(text, close + 1, syntax);
    if (endsCell(text, end, syntax)) return { value: trim(inside), end };
    if (inside.includes("\n")) return "stray";
  }
  const end = plainEnd(text, start, syntax);
  return { value: trim(text.toString("utf8", start, end)), end, isLoose: opensQuote };
}

export interface SplitRow {
  cells: string[];
  /** Where the row ends. After a fault, that is the end of the faulty cell's first line. */
  end: number;
  fault?: QuoteFault;
  /** Whether a cell starts with a quote that closes before the cell's end. */
  isLoose: boolean;
}

/** Cells beyond `maxCells` are left unread, up to the end of their line. */
export function splitRow(text: Buffer, from: number, syntax: RowSyntax, maxCells = Number.POSITIVE_INFINITY): SplitRow {
  const cells: string[] = [];
  // Blanks at either end of a line part no cells.
  const isByBlanks = syntax.delimiter.length === 0;
  let isLoose = false;
  for (let at = isByBlanks ? from + delimiterLength(text, from, syntax) : from; ; ) {
    const cell = readCell(text, at, syntax);
    if (typeof cell === "string") return { cells, end: lineEnd(text, at), fault: cell, isLoose };
    cells.push(cell.value);
    isLoose ||= cell.isLoose === true;
    at = cell.end + delimiterLength(text, cell.end, syntax);
    if (at === cell.end || (isByBlanks && endsCell(text, at, syntax))) return { cells, end: at, isLoose };
    if (cells.length >= maxCells) return { cells, end: lineEnd(text, at), isLoose };
  }
}
