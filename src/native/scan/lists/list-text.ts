// A list in one cell of text, however the tool that wrote it spells lists. It is the reference of
// native/scan/lists/list_text.h.
import { MAX_LIST, ScanStatus } from "../constants.js";
import { closingQuote, unescaped } from "./quoted.js";

/** What is known of a column's lists before a cell is read. */
export interface ListSpelling {
  /** The characters that may stand between items. The first of them that a cell holds is its separator. */
  separators: string;
  /** Whether the file's lists have no brackets, so that a cell such as `[REC]` is one item. */
  isBare: boolean;
  isWeighted: boolean;
}

export interface ListItem {
  text: string;
  /** Quoted text is a value even if it spells a missing one. */
  isQuoted: boolean;
  weight?: string;
}

/** The functions and classes that Python, NumPy, PyTorch, R and Scala print around a list. */
const CALL =
  /^(?:c|list|set|frozenset|array|np\.array|tensor|List|Seq|Set|Map|Array|Vector|DenseVector|WrappedArray|ArraySeq|ArrayBuffer)\(/;
const EMPTY_IN_R = /^(character|integer|numeric|logical)\(0\)$/;
const CLOSERS: Record<string, string> = { "[": "]", "{": "}", "(": ")" };
const NUMPY_SCALAR = /^np\.\w+\(/;
const ONLY_NUMBERS = /^[-+.\deEnaif \t\n\r]*$/;
const WORD_CHARACTER = /[\w\\\x80-\uffff]/;

const isBlank = (character: string): boolean =>
  character === " " || character === "\n" || character === "\t" || character === "\r";

export function trimBlanks(text: string): string {
  let [start, end] = [0, text.length];
  while (start < end && isBlank(text[start])) start++;
  while (end > start && isBlank(text[end - 1])) end--;
  return text.slice(start, end);
}

/** A space stands for any white space, since NumPy wraps long lists over several lines. */
const matches = (character: string, mark: string): boolean => (mark === " " ? isBlank(character) : character === mark);

export const holdsMark = (text: string, mark: string): boolean =>
  mark === " " ? /[ \t\n\r]/.test(text) : text.includes(mark);

/** An apostrophe inside a word opens nothing, but Python puts `b` or `u` before some strings. */
function opensQuote(text: string, at: number): boolean {
  if (text[at] !== '"' && text[at] !== "'") return false;
  const start = text[at - 1] === "b" || text[at - 1] === "u" ? at - 1 : at;
  return start === 0 || !WORD_CHARACTER.test(text[start - 1]);
}

/** The place of the opening quote, or -1 unless the text starts with a string. */
const quoteAtStart = (text: string): number => (/^[bu]?["']/.exec(text)?.[0].length ?? 0) - 1;

/** The next `mark` that is outside quotes and inner brackets, or else the text's length. */
export function findOutside(text: string, from: number, mark: string): number {
  for (let at = from, depth = 0; at < text.length; at++) {
    const character = text[at];
    if (depth === 0 && matches(character, mark)) return at;
    if (opensQuote(text, at)) at = closingQuote(text, at) ?? at;
    else if ("[{(".includes(character)) depth++;
    else if (depth > 0 && "]})".includes(character)) depth--;
  }
  return text.length;
}

const hasOutside = (text: string, mark: string): boolean => findOutside(text, 0, mark) < text.length;

export interface Bracketed {
  opener: string;
  inside: string;
}

/** Undefined unless the bracket at the text's start is closed by its last character, as that of `[a]|[b]` is not. */
function bracketed(text: string): Bracketed | undefined {
  const closer = CLOSERS[text[0]];
  if (closer === undefined || text.length < 2 || text.at(-1) !== closer) return undefined;
  const inside = trimBlanks(text.slice(1, -1));
  return hasOutside(inside, closer) ? undefined : { opener: text[0], inside };
}

/** What stands between a list's brackets. Undefined for a cell without them. */
export function unwrapList(cell: string): Bracketed | undefined {
  if (EMPTY_IN_R.test(cell)) return { opener: "(", inside: "" };
  const call = CALL.exec(cell)?.[0];
  if (call !== undefined) {
    const list = bracketed(cell.slice(call.length - 1));
    // In array([1, 2], dtype=int32), the list is the first argument.
    const argument = list && (list.inside[0] === "[" || list.inside[0] === "{");
    return argument ? bracketed(list.inside.slice(0, findOutside(list.inside, 0, ","))) : list;
  }
  const list = bracketed(cell.startsWith("ARRAY[") ? cell.slice("ARRAY".length) : cell);
  // A tuple always has a comma, and (no genres listed) has none.
  return list?.opener === "(" && list.inside !== "" && !hasOutside(list.inside, ",") ? undefined : list;
}

/** Commas, except in NumPy's `[1 2]` and in `[a|b]`. */
function separatorInside({ opener, inside }: Bracketed, separators: string): string {
  if (opener !== "[" || hasOutside(inside, ",") || inside.includes("->")) return ",";
  const found = [...separators].find((mark) => hasOutside(inside, mark));
  const isNumpy = quoteAtStart(inside) >= 0 || ONLY_NUMBERS.test(inside);
  return found ?? (isNumpy ? " " : ",");
}

export function itemOf(piece: string): ListItem {
  const call = NUMPY_SCALAR.exec(piece)?.[0];
  const text = call && piece.endsWith(")") ? piece.slice(call.length, -1) : piece;
  const start = quoteAtStart(text);
  if (start >= 0 && closingQuote(text, start) === text.length - 1)
    return { text: trimBlanks(unescaped(text.slice(start + 1, -1))), isQuoted: true };
  // R marks its integers, as in 12L.
  return { text: /^-?\d+L$/.test(text) ? text.slice(0, -1) : text, isQuoted: false };
}

/** `a:0.5`, `a=0.5`, Spark's `a -> 0.5`, Postgres's `a=>0.5`, or Hive's pair with the code 3 between. */
export function splitWeight(text: string): { key: string; weight?: string } {
  for (let at = text.length - 1; at >= 0; at--) {
    const isArrow = text[at] === ">" && (text[at - 1] === "-" || text[at - 1] === "=");
    if (isArrow || text[at] === ":" || text[at] === "=" || text[at] === "\x03")
      return { key: trimBlanks(text.slice(0, isArrow ? at - 1 : at)), weight: trimBlanks(text.slice(at + 1)) };
  }
  return { key: text };
}

function withWeight(text: string, isQuoted: boolean): ListItem {
  const { key, weight } = splitWeight(text);
  return { text: key, isQuoted, weight };
}

/** One item between brackets. Undefined if it is itself a list, or a pair where no weights are expected. */
function innerItem(piece: string, opener: string, isWeighted: boolean): ListItem | undefined {
  const inner = bracketed(piece);
  const comma = inner ? findOutside(inner.inside, 0, ",") : 0;
  if (inner && (inner.opener !== "(" || comma < inner.inside.length)) {
    if (!isWeighted || inner.opener === "{" || comma === inner.inside.length) return undefined;
    const [key, weight] = [inner.inside.slice(0, comma), inner.inside.slice(comma + 1)].map(trimBlanks);
    return { ...itemOf(key), weight: itemOf(weight).text };
  }
  const item = itemOf(piece);
  const isEntry = opener === "{" && !item.isQuoted && quoteAtStart(piece) >= 0;
  if (!isWeighted) return isEntry ? undefined : item;
  if (item.isQuoted) return withWeight(item.text, true);
  const { key, weight } = splitWeight(piece);
  return { ...itemOf(key), weight: weight === undefined ? undefined : itemOf(weight).text };
}

/** The text of each item, up to one more than a list may have. */
export function piecesOf(list: Bracketed, separators: string): string[] {
  const { inside } = list;
  const separator = separatorInside(list, separators);
  const pieces: string[] = [];
  // A separator at the end adds no item, as in Python's (1,).
  for (let from = 0; from < inside.length && pieces.length <= MAX_LIST; ) {
    const end = findOutside(inside, from, separator);
    const piece = trimBlanks(inside.slice(from, end));
    if (piece !== "" || separator !== " ") pieces.push(piece);
    from = end + 1;
  }
  return pieces;
}

function splitBracketed(list: Bracketed, { separators, isWeighted }: ListSpelling): ListItem[] | number {
  const items: ListItem[] = [];
  for (const piece of piecesOf(list, separators)) {
    if (piece === "...") return ScanStatus.truncatedList;
    const item = innerItem(piece, list.opener, isWeighted);
    if (item === undefined) return ScanStatus.badList;
    items.push(item);
  }
  return items.length > MAX_LIST ? ScanStatus.longList : items;
}

function splitBare(cell: string, { separators, isWeighted }: ListSpelling): ListItem[] | number {
  const separator = [...separators].find((mark) => holdsMark(cell, mark));
  const pieces =
    separator === undefined ? [cell] : cell.split(separator === " " ? /[ \t\n\r]+/ : separator, MAX_LIST + 2);
  // The last piece may be empty.
  if (pieces.length > MAX_LIST + 1) return ScanStatus.longList;
  return pieces.map(trimBlanks).map((text) => (isWeighted ? withWeight(text, false) : { text, isQuoted: false }));
}

/** The items of a cell that has no white space around it, or the `ScanStatus` that refuses it. */
export function splitList(cell: string, spelling: ListSpelling): ListItem[] | number {
  if (cell === "") return [];
  const list = unwrapList(cell);
  if (list && (!spelling.isBare || /^(["'\d]|$)/.test(list.inside))) return splitBracketed(list, spelling);
  const isCutOff = !spelling.isBare && (cell[0] === "[" || cell[0] === "{") && !/[\]})]/.test(cell);
  return isCutOff ? ScanStatus.badList : splitBare(cell, spelling);
}
