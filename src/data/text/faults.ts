// What to tell the user about a bad row.
import { count, keyPath, quote } from "../../base/words.js";
import { isMissing } from "../../kernels/cells.js";
import { ColumnKind, LONGEST_LIST, ScanStatus, type TextLayout } from "../../kernels/text.js";
import type { TextFile } from "./text-file.js";

export interface Fault {
  file: TextFile;
  layout: TextLayout;
  status: number;
  column: number;
  cells: string[];
  /** Finding the line of a shuffled block takes a pass over the file before it. */
  line(): number;
}

function badCell({ file, layout, column, cells }: Fault): string {
  const cell = cells[column];
  const setting = (key: string, value: string): string =>
    `set ${keyPath(["features", file.columns[column], key])} = "${value}"`;
  switch (layout.columns[3 * column]) {
    case ColumnKind.label:
      return isMissing(cell)
        ? "the label is missing; fill it in"
        : `the label is ${quote(cell)}, but it must be one of two values (0 or 1, -1 or 1, true or false, yes or no, or data.positive and one other); correct it, name the positive value in data.positive`;
    case ColumnKind.position:
      return `${quote(cell)} is not a time from 1970 on; write Unix seconds, milliseconds or ISO 8601 (2024-05-31T23:59:00Z)`;
    case ColumnKind.hex:
      return `${quote(cell)} is not an id of up to 16 hex digits; correct it, ${setting("encoding", "auto")} for training`;
    default: {
      const otherMark = file.decimal === "." ? "," : ".";
      const hint =
        /\d/.test(cell) && cell.includes(otherMark)
          ? ` (the decimal mark here is "${file.decimal}"; data.decimal sets it)`
          : "";
      return `${quote(cell)} is not a number${hint}; write plain digits within float32's range, ${setting("type", "id")} for training`;
    }
  }
}

function problem(fault: Fault): string {
  const { file, status, column } = fault;
  switch (status) {
    case ScanStatus.ragged:
      return `the row has ${count(column, "field")} where ${file.columns.length} are expected; mend it (quote a value that holds ${quote(file.delimiter)})`;
    case ScanStatus.longList:
      return `the list has more than the limit of ${count(LONGEST_LIST, "id")}; shorten it`;
    case ScanStatus.badCell:
      return badCell(fault);
    default:
      return "a quote opens here and does not close at the end of a field; close it, double each quote inside a value";
  }
}

/** The place, the problem and its remedies, to which a caller can add one with ", or". */
export function describeFault(fault: Fault): string {
  const column = fault.status === ScanStatus.ragged ? Math.min(fault.column, fault.file.columns.length) : fault.column;
  const name = fault.file.columns[column];
  return `${fault.file.name}, line ${fault.line()}, column ${column + 1}${name ? ` (${quote(name)})` : ""}: ${problem(fault)}`;
}
