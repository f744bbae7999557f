// Whether a column's sampled cells are lists, weighted lists, vectors or free text, and what their items are like.
import { sum } from "../../base/arrays.js";
import { isMissing, parseNumber } from "../../native/scan/cells.js";
import { ScanStatus } from "../../native/scan/constants.js";
import {
  holdsMark,
  type ListItem,
  splitList,
  splitWeight,
  trimBlanks,
  unwrapList,
} from "../../native/scan/lists/list-text.js";
import { characterTable, wordsOf } from "../../native/scan/lists/words.js";
import { RARE_SEPARATORS, SEPARATORS } from "../lists/spelling.js";

export type ListChoice = { type: "ids" | "vector" | "text" } | { type: "ignore"; reason: string };

/** Long cells say what they are in fewer rows. */
const MAX_CHARACTERS = 2 ** 20;
/** Lists of fractions with no more distinct values than this, such as ratings, are lists of ids. */
const FEW_VALUES = 100;
const HALF_OPEN_RANGE = /^\[[^,]*,[^,\]]*\)$|^\([^,]*,[^,)]*\]$/;
const GROUPED_DIGITS = /^\D*[1-9]\d{0,2}([, ]\d{3})+([.,]\d+)?\D*$/;
/** Among this many groups of thousands, one would start with a zero. */
const MANY_GROUPS = 40;
const STARTS_WITH_DATE = /^\d+[-/.]\d+[-/.]\d+/;
const UNSPACED_SCRIPT = /[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]/;

const share = <T>(all: readonly T[], test: (one: T) => boolean): number => all.filter(test).length / all.length;
const isNumber = (text: string): boolean => !isMissing(text) && parseNumber(text, ".") !== undefined;
const isFraction = (text: string): boolean => isNumber(text) && !Number.isInteger(Number(text));

function presentCells(cells: readonly string[]): string[] {
  const present = cells.map(trimBlanks).filter((cell) => !isMissing(cell));
  const step = Math.ceil(sum(present.map(({ length }) => length)) / MAX_CHARACTERS);
  return step > 1 ? present.filter((_, at) => at % step === 0) : present;
}

/** The cells that can be read as lists. Reading them later names the others. */
function listsOf(present: readonly string[], separators: string, isWeighted = false): ListItem[][] {
  return present.map((cell) => splitList(cell, { separators, isBare: false, isWeighted })).filter(Array.isArray);
}

const lengthCount = (lists: readonly unknown[][]): number => new Set(lists.map(({ length }) => length)).size;

/** "Action, Comedy" is a list and "Doe, John" is not: lists vary in length, and their items are short and recur. */
function areListsOfWords(present: readonly string[]): boolean {
  const lists = present.map((cell) => cell.split(/[,;] /));
  const items = lists.flat();
  const areShort = share(items, (item) => item.split(" ").length <= 3) > 0.9;
  return lengthCount(lists) >= 3 && areShort && new Set(items).size < items.length / 4;
}

/** Such as N92 N93 N98. A fixed pair of codes may be one value, as a postcode is. */
function areSpacedCodes(present: readonly string[]): boolean {
  const lists = present.filter((cell) => !STARTS_WITH_DATE.test(cell)).map((cell) => cell.split(/\s+/));
  const codes = lists.filter((items) => items.length > 1 && items.every((item) => /\d/.test(item)));
  const areNumbers = codes.every((items) => items.every((item) => /^\d+$|^-?\d*\.\d+(e-?\d+)?$|^-?\d+\.?$/.test(item)));
  if (codes.length < 0.1 * present.length) return false;
  return areNumbers || codes.some(({ length }) => length > 2) || areWeighted(present, " ");
}

/** 1,234,056 is an amount, but 119,129,126 is a list where all groups have three digits and none starts with a zero. */
function areAmounts(bare: readonly string[], mark: string): boolean {
  const marked = bare.filter((cell) => cell.includes(mark));
  if (!marked.every((cell) => GROUPED_DIGITS.test(cell))) return false;
  const groups = marked.flatMap((cell) => cell.split(mark));
  return groups.length - marked.length < MANY_GROUPS || !groups.every((group) => /^[1-9]\d\d$/.test(group));
}

