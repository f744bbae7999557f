// The words for true and false. It is the reference of native/scan/values/booleans.h.
import { CellRule } from "../constants.js";

const WORDS = new Map(Object.entries({ true: 1, false: 0 }));
/** Elsewhere these are codes, such as Norway's. */
const WORDS_OF_BOOLEAN_COLUMNS = new Map(Object.entries({ t: 1, f: 0, yes: 1, no: 0, y: 1, n: 0 }));
const LONGEST_WORD = 5;

/** 1 or 0 for such a word, in any case. `rules` are `CellRule`s. */
export function parseBoolean(cell: string, rules: number): number | undefined {
  if (cell.length > LONGEST_WORD) return undefined;
  const word = cell.toLowerCase();
  return WORDS.get(word) ?? (rules & CellRule.boolean ? WORDS_OF_BOOLEAN_COLUMNS.get(word) : undefined);
}
