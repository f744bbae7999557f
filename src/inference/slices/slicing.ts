// How `eval --by` cuts the rows into slices: by a column's values, its ranges if it is a quantity, or its days.
import { findColumn } from "../../data/column-names.js";
import type { ParsedColumn } from "../../data/column-types.js";
import type { DataFile } from "../../data/data-file.js";
import { withDecimalPoint } from "../../data/formats/text/decimal.js";
import { isDelimited } from "../../data/formats/text/text-file.js";
import { type ColumnChoice, inferColumnTypes, numbersIn } from "../../data/infer/column-type.js";
import { lazySample } from "../../data/infer/sample.js";
import type { DataSchema } from "../../data/schema/data-schema.js";
import { amountOf, dateOrderOf } from "../../data/values/recognize.js";
import { fitQuantiles } from "../../features/kinds/bucket.js";
import type { Slice } from "../../metrics/metrics.js";
import type { Kernels } from "../../native/kernels.js";
import { isMissing, parseNumber } from "../../native/scan/cells.js";
import { CellRule } from "../../native/scan/constants.js";
import { parseId } from "../../native/scan/values/ids.js";
import { parseTime } from "../../native/scan/values/times.js";
import type { KeptColumns } from "../kept-columns.js";

/** The values that get a slice of their own. The rest share one. */
const MAX_SLICES = 100;
/** A column of numbers with more distinct values than this is cut into `RANGES` ranges of about equal rows. */
const MAX_DISTINCT_NUMBERS = 32;
const RANGES = 10;

export interface Slicing {
  column: string;
  /** The name of a cell's slice: empty for a missing value, and null for one that has no slice of its own. */
  sliceOf(cell: string): string | null;
  /** The order in which slices with names are shown. */
  compare(one: Slice, other: Slice): number;
}

type Naming = Omit<Slicing, "column">;

const ascending = (one: Slice, other: Slice): number => {
  const [a, b] = [one.value as string, other.value as string];
  return Number(a) - Number(b) || (a < b ? -1 : 1);
};

/** The sample's commonest values come first, so that the order of the rows does not decide which have a slice. */
function byValue(sampled: readonly string[], nameOf: (cell: string) => string): Naming["sliceOf"] {
  // Spellings of one value, such as 1 and 1.0, have one id.
  const names = new Map<bigint, string>();
  const sliceOf = (cell: string): string | null => {
    const name = nameOf(cell);
    const id = parseId(name);
    if (!names.has(id) && names.size < MAX_SLICES) names.set(id, name);
    return names.get(id) ?? null;
  };
  const counts = new Map<string, number>();
  for (const name of sampled.map(nameOf)) counts.set(name, (counts.get(name) ?? 0) + 1);
  for (const [name] of [...counts].sort((a, b) => b[1] - a[1])) sliceOf(name);
  return sliceOf;
}

function byRange(numbers: readonly number[]): Naming {
  const edges = fitQuantiles(numbers, RANGES).map((edge) => Number(edge.toPrecision(7)));
  const names = [
    `< ${edges[0]}`,
    ...edges.map((edge, at) => (at + 1 < edges.length ? `[${edge}, ${edges[at + 1]})` : `>= ${edge}`)),
  ];
  return {
    sliceOf(cell) {
      const value = parseNumber(cell, ".") ?? amountOf(cell)?.value;
      return value === undefined
        ? null
        : names[edges.findLastIndex((edge) => Math.fround(edge) <= Math.fround(value)) + 1];
    },
    compare: (one, other) => names.indexOf(one.value as string) - names.indexOf(other.value as string),
  };
}

function byDay(sampled: readonly string[]): Naming {
  const rules = CellRule.calendar | dateOrderOf(sampled);
  const dayOf = (cell: string): string => {
    const micros = parseTime(cell, rules);
    return typeof micros === "number" ? new Date(micros / 1000).toISOString().slice(0, 10) : cell;
  };
  return { sliceOf: byValue(sampled, dayOf), compare: ascending };
}

function namingOf(present: readonly string[], type: ColumnChoice["type"]): Naming {
  if (type === "time") return byDay(present);
  const numbers = type === "number" ? numbersIn(present) : [];
  if (new Set(numbers).size > MAX_DISTINCT_NUMBERS) return byRange(numbers);
  const largestFirst = (one: Slice, other: Slice): number => other.rows - one.rows || ascending(one, other);
  return { sliceOf: byValue(present, (cell) => cell), compare: type === "number" ? ascending : largestFirst };
}

/** `reading` is the model's column, or else the inferred type. */
function slicingOf(
  column: string,
  sampled: readonly string[],
  reading: ParsedColumn | ColumnChoice,
  hasDecimalCommas: boolean,
): Slicing {
  const { valueWords = [] } = "encoding" in reading ? reading : {};
  const isPresent = (cell: string): boolean => !isMissing(cell) || valueWords.includes(cell);
  const { sliceOf, compare } = namingOf(sampled.filter(isPresent), reading.type);
  // The sample has decimal points, but a row's cells are kept as they were written.
  const asSampled = (cell: string): string =>
    hasDecimalCommas && reading.type === "number" ? withDecimalPoint(cell) : cell;
  const rank = ({ value }: Slice): number => (value === null ? 2 : Number(value === ""));
  return {
    column,
    sliceOf: (cell) => (isPresent(cell) ? sliceOf(asSampled(cell)) : ""),
    compare: (one, other) => rank(one) - rank(other) || compare(one, other),
  };
}

/** A column that the model does not read gets the type that a sample suggests. */
export async function slicingsOf(
  columns: KeptColumns,
  { files, schema, kernels }: { files: readonly DataFile[]; schema: DataSchema; kernels: Kernels },
): Promise<Slicing[]> {
  if (columns.names.length === 0) return [];
  const sample = await lazySample(files, kernels)();
  const known = schema.columns;
  const knownNames = known.map(({ name }) => name);
  const cells = columns.cellsIn(sample);
  const inferred = inferColumnTypes(columns.names, { columns: cells, rowNumbers: sample.rowNumbers, shapes: [] });
  const hasDecimalCommas = files.every((file) => isDelimited(file) && file.decimal === ",");
  return columns.names.map((column, at) =>
    slicingOf(column, cells[at], known[findColumn(knownNames, column)] ?? inferred[at], hasDecimalCommas),
  );
}