/** The separator that enough cells without brackets have, in the way that lists do. Bars and carets are rare elsewhere. */
function commonSeparator(bare: readonly string[]): string | undefined {
  const has = (pattern: RegExp, least: number): boolean => share(bare, (cell) => pattern.test(cell)) >= least;
  const rare = [...RARE_SEPARATORS].find((mark) => share(bare, (cell) => cell.includes(mark)) >= 0.01);
  if (rare) return rare;
  if (has(/^[^\s;]+;\S+$|^[^\s;]*\d[^\s;]*(; [^\s;]+)+$/, 0.1) || has(/^\d+(;\d+)+$/, 0.03)) return ";";
  if (
    !areAmounts(bare, ",") &&
    (has(/^[^\s,]+,\S+$|^[^\s,]*\d[^\s,]*(, [^\s,]*\d[^\s,]*)+$/, 0.1) || has(/^\d+(,\d+)+$/, 0.03))
  )
    return ",";
  if (has(/[,;] /, 0.1) && areListsOfWords(bare)) return has(/; /, 0.1) ? ";" : ",";
  return !areAmounts(bare, " ") && areSpacedCodes(bare) ? " " : undefined;
}

/** Cells of several words that seldom recur, such as titles or queries. Those that do recur are better learned as ids. */
function isProse(present: readonly string[]): boolean {
  const isWorded = (cell: string): boolean => /\p{L} +\p{L}/u.test(cell) || UNSPACED_SCRIPT.test(cell);
  if (share(present, isWorded) < 0.5 || new Set(present).size <= Math.max(20, present.length / 2)) return false;
  const characters = characterTable();
  // A word of an unspaced script has about two characters.
  const words = present.map((cell) => wordsOf(cell, characters).length / (UNSPACED_SCRIPT.test(cell) ? 2 : 1));
  return sum(words) >= 2 * present.length;
}

/**
 * Whether each item has a number after it. Whole ones could also end ids, as in user:12 or 10:30, but then they vary
 * more than what stands before them, or have leading zeros.
 */
