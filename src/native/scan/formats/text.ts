// Delimited text to records.
import type { Decimal } from "../cells.js";
import { Cursor, ScanStatus } from "../constants.js";
import { columnCount, type RecordLayout, splitNames } from "../record.js";
import { RecordWriter } from "../record-writer.js";
import { commitRow, findRow, hasRoom, type ScanArgs } from "../scanner.js";
import { type RowSyntax, splitRow } from "./split-row.js";

const [TAB, SPACE] = [0x09, 0x20];

/** A row that repeats `names` is a header, as in files joined end to end. */
export interface TextLayout extends RecordLayout, RowSyntax {
  /** A character code. */
  decimal: number;
  /** Whether a line of nothing but delimiters is blank. */
  skipsEmptyRows: boolean;
}

/** What a blank line may hold beside spaces. */
function fillerOf({ delimiter, skipsEmptyRows }: TextLayout): number {
  if (delimiter.length === 0) return TAB;
  return skipsEmptyRows && delimiter.every((byte) => byte === delimiter[0]) ? delimiter[0] : SPACE;
}

/** Appends a record for each row from the cursor on. It stops before a row that is faulty or does not fit. */
export function scanText(args: ScanArgs<TextLayout>): number {
  const { text, layout, records, cursor } = args;
  const writer = new RecordWriter(layout, String.fromCharCode(layout.decimal) as Decimal);
  const names = splitNames(layout);
  const isHeader = (cells: string[]): boolean =>
    cells.length === names.length && cells.every((cell, at) => cell.replace(/^\ufeff/, "") === names[at]);
  while (findRow(args, fillerOf(layout))) {
    if (!hasRoom(args)) return ScanStatus.full;
    const { cells, end, fault } = splitRow(text, cursor[Cursor.offset], layout);
    if (fault || !isHeader(cells)) {
      const isRagged = cells.length !== columnCount(layout) && !layout.countsOnly;
      let status: number = ScanStatus.ragged;
      if (fault) status = fault === "open" ? ScanStatus.incomplete : ScanStatus.strayQuote;
      else if (!isRagged) status = writer.write(cells, records, cursor[Cursor.words]);
      if (status !== ScanStatus.done) {
        cursor[Cursor.faultColumn] = fault || isRagged ? cells.length : writer.faultColumn;
        cursor[Cursor.rowEnd] = end;
        return status;
      }
      commitRow(args, writer.used);
    }
    cursor[Cursor.offset] = end;
  }
  return ScanStatus.done;
}
