// The rows of several files, under one list of columns.

import { InputError } from "../../base/errors.js";
import { quote } from "../../base/words.js";
import { findColumn } from "../../data/column-names.js";
import type { DataFile, Value } from "../../data/data-file.js";
import { readValues } from "../../data/formats/registry.js";
import { isDelimited } from "../../data/formats/text/text-file.js";
import { findListSpellings } from "../../data/lists/spelled-input.js";
import { columnSpelling } from "../../data/lists/spelling.js";
import type { Kernels } from "../../native/kernels.js";
import type { ConversionNotes } from "../notes.js";
import { listFault, listValue } from "./lists.js";
import type { ReadPass } from "./pass.js";
import { respellerOf } from "./respell.js";
import type { ColumnRole } from "./roles.js";

export interface RowBlock {
  /** A list is an array here, however its file spells it. */
  values: Value[][];
  /** Whether they come from delimited text, whose cells have no type. */
  areText: boolean;
  /** Their approximate size in the input. */
  bytes: number;
  /** The error for a value that cannot be converted. */
  fault(row: number, role: ColumnRole, problem: string): InputError;
}

/** Returns a function that turns a block's lists into arrays. `order` has each role's column in the file. */
async function listReader(
  file: DataFile,
  roles: readonly ColumnRole[],
  order: readonly number[],
  kernels: Kernels,
): Promise<(block: RowBlock) => void> {
  const lists = roles.flatMap((role, at) =>
    role.list && order[at] >= 0 ? [{ role, at, allowed: columnSpelling(role.list) }] : [],
  );
  const found = await findListSpellings(file, new Map(lists.map(({ at, allowed }) => [order[at], allowed])), kernels);
  return ({ values, areText, fault }) => {
    for (const { role, at, allowed } of lists) {
      for (const [row, cells] of values.entries()) {
        const list = listValue(cells[at], areText, role, found.get(order[at]) ?? allowed);
        if (typeof list === "number") throw fault(row, role, listFault(role, cells[at], list));
        cells[at] = list;
      }
    }
  };
}

export async function* readRows(
  files: readonly DataFile[],
  roles: readonly ColumnRole[],
  pass: ReadPass,
  notes: ConversionNotes,
): AsyncGenerator<RowBlock> {
  for (const file of files) {
    // Columns that share a name, or have none, are told apart by their place.
    const order = roles.map(({ name }, at) => (file.columns[at] === name ? at : findColumn(file.columns, name)));
    const isInOrder = order.length === file.columns.length && order.every((column, at) => column === at);
    const readLists = await listReader(file, roles, order, pass.kernels);
    const respellers = roles.map((role, at) => respellerOf(role, file.spellings?.[order[at]], notes));
    const before = pass.rows + pass.skipped;
    for await (const run of readValues(file, pass)) {
      const first = pass.rows + pass.skipped - before;
      const values = Array.from({ length: run.rows }, (_, row) => run.row(row));
      await pass.advance(run.rows);
      const block: RowBlock = {
        values: isInOrder ? values : values.map((row) => order.map((column) => row[column])),
        areText: isDelimited(file),
        bytes: run.bytes,
        fault: (row, role, problem) =>
          new InputError(`${file.name}, row ${first + row + 1} (${quote(role.name)}): ${problem}`),
      };
      readLists(block);
      for (const [at, respell] of respellers.entries())
        if (respell) for (const cells of block.values) cells[at] = respell(cells[at]);
      yield block;
    }
  }
  await pass.advance(0);
}
