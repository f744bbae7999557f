// Lines of text to row records.
import type { Decimal } from "./cells.js";
import { RecordWriter } from "./record-writer.js";
import { endsLine, splitRow } from "./split-row.js";
import { Cursor, type RecordLayout, type ScanArgs, ScanStatus, splitNames, type TextLayout } from "./text.js";

const SPACE = 0x20;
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
export function findRow({ text, cursor }: ScanArgs<RecordLayout>, filler: number): boolean {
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
