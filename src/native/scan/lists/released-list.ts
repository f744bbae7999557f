// Lists in text, for a model whose values have the first encoding. Its ids came from splitting at one separator,
// with any other brackets left in the items, so a cell that could have been trained on must still be split that way.
import { trim } from "../cells.js";
import { type ListItem, type ListSpelling, splitList, unwrapList } from "./list-text.js";

function unwrap(cell: string, open: string, close: string): string {
  return cell.length >= 2 && cell.startsWith(open) && cell.endsWith(close) ? cell.slice(1, -1) : cell;
}

/** Only in square brackets are the quotes around items dropped. */
function splitAt(cell: string, separator: string): ListItem[] {
  const inside = unwrap(cell, "[", "]");
  return inside
    .split(separator)
    .map(trim)
    .map((item) => ({ text: inside === cell ? item : unwrap(unwrap(item, '"', '"'), "'", "'"), isQuoted: false }));
}

/** Whether a cell without the model's separator is surely a list in another spelling, and not one item. */
function isSurelyList(cell: string, items: readonly ListItem[], separator: string): boolean {
  const areWhole = items.every(({ text }) => /^(0|[1-9]\d*)$/.test(text));
  // A model that split {1,2} at the comma knows {1} as it stands.
  if (items.length < 2) return areWhole && separator !== ",";
  return areWhole || unwrapList(cell) !== undefined || ["\x02", "|", "^"].some((mark) => cell.includes(mark));
}

export function splitReleasedList(cell: string, separator: string, spelling: ListSpelling): ListItem[] {
  const items = cell.includes(separator) ? undefined : splitList(cell, spelling);
  return Array.isArray(items) && isSurelyList(cell, items, separator) ? items : splitAt(cell, separator);
}
