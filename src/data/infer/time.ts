const DATE_AS_DIGITS = /^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?$/;

/** Names the notation, if every cell is a date that would pass for Unix time and be far off. */
export function disguisedDates(cells: readonly string[]): string | undefined {
  if (cells.length === 0) return undefined;
  if (cells.every((cell) => DATE_AS_DIGITS.test(cell))) return "dates without separators";
  // A spreadsheet counts days from 1900; these are the years 2000 to 2036.
  return cells.every((cell) => Number(cell) >= 36_526 && Number(cell) < 50_000)
    ? "a spreadsheet's day numbers"
    : undefined;
}
