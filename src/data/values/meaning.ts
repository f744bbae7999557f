// What training finds out about the values of a column. It is saved with the model, and holds for every later source.
import { MISSING_WORDS, parseNumber, parseWhole } from "../../native/scan/cells.js";
import { parseId } from "../../native/scan/values/ids.js";
import type { IdMeaning, NumberMeaning } from "../column-types.js";
import { isBooleanColumn, isTimeColumn, presentCells, unitsIn } from "./recognize.js";
import type { Spelling } from "./rules.js";
import { unitNamed } from "./units.js";

const VERSION_NAME = /(^|[^a-z])(ver|version|release|build)($|[^a-z])|[a-z]Version/i;
const THREE_PARTS = /^\d+\.\d+\.\d+$/;
/** Such as the article 2403.12345, whose last digits float32 would lose. */
const LONG_CODE = /^\d{4,}\.\d{4,}$/;
/** The words for a missing value that are also names, each with the look of the names that it would stand among. */
const ALSO_NAMES = new Map([
  ["NA", /^[A-Z]{2,5}$/],
  ["None", /^[A-Z][a-z]+( \w+)*$/],
]);

export function numberMeaning(cells: readonly string[]): NumberMeaning {
  if (isBooleanColumn(cells)) return { holds: "booleans" };
  const units = unitsIn(cells);
  if (units.length > 0) return { unit: unitNamed(units) ?? unitNamed(units.slice(0, 1)) };
  const isShare = (cell: string): boolean => Math.abs(parseNumber(cell, ".") ?? 0) <= 1;
  return presentCells(cells).every(isShare) ? { holds: "shares" } : {};
}

/** Whether its cells with a point are codes or versions, which must not be known by their value as float32. */
function holdsDottedCodes(name: string, cells: readonly string[]): boolean {
  const fractions = [...new Set(cells)].filter(
    (cell) => cell.includes(".") && parseNumber(cell, ".") !== undefined && parseWhole(cell, ".") === undefined,
  );
  if (fractions.length === 0) return false;
  if (VERSION_NAME.test(name) || cells.some((cell) => THREE_PARTS.test(cell))) return true;
  const typed = fractions.filter((cell) => Math.fround(Number(cell)) !== Number(cell));
  const wouldMerge = new Set(typed.map((cell) => parseId(cell))).size < new Set(typed.map(Number)).size;
  return wouldMerge || typed.some((cell) => LONG_CODE.test(cell));
}

/** How a column whose `encoding` is `auto` is read. */
function inferEncoding(name: string, cells: readonly string[]): IdMeaning["encoding"] {
  if (isBooleanColumn(cells)) return "boolean";
  if (isTimeColumn(cells)) return "time";
  return holdsDottedCodes(name, cells) ? "text" : "auto";
}

/**
 * Sorts the words such as `NA` that the column has into ids and missing values. A typed format has its own null, so
 * every string is an id there. In text, `NA` is one among codes like `EU`, if empty cells stand for missing.
 */
function inferWords(cells: readonly string[], isText: boolean): Omit<IdMeaning, "encoding"> {
  const seen = MISSING_WORDS.filter((word) => cells.includes(word));
  if (seen.length === 0) return {};
  const others = presentCells(cells);
  const isAmongNames = others.length > 0 && others.every((cell) => ALSO_NAMES.get(seen[0])?.test(cell));
  const isName = seen.length === 1 && isAmongNames && cells.includes("");
  return isText && !isName ? { missingWords: seen } : { valueWords: seen };
}

/** `stated` is the config's encoding. */
export function idMeaning(
  name: string,
  stated: IdMeaning["encoding"],
  cells: readonly string[],
  { isText = false }: Spelling = {},
): IdMeaning {
  const encoding = stated === "auto" ? inferEncoding(name, cells) : stated;
  return { encoding, ...(encoding === "auto" && inferWords(cells, isText)) };
}
