// What the scanners share: their arguments, the cursor, and rows that name their columns.
import { endsLine, lineEnd } from "./cells.js";
import { Cursor, ScanStatus } from "./constants.js";
import type { RecordLayout } from "./record.js";
import { RecordWriter, type Value } from "./record-writer.js";

export interface ScanArgs<Layout extends RecordLayout> {
  /** UTF-8, or a binary format's bytes. */
  text: Buffer;
  layout: Layout;
  records: Int32Array;
  /** Receives the first word of each record. */
  starts: Int32Array;
  /** Receives where each row starts in the text. */
  rowOffsets?: Int32Array;
  /** A `Cursor`, which the scan moves on. */
  cursor: Int32Array;
}

const [TAB, SPACE] = [0x09, 0x20];
/** DOS ends a file with it. */
const CONTROL_Z = 0x1a;

export function hasRoom({ layout, records, starts, cursor }: ScanArgs<RecordLayout>): boolean {
  return cursor[Cursor.rows] < starts.length && cursor[Cursor.words] + layout.fixedWords <= records.length;
}

/** Counts the record just written, of the row at the cursor. */
export function commitRow({ starts, rowOffsets, cursor }: ScanArgs<RecordLayout>, words: number): void {
  if (rowOffsets) rowOffsets[cursor[Cursor.rows]] = cursor[Cursor.offset];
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

/** A row's values under their columns' names. */
export type Entries = Map<string, Value>;

/** `column` counts characters from 1. */
export class MalformedRow extends Error {
  constructor(
    readonly finding: string,
    readonly remedy: string,
    readonly column?: number,
  ) {
    super(`${finding}; ${remedy}`);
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
 * that does not fit, or that it leaves to its caller. A native scanner also leaves rare spellings of values.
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
      const values = layout.countsOnly ? [] : unlessMalformed(() => valuesOf(text.toString("utf8", at, end)));
      const status = values ? writer.write(values, records, cursor[Cursor.words]) : ScanStatus.badCell;
      if (status !== ScanStatus.done) return status;
      commitRow(args, writer.used);
    }
    cursor[Cursor.offset] = end;
  }
  return ScanStatus.done;
}
