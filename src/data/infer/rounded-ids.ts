// Finds long ids that have been through a float, as in pandas when a column has gaps, or in a spreadsheet.

/** Up to here, a float64 holds every whole number. */
const EXACT = 2 ** 53;
const SCIENTIFIC = /^\d(?:\.(\d+))?e\+?(\d+)$/i;
/** A spreadsheet shows six digits of a number that has twelve or more, and saves what it shows. */
const SPREADSHEET = { digits: 6, minExponent: 11, keptDigits: 15 };
/** A few ids may look rounded by chance, and so many do not. */
const MIN_PLAIN_IDS = 8;

/** Whether it is written as a float, with fewer digits than the id had. */
function isWrittenRounded(cell: string): boolean {
  const [, fraction = "", exponent] = SCIENTIFIC.exec(cell) ?? [];
  if (exponent === undefined) return /^\d+\.0$/.test(cell) && Number(cell) > EXACT;
  const isShortened = fraction.length < SPREADSHEET.digits && Number(exponent) >= SPREADSHEET.minExponent;
  return isShortened || Number(cell) > EXACT;
}

/** Whether a float64 gives these very digits back, in full, at their shortest, or as a spreadsheet keeps them. */
function survivesFloat(digits: string): boolean {
  const value = Number(digits);
  return (
    BigInt(value) === BigInt(digits) || String(value) === digits || /^0+$/.test(digits.slice(SPREADSHEET.keptDigits))
  );
}

/** One of the cells, if these ids have lost their last digits. */
export function roundedId(cells: readonly string[]): string | undefined {
  const distinct = [...new Set(cells)];
  // A hash such as 5e12 looks like a float too, but the others beside it do not.
  const numbers = distinct.filter((cell) => /^\d+(\.0)?$/.test(cell) || SCIENTIFIC.test(cell));
  if (numbers.length < 0.9 * distinct.filter((cell) => /\d/.test(cell)).length) return undefined;
  const long = numbers.filter((cell) => /^\d{16,20}$/.test(cell) && Number(cell) > EXACT);
  // Ids that count in steps, such as a time followed by zeros, end in more zeros than rounding leaves.
  const hasTail = (digits: string): boolean => !digits.endsWith("000000") && BigInt(digits) % 2n ** 12n !== 0n;
  const isRounded = long.length >= MIN_PLAIN_IDS && long.every(survivesFloat) && long.some(hasTail);
  return numbers.find(isWrittenRounded) ?? (isRounded ? long[0] : undefined);
}
