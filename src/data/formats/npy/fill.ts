// Puts a block's columns into records, which all have the same length.

import { asFloats, asWords } from "../../../base/arrays.js";
import { InputError } from "../../../base/errors.js";
import { count, quote } from "../../../base/words.js";
import { ScanStatus } from "../../../native/scan/constants.js";
import { setList } from "../../../native/scan/record.js";
import { RecordWriter } from "../../../native/scan/record-writer.js";
import type { Input, InputField, Value } from "../../data-file.js";
import { itemWords } from "../../schema/fields.js";
import { recordLayout } from "../layout.js";
import { type DayColumn, valueAt } from "./block.js";

/** The block's rows from `first` go to the records from the word `start`. */
interface RowSpan {
  first: number;
  rows: number;
  words: Int32Array;
  start: number;
}

type Copier = (span: RowSpan, length: number) => void;

function copyNumbers({ values, start, stride }: DayColumn, word: number): Copier {
  const numbers = values as Float32Array;
  return (span, length) => {
    const floats = asFloats(span.words);
    for (let row = 0; row < span.rows; row++)
      floats[span.start + row * length + word] = numbers[start + (span.first + row) * stride];
  };
}

/** `size` is the words of an id in `ids`. A list's ids go to the word `listStart`. */
function copyIds(column: DayColumn, ids: Int32Array, size: number, field: InputField, listStart?: number): Copier {
  const { start, stride, width } = column;
  const isHex = field.kind === "id" && field.encoding === "hex";
  return ({ first, rows, words, start: firstRecord }, length) => {
    for (let row = 0, record = firstRecord; row < rows; row++, record += length) {
      if (listStart !== undefined) setList(words, record + field.word, listStart, width);
      let from = size * (start + (first + row) * stride);
      for (let to = record + (listStart ?? field.word), end = to + 2 * width; to < end; to += 2, from += size) {
        const sign = ids[from] >> 31;
        const high = size === 1 ? sign : ids[from + 1];
        words[to] = ids[from];
        words[to + 1] = isHex && high === sign ? 0 : high;
      }
    }
  };
}

/** The usual columns are copied whole. Labels, and whatever needs checking, go row by row. */
export class BlockFiller {
  /** The words of a record, with its lists. */
  readonly length: number;
  readonly #copiers: Copier[] = [];
  readonly #checked: InputField[] = [];
  readonly #writer: RecordWriter;

  constructor(
    { fields, fixedWords }: Input,
    private readonly columns: readonly DayColumn[],
  ) {
    let [copiedWords, checkedWords] = [fixedWords, 0];
    for (const field of fields) {
      const column = columns[field.column];
      const { values, width } = column;
      const listWords = itemWords(field) * width;
      if (listWords === 0 && width > 1)
        throw new InputError(
          `${column.name}: ${quote(field.name)} has ${count(width, "id")} in each row, but is read as one value; give one-hot days, or train with its type as "ids"`,
        );
      if (
        field.kind === "id" &&
        listWords <= 2 * width &&
        (values instanceof Int32Array || values instanceof BigInt64Array)
      ) {
        const ids = values instanceof Int32Array ? values : asWords(values);
        this.#copiers.push(
          copyIds(column, ids, ids.length / values.length, field, listWords ? copiedWords : undefined),
        );
        copiedWords += listWords;
      } else if (field.kind === "number" && column.areFiniteFloats) this.#copiers.push(copyNumbers(column, field.word));
      else {
        this.#checked.push(field);
        checkedWords += listWords;
      }
    }
    this.length = copiedWords + checkedWords;
    this.#writer = new RecordWriter(recordLayout({ fields: this.#checked, fixedWords: copiedWords }, columns.length));
  }

  /** Stops before a faulty row. Returns the rows filled, and the fault. */
  fill(span: RowSpan): { rows: number; fault?: { column: number; status: number } } {
    const values: Value[] = [];
    let [rows, status]: number[] = [0, ScanStatus.done];
    for (; rows < span.rows; rows++) {
      for (const { column } of this.#checked) values[column] = valueAt(this.columns[column], span.first + rows);
      status = this.#writer.write(values, span.words, span.start + rows * this.length);
      if (status !== ScanStatus.done) break;
    }
    for (const copy of this.#copiers) copy({ ...span, rows }, this.length);
    return rows === span.rows ? { rows } : { rows, fault: { column: this.#writer.faultColumn, status } };
  }
}
