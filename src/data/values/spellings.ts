// Finds how a file spells the values that could be read two ways: 01/02/2024, 1,234, and small Unix times.
import type { Kernels } from "../../native/kernels.js";
import { CellRule, MAX_UNIX_SECONDS } from "../../native/scan/constants.js";
import type { DataFile } from "../data-file.js";
import { isDelimited } from "../formats/text/text-file.js";
import { lazySample } from "../infer/sample.js";
import type { DataConfig } from "../settings.js";
import { amountOf, dateOrderOf, isAmbiguousDate, unitsIn } from "./recognize.js";
import type { Spelling } from "./rules.js";

/** Fewer fractions than this may all have three digits by chance. */
const FEW_CELLS = 5;
/** A fraction that cannot be a group of thousands, or two commas, which cannot both be decimal marks. */
const SHOWS_POINT = /^\D*(\d[\d,]*\.(\d\d?|\d{4,})|0\.\d+|\d+(,\d{3})+[.,]\d+)\D*$/;
const SMALL_WHOLE = /^\D*\d{1,3}\D*$/;
const DAY_MILLISECONDS = 86_400_000;
const DATE_ORDERS = { day_first: CellRule.dayFirst, month_first: CellRule.monthFirst };

const isAmbiguousAmount = (cell: string): boolean => amountOf(cell)?.isAmbiguous ?? false;

/** A tool that always writes three decimals would write them after 998 too. */
function groupsThousands(cells: readonly string[]): boolean {
  const ambiguous = cells.filter(isAmbiguousAmount).length;
  return (ambiguous === 0 || ambiguous >= FEW_CELLS) && cells.some((cell) => SMALL_WHOLE.test(cell));
}

/** Dates as pandas writes them to JSON. By their size alone, those of early 1970 would be taken for seconds. */
function areDatesInMilliseconds(cells: readonly string[]): boolean {
  const numbers = cells.filter(Boolean).map((cell) => Math.abs(Number(cell)));
  const areDays = numbers.every((number) => number % DAY_MILLISECONDS === 0 && number < MAX_UNIX_SECONDS * 1000);
  return areDays && numbers.some((number) => number >= MAX_UNIX_SECONDS);
}

/** Of a column whose values are in folders' names. */
export function partitionSpelling(texts: readonly string[], { date_order: order }: DataConfig): Spelling {
  return { rules: order ? DATE_ORDERS[order] : dateOrderOf(texts) };
}

/** By column. Only the formats of text are sampled, as the others have types of their own for numbers and dates. */
export async function findSpellings(file: DataFile, data: DataConfig, kernels: Kernels): Promise<Spelling[]> {
  const isText = isDelimited(file) || file.format === "libsvm";
  const statedOrder = data.date_order && DATE_ORDERS[data.date_order];
  const isMarkKnown = data.decimal !== undefined || (isDelimited(file) && file.decimal === ",");
  const stated = (statedOrder ?? 0) | (isMarkKnown ? CellRule.thousands : 0);
  if (file.format !== "csv" && file.format !== "jsonl") return file.columns.map(() => ({ rules: stated, isText }));
  const sample = lazySample([file], kernels);
  const first = (await sample("first rows")).columns;
  const isInDoubt = first.some((cells) => cells.some((cell) => isAmbiguousDate(cell) || isAmbiguousAmount(cell)));
  const columns = isInDoubt ? (await sample()).columns : first;
  const showsPoint = columns.some((cells) => cells.some((cell) => SHOWS_POINT.test(cell)));
  return columns.map((cells) => ({
    rules:
      stated |
      (statedOrder ?? dateOrderOf(cells)) |
      (showsPoint || groupsThousands(cells) ? CellRule.thousands : 0) |
      (areDatesInMilliseconds(cells) ? CellRule.milliseconds : 0),
    units: unitsIn(cells),
    isText,
  }));
}
