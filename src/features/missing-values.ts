// Counts a batch's missing values while its columns are at hand. The features made from them no longer show it.
import { asFloats, grown } from "../base/arrays.js";
import type { IdColumn } from "../data/column-types.js";
import type { Batch } from "../data/loader/batch.js";
import { type DataSchema, idColumns, numberColumns } from "../data/schema/data-schema.js";
import { recordFields, type Use } from "../data/schema/fields.js";
import { MISSING_TIME_HIGH } from "../native/scan/constants.js";
import { idWords } from "../native/scan/record.js";
import { parseId } from "../native/scan/values/ids.js";
import type { ColumnValues } from "./encoding-plan.js";

/** Training needs only an estimate, so its reader looks at no more of a batch than this. */
const TRAINING_ROWS = 64;

/** The low and the high word of the id that a missing cell is read as. */
export function missingId({ encoding }: IdColumn): readonly number[] {
  return encoding === "hex" ? [0, 0] : idWords(parseId(""));
}

type Count = (columns: ColumnValues, batchRows: number, rows: number) => number;

function countOfNumbers(column: number, width: number): Count {
  return ({ numbers }, _, rows) => {
    let missing = 0;
    for (let row = 0; row < rows; row++) missing += Number(Number.isNaN(numbers[row * width + column]));
    return missing;
  };
}

function countOfIds(column: number, [low, high]: readonly number[]): Count {
  return ({ ids, offsets }, batchRows, rows) => {
    const first = 2 * offsets[column * batchRows];
    let missing = 0;
    for (let at = first; at < first + 2 * rows; at += 2)
      missing += Number(((ids[at] ^ low) | (ids[at + 1] ^ high)) === 0);
    return missing;
  };
}

function countOfLists(column: number): Count {
  return ({ offsets }, batchRows, rows) => {
    const first = column * batchRows;
    let missing = 0;
    for (let bag = first; bag < first + rows; bag++) missing += Number(offsets[bag] === offsets[bag + 1]);
    return missing;
  };
}

function countOfVectors(word: number, width: number): Count {
  return ({ records, starts }, _, rows) => {
    const floats = asFloats(records);
    let missing = 0;
    for (let row = 0; row < rows; row++) {
      let at = 0;
      while (at < width && Number.isNaN(floats[starts[row] + word + at])) at++;
      missing += Number(at === width);
    }
    return missing;
  };
}

export class MissingValues {
  /** In the order of the schema's columns. */
  readonly #counts: Count[];

  constructor(schema: DataSchema) {
    const numbers = numberColumns(schema);
    const byName = new Map<string, Count>();
    for (const [at, { name }] of numbers.entries()) byName.set(name, countOfNumbers(at, numbers.length));
    for (const [at, column] of idColumns(schema).entries()) {
      if (column.type === "time") byName.set(column.name, countOfIds(at, [0, MISSING_TIME_HIGH]));
      else byName.set(column.name, column.type === "id" ? countOfIds(at, missingId(column)) : countOfLists(at));
    }
    for (const field of recordFields(schema, "predict"))
      if (field.kind === "vector") byName.set(field.name, countOfVectors(field.word, field.width));
    this.#counts = schema.columns.map(({ name }) => byName.get(name) as Count);
  }

  /** Sets the batch's `missing` and `checkedRows`. */
  count(columns: ColumnValues, batch: Batch, use: Use): void {
    const counts = this.#counts;
    batch.checkedRows = use === "train" ? Math.min(TRAINING_ROWS, batch.rows) : batch.rows;
    batch.missing = grown(batch.missing, counts.length);
    for (let at = 0; at < counts.length; at++) batch.missing[at] = counts[at](columns, batch.rows, batch.checkedRows);
  }
}
