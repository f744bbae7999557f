// What to tell the user about a bad row of delimited text.
import { count, quote } from "../../../base/words.js";
import { ScanStatus } from "../../../native/scan/text.js";
import type { Input } from "../../data-file.js";
import type { Field } from "../../fields.js";
import { cellProblem, LONG_LIST } from "../problems.js";
import type { TextFile } from "./text-file.js";

interface Fault {
  input: Input<TextFile>;
  status: number;
  column: number;
  cells: string[];
  line: number;
}

function badCell({ input: { file, fields }, column, cells }: Fault): string {
  const cell = cells[column];
  const hasOtherMark = /\d/.test(cell) && cell.includes(file.decimal === "." ? "," : ".");
  const hint = hasOtherMark ? ` (the decimal mark here is "${file.decimal}"; data.decimal sets it)` : "";
  return cellProblem(fields.find((field) => field.column === column) as Field, cell, hint);
}

function problem(fault: Fault): string {
  const { file } = fault.input;
  switch (fault.status) {
    case ScanStatus.ragged:
      return `the row has ${count(fault.column, "field")} where ${file.columns.length} are expected; mend it (quote a value that holds ${quote(file.delimiter)})`;
    case ScanStatus.longList:
      return LONG_LIST;
    case ScanStatus.badCell:
      return badCell(fault);
    default:
      return "a quote opens here and does not close at the end of a field; close it, double each quote inside a value";
  }
}

export function describeFault(fault: Fault): string {
  const { file } = fault.input;
  const column = fault.status === ScanStatus.ragged ? Math.min(fault.column, file.columns.length) : fault.column;
  const name = file.columns[column];
  return `${file.name}, line ${fault.line}, column ${column + 1}${name ? ` (${quote(name)})` : ""}: ${problem(fault)}`;
}
