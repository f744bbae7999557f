// Scanners turn each row into a record of 32-bit words:
//
//   labels and numbers, a float each | id features, two words each | time, weights, group and vectors | its lists' items
//
// An id is its low and its high word. The two words of a list feature are a `ListCell`.
import { asBytes, asFloats } from "../../base/arrays.js";
import { ColumnKind, ColumnSpec, ListCell, MAX_SEPARATORS, RowLimit, ScanStatus } from "./constants.js";

/** As a column's `ifMissing` or `ifUnknown`, it makes such a value a bad cell. */
export const REFUSE = Number.POSITIVE_INFINITY;

/** How to make a record of a row. */
export interface RecordLayout {
  /** A `ColumnSpec` for each of the row's columns. */
  columns: Int32Array;
  /** A `ClassEntry` for each class of each class column. */
  classes: Int32Array;
  /** `RowLimit`s. */
  limits: Int32Array;
  /** The words of a record before the ids of its lists. */
  fixedWords: number;
  /** The columns' names, as `joinNames` gives them. */
  names?: Buffer;
  /** Receives a 1 for each column in which an infinite number is read as missing. */
  infinities?: Int32Array;
  /** The `characterTable`, if a column holds text. */
  characters?: Int32Array;
  /** Whether rows are only to be counted, valid or not, as cheaply as can be. */
  countsOnly?: boolean;
}

export const joinNames = (names: readonly string[]): Buffer => Buffer.from(names.map((name) => `${name}\0`).join(""));
export const splitNames = ({ names }: RecordLayout): string[] => names?.toString().split("\0").slice(0, -1) ?? [];

const FLOAT_WORDS = ["min", "max", "ifMissing", "ifUnknown"];

/** A `ColumnSpec`'s words by name. Those left out are 0. */
export type ColumnRule = Partial<
  Record<Exclude<keyof typeof ColumnSpec, "length" | "separators" | "moreSeparators">, number | boolean>
> & { separators?: string };

const separatorBytes = (columns: Int32Array, spec: number): Buffer =>
  asBytes(columns)
    .subarray(4 * (spec + ColumnSpec.separators))
    .subarray(0, MAX_SEPARATORS);

export function setColumn(columns: Int32Array, column: number, { separators, ...rule }: ColumnRule): void {
  const words = columns.subarray(column * ColumnSpec.length, (column + 1) * ColumnSpec.length).fill(0);
  const floats = asFloats(words);
  for (const [key, value] of Object.entries(rule))
    (FLOAT_WORDS.includes(key) ? floats : words)[ColumnSpec[key as keyof typeof rule]] = Number(value ?? 0);
  if (separators) separatorBytes(words, 0).write(separators, "latin1");
}

/** `spec` is the place of a `ColumnSpec` in `columns`. */
export function separatorsOf(columns: Int32Array, spec: number): string {
  return separatorBytes(columns, spec).toString("latin1").split("\0")[0];
}

export function columnCount({ columns }: RecordLayout): number {
  return columns.length / ColumnSpec.length;
}

export function columnKind({ columns }: RecordLayout, column: number): number {
  return columns[column * ColumnSpec.length + ColumnSpec.kind];
}

/** How many words of a record a column of this kind takes, unless it is a vector. */
export function wordsOfKind(kind: number): number {
  return kind >= ColumnKind.id ? 2 : 1;
}

export function idWords(id: bigint): [number, number] {
  return [Number(BigInt.asIntN(32, id)), Number(BigInt.asIntN(32, id >> 32n))];
}

/** `cell` is the list's place among `records`, and `offset` that of its ids in its own record. */
export function setList(records: Int32Array, cell: number, offset: number, count: number): void {
  records[cell + ListCell.offset] = offset;
  records[cell + ListCell.count] = count;
}

/** The first of `limits` that the record at `start` breaks. `floats` is a view of `records`. */
export function brokenLimit(
  limits: Int32Array,
  records: Int32Array,
  floats: Float32Array,
  start: number,
): { status: number; column: number } | undefined {
  for (let at = 0; at < limits.length; at += RowLimit.length) {
    const status = limits[at + RowLimit.status];
    const comparesCounts = status === ScanStatus.unevenLists;
    const values = comparesCounts ? records : floats;
    const value = values[start + limits[at + RowLimit.word]];
    const limit = values[start + limits[at + RowLimit.limitWord]];
    if (value > 0 && !(comparesCounts ? value === limit : value <= limit))
      return { status, column: limits[at + RowLimit.column] };
  }
  return undefined;
}
