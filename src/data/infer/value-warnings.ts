// Warnings about the values of single columns, from a sample.
import { mostCommon } from "../../base/arrays.js";
import { quote } from "../../base/words.js";
import type { DataSchema } from "../schema/data-schema.js";
import { numbersIn } from "./column-type.js";
import { MAX_CODES, withoutOutliers } from "./outliers.js";
import { roundedId } from "./rounded-ids.js";
import type { Sample } from "./sample.js";

/** Numbers are float32, so a long run of nines has become a power of ten. */
const isAllNines = (value: number): boolean => /^(9{3,}|10{8,})$/.test(String(Math.abs(value)));

function sentinelWarning(name: string, cells: readonly string[]): string | undefined {
  const numbers = numbersIn(cells);
  const usual = new Set(withoutOutliers(numbers));
  const outliers = numbers.filter((value) => !usual.has(value));
  const sentinel = mostCommon(outliers);
  if (sentinel === undefined) return undefined;
  // Beside a flag or a few codes, a far value is just one more code.
  const isRepeated = outliers.filter((value) => value === sentinel).length > 2 && usual.size > MAX_CODES;
  if (!isRepeated && !isAllNines(sentinel)) return undefined;
  const written = cells.find((cell) => Math.fround(Number(cell)) === sentinel) ?? String(sentinel);
  return `Warning: ${quote(name)} has the value ${written}, far from all its others, so its scale is fitted without it. If it stands for a missing value, leave those cells empty.`;
}

function roundingWarning(name: string, cells: readonly string[]): string | undefined {
  const example = roundedId(cells);
  return (
    example &&
    `Warning: ${quote(name)} has ids that were rounded to floats, such as ${example}, so different ids may have become one, and none will match its exact spelling later. Save them as text or as integers; in pandas, use the dtype "Int64" or "string".`
  );
}

export function valueWarnings({ header, columns }: DataSchema, sample: Sample): string[] {
  return columns.flatMap(({ name, type }) => {
    const cells = sample.columns[header.indexOf(name)] ?? [];
    if (type === "number") return sentinelWarning(name, cells) ?? [];
    return type === "id" ? (roundingWarning(name, cells) ?? []) : [];
  });
}
