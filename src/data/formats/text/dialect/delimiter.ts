// Finds a text file's delimiter, by trying those that could be.
import { foldName } from "../../../column-names.js";
import { type HeaderHints, type HeadRow, type TextTable, tableWith } from "../header.js";
import { BLANKS, HIVE_DELIMITER, standardDialect } from "./dialect.js";
import { findQuoting } from "./quoting.js";

/** In order of preference: the later ones are more often a part of values. */
const USUAL = ["\t", ";", ",", "|"];
const LINES_SEARCHED = 48;
/** Each candidate reads the first rows anew, and those may be very long. */
const BYTES_TRIED = 2 ** 20;
const MAX_CANDIDATES = 6;
/** Characters that are no part of a word, a number, a date or a list's brackets. */
const MARKS = /[^\p{L}\p{N}\p{M} "'.+\-_\\/()[\]{}$%?\ufeff\ufffd]+/gu;

export interface DelimiterHints extends HeaderHints {
  delimiter?: string;
  /** Ways to name the columns if there is no header. */
  headerless?: readonly string[][];
}

/** `|~|` may be a delimiter. `,,` and `,#` are a comma beside an empty cell or a value. */
function couldDelimit(marks: string): boolean {
  if (marks.length > 8 || USUAL.includes(marks) || /^[\t;,]+$/.test(marks)) return false;
  return !USUAL.some((one) => marks.includes(one)) || marks === [...marks].reverse().join("");
}

/** The other delimiters that nearly all of the first lines have. */
function unusualCandidates(text: Buffer): string[] {
  const lines = (text.toString("utf8", 0, 2 ** 14).match(/[^\r\n]+/g) ?? []).slice(0, LINES_SEARCHED);
  const counts = new Map<string, number>();
  for (const marks of lines.flatMap((line) => line.match(MARKS) ?? [])) counts.set(marks, (counts.get(marks) ?? 0) + 1);
  const common = [...counts].filter(([marks]) => couldDelimit(marks)).sort((a, b) => b[1] - a[1]);
  const isWidespread = (marks: string): boolean =>
    lines.filter((line) => line.includes(marks)).length > lines.length / 2;
  const found = common.slice(0, MAX_CANDIDATES).map(([marks]) => marks);
  return [...found.filter(isWidespread), ...(isWidespread(" ") ? [BLANKS, " "] : [])];
}

/** How well a delimiter explains the first rows. */
interface Trial {
  table: TextTable;
  /** The expected names that its header has. */
  names: number;
  /** 1 if it reveals none, but gives as many columns as are expected. */
  fits: number;
  /** The rows of the table's width, the header among them. None count if that is 1. */
  regular: number;
  isConvincing: boolean;
}

function tryDelimiter(delimiter: string, text: Buffer, from: number, hints: DelimiterHints): Trial {
  const table = tableWith(standardDialect(delimiter), text, from, hints);
  const { header, rows, width } = table;
  const expected = new Set([...hints.expected, ...(hints.columns ?? [])].map(foldName));
  const names = new Set(header?.cells.map(foldName).filter((cell) => expected.has(cell))).size;
  const all = header ? [header, ...rows] : rows;
  const isFull = (row: HeadRow): boolean => row.cells.length === width || (row === header && !!table.hasRowNames);
  const regular = width > 1 ? all.filter(isFull).length : 0;
  const isConvincing = regular > 0 && regular >= 0.75 * all.length;
  const isExpectedWidth = [hints.columns, ...(hints.headerless ?? [])].some((columns) => columns?.length === width);
  return { table, names, fits: Number(names === 0 && isConvincing && isExpectedWidth), regular, isConvincing };
}

const byEvidence = (a: Trial, b: Trial): number => b.names - a.names || b.fits - a.fits;

/** Whether every delimiter of `inner` lies in one of `outer`, as a bar does in `||`. */
function encloses({ table: outer }: Trial, { table: inner }: Trial): boolean {
  const times = outer.dialect.delimiter.split(inner.dialect.delimiter).length - 1;
  return times > 0 && inner.width - 1 === times * (outer.width - 1);
}

/** 0 for what values hardly hold; more for what lists and text do, and most for the colon of times and pairs. */
function ambiguity({ table: { dialect } }: Trial): number {
  if (dialect.delimiter === ":") return 2;
  return dialect.delimiter === BLANKS || /^[ -~]$/.test(dialect.delimiter) ? 1 : 0;
}

/** Undefined if there is none, or if two serve equally well. */
function bestUnusual(trials: Trial[]): Trial | undefined {
  const convincing = trials.filter(({ isConvincing }) => isConvincing);
  const byBlanks = convincing.find(({ table }) => table.dialect.delimiter === BLANKS);
  // Single spaces are the delimiter only where some cells are empty, which runs of them would hide.
  const hasEmptyCells = (trial: Trial): boolean => !byBlanks || trial.regular > byBlanks.regular;
  const bySpace = convincing.find((trial) => trial.table.dialect.delimiter === " ");
  const leftOut = bySpace && hasEmptyCells(bySpace) ? byBlanks : bySpace;
  const rank = (a: Trial, b: Trial): number => byEvidence(a, b) || ambiguity(a) - ambiguity(b) || b.regular - a.regular;
  const [best, second] = convincing
    .filter((trial) => trial !== leftOut)
    .filter(
      (trial) => !convincing.some((other) => other !== trial && other.fits >= trial.fits && encloses(other, trial)),
    )
    .sort(rank);
  return second && rank(best, second) === 0 ? undefined : best;
}

function detect(text: Buffer, attempt: (delimiter: string) => Trial): Trial {
  const hive = text.subarray(0, 2 ** 14).includes(HIVE_DELIMITER) ? [HIVE_DELIMITER] : [];
  // Of those that serve equally well, the first is taken. Hive's values may hold commas, but hardly tabs.
  const [tab, ...others] = USUAL;
  const [usual] = [tab, ...hive, ...others].map(attempt).sort((a, b) => byEvidence(a, b) || b.regular - a.regular);
  // In a table of a usual delimiter, only a longer one around it is worth trying.
  const { delimiter } = usual.table.dialect;
  const isSettled = usual.isConvincing && (usual.names > 0 || usual.fits > 0);
  const candidates = unusualCandidates(text).filter((one) => !isSettled || one.includes(delimiter));
  const unusual = bestUnusual(candidates.map(attempt));
  if (!unusual) return usual;
  const order = byEvidence(usual, unusual);
  return order > 0 || (order === 0 && (!usual.isConvincing || encloses(unusual, usual))) ? unusual : usual;
}

/** One that is configured, perhaps for the model's training, is taken unless the file is plainly in another dialect. */
function chooseDelimiter(text: Buffer, from: number, stated: string | undefined, hints: DelimiterHints): Trial {
  const attempt = (delimiter: string): Trial => tryDelimiter(delimiter, text, from, hints);
  const detected = stated ? attempt(stated) : detect(text, attempt);
  if (hints.delimiter === undefined) return detected;
  const [configured] = (hints.delimiter === " " ? [BLANKS, " "] : [hints.delimiter])
    .map(attempt)
    .sort((a, b) => b.regular - a.regular);
  if (hints.columns?.length === 1) return configured;
  const order = byEvidence(configured, detected);
  return order > 0 || (order === 0 && !configured.isConvincing && detected.isConvincing) ? detected : configured;
}

/** The table in the dialect that suits it best. `findQuoting` explains `prefersStandard`. */
export function findTable(text: Buffer, hints: DelimiterHints, prefersStandard: boolean): TextTable {
  // Excel's way to state the delimiter.
  const [line, stated] = /^"?sep=([^"\r\n])"?(?:\r\n?|\n)/iu.exec(text.toString("utf8", 0, 16)) ?? [""];
  const from = Buffer.byteLength(line);
  const start = text.subarray(0, BYTES_TRIED);
  const { table } = chooseDelimiter(start, from, stated, hints);
  const dialect = findQuoting(start, table, prefersStandard);
  const isAsTried = start.length === text.length && dialect.quotes && !dialect.escapes;
  return isAsTried ? { ...table, dialect } : tableWith(dialect, text, from, hints);
}
