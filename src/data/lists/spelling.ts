// Which characters may separate a list's items: in any text that a column is given, and in one file.
import { isMissing } from "../../native/scan/cells.js";
import { holdsMark, type ListSpelling, trimBlanks, unwrapList } from "../../native/scan/lists/list-text.js";

/** These are seldom found inside items. The first is Hive's. */
export const RARE_SEPARATORS = "\x02|^";
/** Where a cell has several, the first wins. */
export const SEPARATORS = `${RARE_SEPARATORS};, `;

export type FileSpelling = Omit<ListSpelling, "isWeighted">;

/**
 * A model remembers which characters its items hold, as "Science Fiction" holds a space, and never splits at those.
 * That is a fact about the values. How the training data happened to spell its lists does not matter here.
 */
export function columnSpelling({
  separator = "|",
  inItems = "",
}: {
  separator?: string;
  inItems?: string;
}): FileSpelling {
  // Whoever sets an unusual separator most likely does so because the items have punctuation and spaces.
  const marks = SEPARATORS.includes(separator) ? SEPARATORS : separator + RARE_SEPARATORS;
  const separators = [...marks].filter((mark) => mark === separator || !inItems.includes(mark));
  return { separators: separators.join(""), isBare: false };
}

/** The separators, other than `separator` itself, that are left inside the items when a cell is split at it. */
function marksInItems(cell: string, separator: string, separators: string): string[] {
  const items = cell.split(separator).map(trimBlanks);
  return [...separators].filter((mark) => mark !== separator && items.some((item) => holdsMark(item, mark)));
}

/** Narrows a column's spelling to what a file's first cells use, so that a rare item with a comma stays whole. */
export function fileSpelling(cells: readonly string[], { separators }: FileSpelling): FileSpelling {
  const cellsBySeparator = new Map([...separators].map((mark) => [mark, [] as string[]]));
  const bracketed: string[] = [];
  for (const cell of cells.map(trimBlanks).filter((cell) => !isMissing(cell))) {
    const list = unwrapList(cell);
    if (list) bracketed.push(list.inside);
    else cellsBySeparator.get([...separators].find((mark) => holdsMark(cell, mark)) ?? "")?.push(cell);
  }
  const withCommas = bracketed.filter((inside) => inside.includes(",")).length;
  // R writes a list of one without its c(), so a space there is inside an item.
  if (withCommas > 0) cellsBySeparator.delete(" ");
  const most = Math.max(0, ...Array.from(cellsBySeparator.values(), ({ length }) => length));
  if (most === 0) return { separators: [...cellsBySeparator.keys()].join(""), isBare: false };
  const common = [...cellsBySeparator].filter(([, { length }]) => 10 * length >= most);
  const inItems = new Set(common.flatMap(([mark, own]) => own.flatMap((cell) => marksInItems(cell, mark, separators))));
  const used = common.map(([mark]) => mark).filter((mark, at) => at === 0 || (mark !== " " && !inItems.has(mark)));
  return { separators: used.join(""), isBare: 10 * bracketed.length < most };
}
