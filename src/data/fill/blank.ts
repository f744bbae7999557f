// Missing values, as records hold them.
import { ListCell } from "../../native/scan/constants.js";
import { Records } from "../records.js";
import type { DataSchema } from "../schema/data-schema.js";
import { type Field, fieldWords, itemWords, recordFields } from "../schema/fields.js";
import { fixedWords } from "../schema/record-words.js";
import { ValueRows } from "../value-rows.js";

/** The fixed words of a record in which the value of every column is missing. */
export function blankRecord(schema: DataSchema): Int32Array {
  const words = fixedWords(schema);
  const records = new Records(words);
  new ValueRows(schema, "predict").append(records, {});
  for (const field of recordFields(schema, "predict"))
    if (itemWords(field) > 0) records.words[field.word + ListCell.offset] = 0;
  return records.words.subarray(0, words);
}

/** Each word of these fields, with what it holds where the value is missing. */
export function blankWords(schema: DataSchema, fields: readonly Field[]): [word: number, value: number][] {
  if (fields.length === 0) return [];
  const blank = blankRecord(schema);
  const words = fields.flatMap((field) => Array.from({ length: fieldWords(field) }, (_, at) => field.word + at));
  return words.map((word) => [word, blank[word]]);
}
