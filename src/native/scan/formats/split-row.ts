// The grammar of one row of delimited text.
import { endsLine, lineEnd, trim } from "../cells.js";

const SPACE = 0x20;
const QUOTE = 0x22;

interface Cell {
  value: string;
  /** Where the delimiter or line end after the cell is. */
  end: number;
}

/** "open": the text ends inside a quote. "stray": a quote that spans lines closes in the middle of a cell. */
type QuoteFault = "open" | "stray";

/** Spaces around a value are dropped. A cell such as `"5" disk` is not quoted, only text with quotes in it. */
function readCell(text: Buffer, from: number, delimiter: number): Cell | QuoteFault {
  const endsCell = (at: number): boolean => at === text.length || text[at] === delimiter || endsLine(text[at]);
  let start = from;
  while (text[start] === SPACE) start++;
  if (text[start] === QUOTE) {
    let close = text.indexOf(QUOTE, start + 1);
    while (close >= 0 && text[close + 1] === QUOTE) close = text.indexOf(QUOTE, close + 2);
    if (close < 0) return "open";
    const inside = text
      .toString("utf8", start + 1, close)
      .replaceAll('""', '"')
      .replace(/\r\n?/g, "\n");
    let end = close + 1;
    while (text[end] === SPACE) end++;
    if (endsCell(end)) return { value: trim(inside), end };
    if (inside.includes("\n")) return "stray";
  }
  let end = start;
  while (!endsCell(end)) end++;
  return { value: trim(text.toString("utf8", start, end)), end };
}

interface SplitRow {
  cells: string[];
  /** Where each cell ends. */
  ends: number[];
  /** Where the row ends. After a fault, that is the end of the faulty cell's first line. */
  end: number;
  fault?: QuoteFault;
}

/** Cells beyond `maxCells` are left unread, up to the end of their line. */
export function splitRow(text: Buffer, from: number, delimiter: number, maxCells = Number.POSITIVE_INFINITY): SplitRow {
  const cells: string[] = [];
  const ends: number[] = [];
  for (let at = from; ; ) {
    const cell = readCell(text, at, delimiter);
    if (typeof cell === "string") return { cells, ends, end: lineEnd(text, at), fault: cell };
    cells.push(cell.value);
    ends.push(cell.end);
    if (text[cell.end] !== delimiter) return { cells, ends, end: cell.end };
    if (cells.length >= maxCells) return { cells, ends, end: lineEnd(text, cell.end) };
    at = cell.end + 1;
  }
}
