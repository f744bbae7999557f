// Finds a text file's decimal mark.
import { InputError } from "../../../base/errors.js";
import { setting } from "../../../base/option-names.js";
import { quote } from "../../../base/words.js";
import { type Decimal, parseNumber } from "../../../native/scan/cells.js";
import { parseAmount } from "../../../native/scan/values/amounts.js";
import { unitNamed } from "../../values/units.js";
import { STREAM_SAMPLE_ROWS } from "../head.js";
import { splitRows, type TextTable } from "./header.js";

const THOUSANDS = /^[-+]?[1-9]\d{0,2}[.,]\d{3}$/;
const WITH_POINT = /^[-+]?\d*\.\d+(e[-+]?\d+)?$/i;
const WITH_COMMA = /^[-+]?\d+,\d+(e[-+]?\d+)?$/i;
const COMMA_LIST = /^\d+,\d+,[\d,]+$/;
const UNDER_A_THOUSAND = /^[-+]?[1-9]\d{0,2}$/;
/** Fewer fractions than this may all have three digits by chance. */
const FEW_CELLS = 5;
/** Prices have fewer usual endings than this. */
const MIN_PAIRED_IDS = 8;

interface Marked {
  value: string;
  column: number;
  rowStart: number;
}

const MARKS = [".", ","] as const;
const PLAIN = /^[-+\d.,e]*$/i;
const ALL_BUT_DIGITS_AND_LAST_MARK = /[.,](?=[\d.,]*[.,])|[^\d.,]/g;

/** An amount such as `$1,234.50` or `12,5 %` with nothing but its digits and its last mark. Other text stays as it is. */
function bareNumber(cell: string): string {
  const hasBothMarks = cell.includes(".") && cell.includes(",");
  // (1,2) is more often a pair than a debt.
  if (!/^[^(]*\d[.,]\d/.test(cell) || (PLAIN.test(cell) && !hasBothMarks)) return cell;
  const amount = MARKS.map((mark) => parseAmount(cell, mark)).find(Boolean);
  if (!amount || unitNamed(amount.units) === undefined) return cell;
  // Two of one mark set off groups, and show no fraction.
  return hasBothMarks || !/[.,].*[.,]/.test(cell) ? cell.replace(ALL_BUT_DIGITS_AND_LAST_MARK, "") : cell;
}

/**
 * Whether a column with cells such as `39` and `39,43` holds one id or two, and no fractions: most of its cells have no
 * comma, and the many things that follow a comma also stand alone. Where commas do not part the cells, they are more
 * often decimal marks, so there it also takes a pair such as `39,40`, which a tool that writes `39` would have cut short.
 */
function holdsPairs(values: readonly string[], delimiter: string): boolean {
  const singles = values.filter((value) => /^\d+$/.test(value));
  const seconds = values.filter((value) => WITH_COMMA.test(value)).map((value) => value.split(",")[1]);
  const alone = new Set(singles);
  return (
    singles.length > seconds.length &&
    new Set(seconds).size >= MIN_PAIRED_IDS &&
    seconds.filter((second) => alone.has(second)).length >= 0.6 * seconds.length &&
    (delimiter === "," || seconds.some((second) => second.endsWith("0")))
  );
}

/** Where 1,234 could be read both ways, the user has to say. `textColumns` are not looked at. */
export function detectDecimal(
  text: Buffer,
  { dialect, bodyStart }: TextTable,
  textColumns: readonly number[],
  where: (offset: number, column: number) => string,
): Decimal {
  const { delimiter } = dialect;
  const mayHaveMarks = delimiter === "," ? text.includes('"') : text.includes(",") || text.includes(".");
  if (!mayHaveMarks) return ".";
  const rows = splitRows(text, bodyStart, dialect, STREAM_SAMPLE_ROWS);
  const cells = rows.flatMap((row) =>
    row.cells.map((value, column) => ({ value: bareNumber(value), column, rowStart: row.start })),
  );
  const matching = (pattern: RegExp, leftOut?: ReadonlySet<number>): Marked[] =>
    cells.filter(({ value, column }) => pattern.test(value) && !leftOut?.has(column));
  const columnsWith = (pattern: RegExp): number[] => matching(pattern).map(({ column }) => column);
  const valuesOf = (column: number): string[] => rows.map((row) => row.cells[column] ?? "");
  const pairs = [...new Set(columnsWith(WITH_COMMA))].filter((column) => holdsPairs(valuesOf(column), delimiter));
  const notNumbers = new Set([...textColumns, ...pairs, ...columnsWith(COMMA_LIST)]);
  const [points, commas] = [matching(WITH_POINT, notNumbers), matching(WITH_COMMA, notNumbers)];
  const isClear = ({ value }: Marked): boolean => !THOUSANDS.test(value);
  if (points.some(isClear)) return ".";
  if (commas.some(isClear)) return ",";
  if (delimiter === "," || points.length + commas.length === 0) return ".";

  // Points group digits where semicolons are the delimiter, and perhaps in a column such as 998, 999, 1.000, 1.001.
  const hasSmallWholes = new Set(points.length < FEW_CELLS ? [] : columnsWith(UNDER_A_THOUSAND));
  const doubtful = commas[0] ?? points.find(({ column }) => delimiter === ";" || hasSmallWholes.has(column));
  if (doubtful === undefined) return ".";
  const { value, rowStart, column } = doubtful;
  throw new InputError(
    `${where(rowStart, column)}: ${quote(value)} may be a fraction or a thousand times as much; if it is a fraction, add ${setting("data.decimal", value.at(-4) as string)}, else name the other mark`,
  );
}

/** An address such as 192.168.100.200 has the look of a number with points between its groups. */
const FOUR_PARTS = /^\d+(\.\d+){3}$/;

/** A cell of a file with decimal commas, as one with decimal points would have it. Only numbers change. */
export function withDecimalPoint(cell: string): string {
  if (parseNumber(cell, ",") !== undefined) return cell.replace(",", ".");
  const amount = /\d[.,]\d/.test(cell) && !FOUR_PARTS.test(cell) ? parseAmount(cell, ",") : undefined;
  if (!amount || unitNamed(amount.units) === undefined) return cell;
  return cell.replaceAll(".", "").replace(",", ".");
}
