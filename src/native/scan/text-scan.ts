// Lines of text to row records.
import type { Decimal } from "./cells.js";
import { RecordWriter, type Value } from "./record-writer.js";
import { endsLine, lineEnd, splitRow } from "./split-row.js";
import { Cursor, type RecordLayout, type ScanArgs, ScanStatus, splitNames, type TextLayout } from "./text.js";

const [TAB, SPACE] = [0x09, 0x20];
/** DOS ends a file with it. */
const CONTROL_Z = 0x1a;

export function hasRoom({ layout, records, starts, cursor }: ScanArgs<RecordLayout>): boolean {
  return cursor[Cursor.rows] < starts.length && cursor[Cursor.words] + layout.fixedWords <= records.length;
}

/** Counts the record just written, of the row at the cursor. */
export function commit({ starts, rowOffsets, cursor }: ScanArgs<RecordLayout>, words: number): void {
  rowOffsets[cursor[Cursor.rows]] = cursor[Cursor.offset];
  starts[cursor[Cursor.rows]++] = cursor[Cursor.words];
  cursor[Cursor.words] += words;
}

/** Moves the cursor to the next line that holds more than spaces and `filler`. False at the end. */
function findRow({ text, cursor }: ScanArgs<RecordLayout>, filler: number): boolean {
  for (let at = cursor[Cursor.offset]; ; ) {
    while (endsLine(text[at])) at++;
    cursor[Cursor.offset] = at;
    if (at === text.length) return false;
    while (text[at] === SPACE || text[at] === filler || text[at] === CONTROL_Z) at++;
    if (at < text.length && !endsLine(text[at])) return true;
  }
}

/** Appends a record for each row from the cursor on. It stops before a row that is faulty or does not fit. */
export function scanText(args: ScanArgs<TextLayout>): number {
  const { text, layout, records, cursor } = args;
  const writer = new RecordWriter(layout, String.fromCharCode(layout.decimal) as Decimal);
  const names = splitNames(layout);
  const isHeader = (cells: string[]): boolean =>
    cells.length === names.length && cells.every((cell, at) => cell.replace(/^\ufeff/, "") === names[at]);
  while (findRow(args, layout.skipsEmptyRows ? layout.delimiter : SPACE)) {
    if (!hasRoom(args)) return ScanStatus.full;
    const { cells, end, fault } = splitRow(text, cursor[Cursor.offset], layout.delimiter);
    if (fault || !isHeader(cells)) {
      const isRagged = cells.length !== layout.columns.length / 3 && !layout.skims;
      let status: number = ScanStatus.ragged;
      if (fault) status = fault === "open" ? ScanStatus.openQuote : ScanStatus.strayQuote;
      else if (!isRagged) status = writer.write(cells, records, cursor[Cursor.words]);
      if (status !== ScanStatus.done) {
        cursor[Cursor.faultColumn] = fault || isRagged ? cells.length : writer.faultColumn;
        cursor[Cursor.rowEnd] = end;
        return status;
      }
      commit(args, writer.used);
    }
    cursor[Cursor.offset] = end;
  }
  return ScanStatus.done;
}

/** A row's values under their columns' names. */
export type Entries = Map<string, Value>;

/** Its message is a problem and a remedy. `column` counts characters from 1. */
export class MalformedRow extends Error {
  constructor(
    message: string,
    readonly column?: number,
  ) {
    super(message);
  }
}

export function unlessMalformed<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof MalformedRow) return undefined;
    throw error;
  }
}

/** Undefined if the row has another name. */
export function valuesByName(row: Entries, names: readonly string[]): Value[] | undefined {
  return names.filter((name) => row.has(name)).length === row.size ? names.map((name) => row.get(name)) : undefined;
}

/**
 * Appends a record for each line from the cursor on, but for those that start with `comment`. It stops before a row
 * that does not fit, or that it leaves to its caller. A native scanner leaves more: whatever is rarely written.
 */
export function scanLines(
  args: ScanArgs<RecordLayout>,
  valuesOf: (line: string) => Value[] | undefined,
  comment?: number,
): number {
  const { text, layout, records, cursor } = args;
  const writer = new RecordWriter(layout);
  while (findRow(args, TAB)) {
    const [at, end] = [cursor[Cursor.offset], lineEnd(text, cursor[Cursor.offset])];
    if (text[at] !== comment) {
      if (!hasRoom(args)) return ScanStatus.full;
      const values = layout.skims ? [] : unlessMalformed(() => valuesOf(text.toString("utf8", at, end)));
      const status = values ? writer.write(values, records, cursor[Cursor.words]) : ScanStatus.badCell;
      if (status !== ScanStatus.done) return status;
      commit(args, writer.used);
    }
    cursor[Cursor.offset] = end;
  }
  return ScanStatus.done;
}
