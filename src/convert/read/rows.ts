// The rows of several files, under one list of columns.
import { InputError } from "../../base/errors.js";
import { quote } from "../../base/words.js";
import { findColumn } from "../../data/column-names.js";
import type { DataFile, Value } from "../../data/data-file.js";
import { readValues } from "../../data/formats/registry.js";
import { isDelimited } from "../../data/formats/text/text-file.js";
import type { ReadPass } from "./pass.js";
import type { ColumnRole } from "./roles.js";

export interface RowBlock {
  values: Value[][];
  /** Whether they come from delimited text, whose cells have no type. */
  areText: boolean;
  /** Their approximate size in the input. */
  bytes: number;
  /** The error for a value that cannot be converted. */
  fault(row: number, role: ColumnRole, problem: string): InputError;
}

export async function* readRows(
  files: readonly DataFile[],
  roles: readonly ColumnRole[],
  pass: ReadPass,
): AsyncGenerator<RowBlock> {
  for (const file of files) {
    // Columns that share a name, or have none, are told apart by their place.
    const order = roles.map(({ name }, at) => (file.columns[at] === name ? at : findColumn(file.columns, name)));
    const isInOrder = order.length === file.columns.length && order.every((column, at) => column === at);
    const before = pass.rows + pass.skipped;
    for await (const run of readValues(file, pass)) {
      const first = pass.rows + pass.skipped - before;
      const values = Array.from({ length: run.rows }, (_, row) => run.row(row));
      await pass.advance(run.rows);
      yield {
        values: isInOrder ? values : values.map((row) => order.map((column) => row[column])),
        areText: isDelimited(file),
        bytes: run.bytes,
        fault: (row, role, problem) =>
          new InputError(`${file.name}, row ${first + row + 1} (${quote(role.name)}): ${problem}`),
      };
    }
  }
  await pass.advance(0);
}
