// The rows of several files, under one list of columns.
import { InputError } from "../../base/errors.js";
import { count, type Log, listOf, quote } from "../../base/words.js";
import { findColumn } from "../../data/column-names.js";
import type { DataFile, Value } from "../../data/data-file.js";
import { readValues } from "../../data/formats/registry.js";
import { isDelimited } from "../../data/formats/text/text-file.js";
import type { Reading } from "./reading.js";
import type { Role } from "./roles.js";

export interface Rows {
  values: Value[][];
  /** Whether they come from delimited text, whose cells have no type. */
  areText: boolean;
  /** About how much of the input they stand for. */
  bytes: number;
  /** The error for a value that cannot be converted. */
  fault(row: number, role: Role, problem: string): InputError;
}

export async function* readRows(
  files: readonly DataFile[],
  roles: readonly Role[],
  reading: Reading,
): AsyncGenerator<Rows> {
  for (const file of files) {
    // Columns that share a name, or have none, are told apart by their place.
    const order = roles.map(({ name }, at) => (file.columns[at] === name ? at : findColumn(file.columns, name)));
    const isInOrder = order.length === file.columns.length && order.every((column, at) => column === at);
    const before = reading.rows + reading.skipped;
    for await (const run of readValues(file, reading)) {
      const first = reading.rows + reading.skipped - before;
      const values = Array.from({ length: run.rows }, (_, row) => run.row(row));
      await reading.advance(run.rows);
      yield {
        values: isInOrder ? values : values.map((row) => order.map((column) => row[column])),
        areText: isDelimited(file),
        bytes: run.bytes,
        fault: (row, role, problem) =>
          new InputError(`${file.name}, row ${first + row + 1} (${quote(role.name)}): ${problem}`),
      };
    }
  }
  await reading.advance(0);
}

/** What a target could not hold as it was, to be told once at the end. */
export class Losses {
  readonly #found = new Map<string, { values: number; columns: Set<string> }>();
  readonly #notes: string[] = [];

  /** `what` goes on from "3 values of price: ". */
  count(what: string, column: string, values = 1): void {
    const entry = this.#found.get(what) ?? { values: 0, columns: new Set() };
    entry.values += values;
    if (values > 0) this.#found.set(what, entry).get(what)?.columns.add(column);
  }

  note(line: string): void {
    this.#notes.push(line);
  }

  tell(log: Log): string[] {
    const counted = [...this.#found].map(
      ([what, { values, columns }]) => `${count(values, "value")} of ${listOf([...columns], 4)}: ${what}.`,
    );
    const lines = [...this.#notes, ...counted];
    for (const line of lines) log(line);
    return lines;
  }
}
