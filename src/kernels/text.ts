// Delimited text to row records, and records to a batch's columns.
//
// A record is 32-bit words: labels and numbers as floats, two words for each id feature, two for each
// position, and then the ids of its lists. An id is its low and high word. A list feature's two words
// are where its ids start in the record and how many they are.
import { asFloats } from "../base/arrays.js";
import { type Decimal, isMissing, parseHex, parseId, parseNumber, splitList } from "./cells.js";
import { endsLine, type Row, splitRow } from "./split-row.js";

/** `position` stores where the cell starts and ends in the text, for the caller to read. */
export const ColumnKind = { skip: 0, label: 1, number: 2, id: 3, hex: 4, position: 5 } as const;
export const ScanStatus = {
  done: 0,
  full: 1,
  openQuote: 2,
  strayQuote: 3,
  ragged: 4,
  badCell: 5,
  longList: 6,
} as const;
/** The words of a scan's cursor. A fault sets the last two; for a ragged row, `faultColumn` counts its cells. */
export const Cursor = { offset: 0, rows: 1, words: 2, faultColumn: 3, rowEnd: 4, length: 5 } as const;
export const LONGEST_LIST = 65_536;

export interface TextLayout {
  /** Character codes. */
  delimiter: number;
  decimal: number;
  /** Whether a line of nothing but delimiters is blank. */
  skipsEmptyRows: boolean;
  /**
   * Three words a column: its kind, its word in the record, and an option. For ids that is the list
   * separator, or 0; for a label, 1 if every value that `labels` lacks is negative.
   */
  columns: Int32Array;
  /** Four words for each value that a label may take: its column, the value as an id, and 0 or 1. */
  labels: Int32Array;
  fixedWords: number;
}

export interface ScanTextArgs {
  /** UTF-8. */
  text: Buffer;
  layout: TextLayout;
  records: Int32Array;
  /** Receives the first word of each record. */
  starts: Int32Array;
  /** Receives where each row starts in the text. */
  rowOffsets: Int32Array;
  cursor: Int32Array;
}

class RecordWriter {
  readonly #floats: Float32Array;
  readonly #decimal: Decimal;
  #start = 0;
  used = 0;

  constructor(
    private readonly records: Int32Array,
    private readonly layout: TextLayout,
  ) {
    this.#floats = asFloats(records);
    this.#decimal = String.fromCharCode(layout.decimal) as Decimal;
  }

  /** Returns the status, and the column at fault. */
  write(row: Row, rowStart: number, start: number): [number, number] {
    const { columns, fixedWords } = this.layout;
    if (row.fault) return [row.fault === "open" ? ScanStatus.openQuote : ScanStatus.strayQuote, row.cells.length];
    if (row.cells.length !== columns.length / 3) return [ScanStatus.ragged, row.cells.length];
    this.#start = start;
    this.used = fixedWords;
    for (const [column, cell] of row.cells.entries()) {
      const word = start + columns[3 * column + 1];
      if (columns[3 * column] === ColumnKind.position) {
        this.records[word] = column === 0 ? rowStart : row.ends[column - 1] + 1;
        this.records[word + 1] = row.ends[column];
        continue;
      }
      const status = this.#store(column, cell, word);
      if (status !== ScanStatus.done) return [status, column];
    }
    return [ScanStatus.done, 0];
  }

  #store(column: number, cell: string, word: number): number {
    const kind = this.layout.columns[3 * column];
    const option = this.layout.columns[3 * column + 2];
    if (kind === ColumnKind.skip) return ScanStatus.done;
    if (kind === ColumnKind.id || kind === ColumnKind.hex) {
      return option ? this.#storeList(kind, cell, option, word) : this.#storeId(kind, cell, word);
    }
    const value = kind === ColumnKind.number ? parseNumber(cell, this.#decimal) : this.#label(column, cell, option);
    if (value === undefined) return ScanStatus.badCell;
    this.#floats[word] = value;
    return ScanStatus.done;
  }

  #label(column: number, cell: string, othersAreNegative: number): number | undefined {
    const { labels } = this.layout;
    const [low, high] = idWords(parseId(cell, this.#decimal));
    for (let at = 0; at < labels.length; at += 4) {
      if (labels[at] === column && labels[at + 1] === low && labels[at + 2] === high) return labels[at + 3];
    }
    return othersAreNegative && !isMissing(cell) ? 0 : undefined;
  }

  #storeId(kind: number, cell: string, word: number): number {
    const id = kind === ColumnKind.hex ? parseHex(cell) : parseId(cell, this.#decimal);
    if (id === undefined) return ScanStatus.badCell;
    this.records.set(idWords(id), word);
    return ScanStatus.done;
  }

  #storeList(kind: number, cell: string, separator: number, word: number): number {
    this.records.set([this.used, 0], word);
    for (const item of splitList(cell, String.fromCharCode(separator))) {
      if (isMissing(item)) continue;
      if (this.records[word + 1]++ === LONGEST_LIST) return ScanStatus.longList;
      if (this.#start + this.used + 2 > this.records.length) return ScanStatus.full;
      if (this.#storeId(kind, item, this.#start + this.used) !== ScanStatus.done) return ScanStatus.badCell;
      this.used += 2;
    }
    return ScanStatus.done;
  }
}

export function idWords(id: bigint): [number, number] {
  return [Number(BigInt.asIntN(32, id)), Number(BigInt.asIntN(32, id >> 32n))];
}

/** Appends a record for each row from the cursor on. It stops before a row that is faulty or does not fit. */
export function scanText({ text, layout, records, starts, rowOffsets, cursor }: ScanTextArgs): number {
  const writer = new RecordWriter(records, layout);
  for (let at = cursor[Cursor.offset]; ; ) {
    while (endsLine(text[at])) at++;
    cursor[Cursor.offset] = at;
    if (at === text.length) return ScanStatus.done;
    let blank = at;
    while (text[blank] === 0x20 || (layout.skipsEmptyRows && text[blank] === layout.delimiter)) blank++;
    if (blank === text.length || endsLine(text[blank])) {
      at = blank;
      continue;
    }
    const start = cursor[Cursor.words];
    if (cursor[Cursor.rows] >= starts.length || start + layout.fixedWords > records.length) return ScanStatus.full;
    const row = splitRow(text, at, layout.delimiter);
    const [status, column] = writer.write(row, at, start);
    if (status !== ScanStatus.done) {
      cursor[Cursor.faultColumn] = column;
      cursor[Cursor.rowEnd] = row.end;
      return status;
    }
    rowOffsets[cursor[Cursor.rows]] = at;
    starts[cursor[Cursor.rows]++] = start;
    cursor[Cursor.words] += writer.used;
    at = row.end;
  }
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