function areWeighted(present: readonly string[], separators: string): boolean {
  const items = listsOf(present, separators, true).flat();
  const weights = items.flatMap(({ weight }) => weight ?? []).filter((weight) => !isMissing(weight));
  if (weights.length === 0 || share(items, ({ weight = "x" }) => isNumber(weight) || isMissing(weight)) < 0.95)
    return false;
  const isPairs = share(present, (cell) => /^\{.*[:=>]|^\[\s*[[(]/s.test(cell) || cell.includes("\x03")) >= 0.5;
  if (isPairs) return true;
  if (weights.some((weight) => /^0\d/.test(weight))) return false;
  return (
    weights.some((weight) => weight.includes(".")) ||
    new Set(items.map(({ text }) => text)).size > new Set(weights).size
  );
}

/** The length that most of these lists have, and their share. */
export function commonLength(lists: readonly unknown[][]): { length: number; share: number } {
  const counts = new Map<number, number>();
  for (const { length } of lists) if (length > 0) counts.set(length, (counts.get(length) ?? 0) + 1);
  const [[length, count] = [0, 0]] = [...counts].sort((a, b) => b[1] - a[1]);
  return { length, share: count / sum([...counts.values()]) };
}

function typeOfLists(present: readonly string[], separators: string): ListChoice {
  if (areWeighted(present, separators)) return { type: "ids" };
  const lists = listsOf(present, separators);
  // These are lists all the same, and reading them says what is wrong.
  const isFaulty = (cell: string): boolean =>
    cell.includes("...") || splitList(cell, { separators, isBare: false, isWeighted: false }) === ScanStatus.longList;
  if (lists.length < 0.9 * present.length && !present.some(isFaulty))
    return { type: "ignore", reason: "it holds objects or nested lists" };
  const items = lists.flatMap((list) => list.flatMap(({ text }) => (isMissing(text) ? [] : text)));
  if (!items.some(isFraction) || share(items, isNumber) < 0.99) return { type: "ids" };
  const common = commonLength(lists);
  if (common.length > 1 && common.share >= 0.9) return { type: "vector" };
  if (new Set(items).size <= FEW_VALUES) return { type: "ids" };
  return { type: "ignore", reason: "it holds lists of fractions, whose lengths differ" };
}

const bareCells = (present: readonly string[]): string[] => present.filter((cell) => !unwrapList(cell));

/** Undefined if the cells are single values. A typed format's lists must be given as JSON. */
export function inferListType(cells: readonly string[]): ListChoice | undefined {
  const present = presentCells(cells);
  if (present.length === 0 || share(present, (cell) => HALF_OPEN_RANGE.test(cell)) >= 0.01) return undefined;
  const bare = bareCells(present);
  if (bare.length <= present.length / 2) return typeOfLists(present, SEPARATORS);
  const separator = commonSeparator(bare);
  // A title such as "Rain | The Daily News" has a bar too.
  const items = separator === undefined ? bare : bare.flatMap((cell) => cell.split(separator));
  if (separator !== " " && isProse(items)) return { type: "text" };
  if (separator !== undefined) return typeOfLists(present, separator);
  const hasBracketed = share(present, (cell) => unwrapList(cell)?.inside.includes(",") ?? false) >= 0.01;
  const areSinglePairs = share(bare, (cell) => /^[^\s:]+:-?\d*\.\d+$/.test(cell) && !/^\d\d?:\d\d\./.test(cell)) > 0.95;
  return hasBracketed || areSinglePairs ? typeOfLists(present, SEPARATORS) : undefined;
}

export interface ListFacts {
  separator: string;
  /** The other separators that occur inside items. */
  inItems: string;
  isWeighted: boolean;
  items: ListItem[];
  /** A cell that has two separators between numbers, where many have, and either could be the list's. */
  doubtful?: string;
}

/** For a column that is known to hold lists. `chosen` is what the user has set. */
export function inferListFacts(
  cells: readonly string[],
  chosen: { separator?: string; weighted?: boolean },
): ListFacts {
  const present = presentCells(cells);
  const bare = bareCells(present);
  const insides = present.flatMap((cell) => unwrapList(cell)?.inside ?? []);
  const seen = [...SEPARATORS].find((mark) => bare.some((cell) => holdsMark(cell, mark)));
  const hasCommas = insides.some((inside) => inside.includes(","));
  const found = commonSeparator(bare) ?? (seen === " " && hasCommas ? undefined : seen);
  // Where long lists have brackets and lists of one do not, a mark inside the former's items separates nothing.
  const isInItems = (mark: string): boolean =>
    listsOf(present.filter(unwrapList), "").some((items) =>
      items.some(({ text, isQuoted }) => isQuoted && text.includes(mark)),
    );
  const separator = chosen.separator ?? (found !== undefined && isInItems(found) ? undefined : found);
  // Between brackets without commas, items are parted by spaces. Without a separator, the other cells are single items.
  const split = (isWeighted: boolean): ListItem[][] => [
    ...listsOf(bare, separator ?? "", isWeighted),
    ...listsOf(present.filter(unwrapList), hasCommas ? "" : (separator ?? "") + SEPARATORS, isWeighted),
  ];
  const isWeighted = chosen.weighted ?? areWeighted(present, separator ?? SEPARATORS);
  const parsed = split(isWeighted);
  const lists = parsed.map((items) => items.map(({ text }) => text));
  const items = new Set(lists.flat());
  // A cell of one item whose parts are items elsewhere is a list from a file with another separator.
  const isOtherList = (list: string[], mark: string): boolean =>
    list.length === 1 &&
    chosen.separator === undefined &&
    bare.length > 0 &&
    list[0].split(mark).every((part) => items.has(splitWeight(trimBlanks(part)).key) || /\d/.test(part));
  const inItems = [...SEPARATORS].filter((mark) =>
    lists.some((list) => list.some((item) => holdsMark(item, mark)) && !isOtherList(list, mark)),
  );
  const twoWays = bare.filter((cell) => /^[\d|^;,]+$/.test(cell) && new Set(cell.replace(/\d/g, "")).size > 1);
  return {
    separator: separator ?? [..."|^;\x02"].find((mark) => !inItems.includes(mark)) ?? "|",
    inItems: inItems.join(""),
    isWeighted,
    items: parsed.flat(),
    doubtful: chosen.separator === undefined && twoWays.length > 0.3 * present.length ? twoWays[0] : undefined,
  };
}

/** The vectors among these cells, of any length, with NaN for an element that is missing or is no number. */
export function vectorsIn(cells: readonly string[], separator = ""): number[][] {
  const lists = listsOf(presentCells(cells), separator + SEPARATORS).filter(({ length }) => length > 0);
  return lists.map((items) => items.map(({ text }) => parseNumber(text.replace(",", "."), ".") ?? Number.NaN));
}
