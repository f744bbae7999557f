// How a scanner reads a field's values: by what its column means to the model, and by how the source spells it.

import { MISSING_WORDS } from "../../native/scan/cells.js";
import { CellRule } from "../../native/scan/constants.js";
import type { IdMeaning, NumberMeaning } from "../column-types.js";
import type { FileSpelling } from "../lists/spelling.js";
import { CURRENCY_SPELLINGS, spellingsOfUnit, unitNamed } from "./units.js";

/** How one file spells one column. A request has none, so each of its values has to be clear by itself. */
export interface Spelling {
  /** The `CellRule`s that tell what an ambiguous cell means. */
  rules?: number;
  /** The spellings of the units that its sampled cells have. */
  units?: string[];
  /** Whether the format has no types, so that a word such as `NA` is its only way to say that a value is missing. */
  isText?: boolean;
  lists?: FileSpelling;
}

const ENCODING_RULES: Record<IdMeaning["encoding"], number> = {
  auto: 0,
  hex: 0,
  text: CellRule.asWritten,
  boolean: CellRule.boolean,
  time: CellRule.calendar,
};

/** The `rules` and `valueWords` of an id column's `ColumnSpec`. */
export function idRules(
  { encoding, valueWords = [], missingWords = [] }: IdMeaning,
  { rules = 0, isText = false }: Spelling = {},
): { rules: number; valueWords: number } {
  const isValue = (word: string): boolean =>
    encoding !== "hex" &&
    (valueWords.includes(word) || (!isText && encoding === "auto" && !missingWords.includes(word)));
  return {
    rules: ENCODING_RULES[encoding] | rules,
    valueWords: MISSING_WORDS.reduce((bits, word, at) => bits | (Number(isValue(word)) << at), 0),
  };
}

export function numberRules({ holds }: NumberMeaning, { rules = 0 }: Spelling = {}): number {
  return rules | (holds === "booleans" ? CellRule.boolean : 0);
}

/** The spellings of the unit that a column's numbers may have, each with its divisor. */
export function acceptedUnits(
  { unit, holds, isReleased }: NumberMeaning & { isReleased?: boolean },
  { units = [] }: Spelling = {},
): [string, number][] {
  const isStated = unit !== undefined || units.length > 0;
  const spellings = isStated ? spellingsOfUnit(unit ?? unitNamed(units)) : [...CURRENCY_SPELLINGS, "%"];
  // Beside numbers that were all within ±1 in training, 12% is 0.12, and beside larger ones it is 12.
  return spellings
    .filter((spelling) => spelling !== "%" || !isReleased)
    .map((spelling) => [spelling, spelling === "%" && holds ? 100 : 1]);
}
