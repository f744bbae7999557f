// What the scanners share, and records to a batch's columns.
//
// A record is 32-bit words: labels and numbers as floats, two words for each id feature, two for a
// time, and then the ids of its lists. An id is its low and high word. A list feature's two words
// are where its ids start in the record and how many they are.
import { asFloats } from "../../base/arrays.js";

export const ColumnKind = { skip: 0, label: 1, number: 2, id: 3, hex: 4, time: 5 } as const;
export const ScanStatus = {
  done: 0,
  full: 1,
  openQuote: 2,
  strayQuote: 3,
  ragged: 4,
  badCell: 5,
  longList: 6,
} as const;
/**
 * The words of a scan's cursor. A fault sets `faultColumn` (for a ragged row, its count of cells) and `rowEnd`.
 * `inner` counts the rows taken of a record that holds several.
 */
export const Cursor = {
  offset: 0,
  rows: 1,
  words: 2,
  faultColumn: 3,
  rowEnd: 4,
  inner: 5,
  length: 6,
} as const;
export const MAX_LIST = 65_536;
/** Stands for NaN among a layout's labels. */
export const MISSING_LABEL = -1;

export interface RecordLayout {
  /**
   * Three words a column: its kind, its word in the record, and an option. For ids that is the list separator,
   * or 0; for a label, 1 if every value that `labels` lacks is negative; for a number, 1 if it is a weight.
   */
  columns: Int32Array;
  /** Four words for each value that a label may take: its column, the value as an id, and what it means. */
  labels: Int32Array;
  fixedWords: number;
  /** The columns' names, as `joinNames` gives them. */
  names?: Buffer;
  /** Whether rows are only to be counted, sound or not, as cheaply as can be. */
  skims?: boolean;
}

/** A row that repeats `names` is a header, as in files joined end to end. */
export interface TextLayout extends RecordLayout {
  /** Character codes. */
  delimiter: number;
  decimal: number;
  /** Whether a line of nothing but delimiters is blank. */
  skipsEmptyRows: boolean;
}

export interface ScanArgs<Layout extends RecordLayout> {
  /** UTF-8, or a binary format's bytes. */
  text: Buffer;
  layout: Layout;
  records: Int32Array;
  /** Receives the first word of each record. */
  starts: Int32Array;
  /** Receives where each row starts in the text. */
  rowOffsets: Int32Array;
  cursor: Int32Array;
}

export const joinNames = (names: readonly string[]): Buffer => Buffer.from(names.map((name) => `${name}\0`).join(""));
export const splitNames = ({ names }: RecordLayout): string[] => names?.toString().split("\0").slice(0, -1) ?? [];

export function idWords(id: bigint): [number, number] {
  return [Number(BigInt.asIntN(32, id)), Number(BigInt.asIntN(32, id >> 32n))];
}

export interface CollateArgs {
  records: Int32Array;
  /** The records to take, in order. */
  starts: Int32Array;
  labelCount: number;
  numberCount: number;
  /** For each id feature, 1 if it is a list. */
  lists: Int32Array;
  labels: Float32Array;
  numbers: Float32Array;
  /** Feature by feature: row r of feature f holds the ids from `offsets[f * rows + r]` to the next offset. */
  offsets: Int32Array;
  ids: Int32Array;
}

/** Returns how many ids the rows hold. If `ids` is too short for them, the outputs are incomplete. */
export function collate(args: CollateArgs): number {
  const { records, starts, labelCount, numberCount, lists, offsets, ids } = args;
  const floats = asFloats(records);
  for (const [row, start] of starts.entries()) {
    args.labels.set(floats.subarray(start, start + labelCount), row * labelCount);
    args.numbers.set(floats.subarray(start + labelCount, start + labelCount + numberCount), row * numberCount);
  }
  let total = 0;
  for (const [feature, isList] of lists.entries()) {
    for (let row = 0; row < starts.length; row++) {
      const cell = starts[row] + labelCount + numberCount + 2 * feature;
      const from = isList ? starts[row] + records[cell] : cell;
      const length = isList ? records[cell + 1] : 1;
      for (let word = 0; word < 2 * length; word++) ids[2 * total + word] = records[from + word];
      offsets[feature * starts.length + row] = total;
      total += length;
    }
  }
  offsets[lists.length * starts.length] = total;
  return total;
}
