// Columns of delimited text whose cells are objects. Their members are columns, as they are in JSON Lines. The first
// takes the place of the object, and the others follow the file's own columns.
import type { Kernels } from "../../../native/kernels.js";
import type { Decimal } from "../../../native/scan/cells.js";
import { Cursor, ScanStatus } from "../../../native/scan/constants.js";
import type { TextLayout } from "../../../native/scan/formats/text.js";
import { flatten, nestingOf } from "../../../native/scan/nested.js";
import { RecordWriter } from "../../../native/scan/record-writer.js";
import { commitRow, hasRoom, type ScanArgs } from "../../../native/scan/scanner.js";
import { findColumn } from "../../column-names.js";
import type { Hints, Value } from "../../data-file.js";
import { nestedColumns } from "../../lists/nested-columns.js";
import { parseObjectText } from "../../lists/object-text.js";
import { scanRows } from "./dialect/late-escapes.js";
import { MAX_COLUMNS } from "./header.js";

const OBJECT_START = /^(\[\s*)?\{\s*(["']|\w+=)/;

export interface ObjectCells {
  /** The columns as the file stores them, and those among them that hold objects. */
  stored: string[];
  objects: number[];
}

/** Undefined if no column has objects to take apart. `rows` are the file's first. */
export function findObjectCells(
  stored: string[],
  rows: readonly { cells: string[] }[],
  hints: Hints,
): { columns: string[]; objectCells: ObjectCells } | undefined {
  const columns = [...stored];
  const objects: number[] = [];
  for (const [column, name] of stored.entries()) {
    if (!rows.some(({ cells }) => OBJECT_START.test(cells[column] ?? ""))) continue;
    const values = rows.map(({ cells }) => ({ [name]: parseObjectText(cells[column] ?? "") }));
    const members = nestedColumns(values, hints);
    if (members.includes(name) || columns.length + members.length > MAX_COLUMNS) continue;
    // A member that the model has may be too rare for the first rows.
    const wanted = hints.features?.filter((feature) => feature.startsWith(`${name}.`)) ?? [];
    const [first, ...others] = [...new Set([...members, ...wanted])].filter((one) => findColumn(stored, one) < 0);
    if (first === undefined) continue;
    objects.push(column);
    columns[column] = first;
    columns.push(...others);
  }
  return objects.length === 0 ? undefined : { columns, objectCells: { stored, objects } };
}

/** Returns a function that gives a row's values from its cells. A cell that is no object becomes a value that every
 * column refuses. */
export function objectUnpacker(columns: string[], { stored, objects }: ObjectCells): (cells: string[]) => Value[] {
  const nesting = nestingOf(new Set(columns));
  return (cells) => {
    const row = Object.fromEntries(objects.map((at) => [stored[at], parseObjectText(cells[at] ?? "")]));
    const members = flatten(row, nesting);
    return columns.map((name, at) => {
      if (at < stored.length && !objects.includes(at)) return cells[at];
      return members.has(stored[at]) ? [[cells[at]]] : members.get(name);
    });
  };
}

/** As `scanRows`. The kernel finds each row, by the file's `shape`, and `valuesAt` gives its values. */
export function scanObjectRows(
  args: ScanArgs<TextLayout>,
  shape: TextLayout,
  valuesAt: (offset: number) => Value[],
  kernels: Kernels,
): number {
  const { text, layout, records, cursor } = args;
  const writer = new RecordWriter(layout, String.fromCharCode(layout.decimal) as Decimal);
  const [starts, rowOffsets, found] = [1, 1, Cursor.length].map((length) => new Int32Array(length));
  const rowLayout = { ...shape, skipsEmptyRows: layout.skipsEmptyRows, countsOnly: layout.countsOnly };
  while (hasRoom(args)) {
    found.fill(0)[Cursor.offset] = cursor[Cursor.offset];
    const status = scanRows({ text, layout: rowLayout, records, starts, rowOffsets, cursor: found }, kernels);
    if (found[Cursor.rows] === 0) {
      for (const word of [Cursor.offset, Cursor.faultColumn, Cursor.rowEnd]) cursor[word] = found[word];
      return status;
    }
    cursor[Cursor.offset] = rowOffsets[0];
    const written = writer.write(layout.countsOnly ? [] : valuesAt(rowOffsets[0]), records, cursor[Cursor.words]);
    if (written !== ScanStatus.done) {
      cursor[Cursor.faultColumn] = writer.faultColumn;
      cursor[Cursor.rowEnd] = found[Cursor.offset];
      return written;
    }
    commitRow(args, writer.used);
    cursor[Cursor.offset] = found[Cursor.offset];
  }
  return ScanStatus.full;
}
