import { InputError } from "../../base/errors.js";
import { quote } from "../../base/words.js";
import { isMissing } from "../../native/scan/cells.js";
import type { DataFile } from "../data-file.js";
import { DATE_AS_DIGITS } from "./epochs.js";

function misreadNotation(cells: readonly string[], isCalendar: boolean): string | undefined {
  if (cells.length === 0) return undefined;
  if (!isCalendar && cells.every((cell) => DATE_AS_DIGITS.test(cell))) return "dates without separators";
  // A spreadsheet counts days from 1900; these are the years 2000 to 2036.
  return cells.every((cell) => Number(cell) >= 36_526 && Number(cell) < 50_000)
    ? "a spreadsheet's day numbers"
    : undefined;
}

/**
 * Refuses a column of dates that are written as numbers, since they would be read as Unix times and be far off.
 * `isCalendar` for a column of the type `time`, which does take 20240531 as a date.
 */
export function checkTimeNotation(file: DataFile, name: string, sampled: readonly string[], isCalendar: boolean): void {
  const cells = sampled.filter((cell) => !isMissing(cell));
  const notation = misreadNotation(cells, isCalendar);
  if (notation === undefined) return;
  throw new InputError(
    `${file.name}, column ${file.columns.indexOf(name) + 1} (${quote(name)}): times such as ${quote(cells[0])} look like ${notation}; write ISO 8601 (2024-05-31T23:59:00Z), or Unix seconds or milliseconds`,
  );
}
