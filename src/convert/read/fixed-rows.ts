// Rows for the formats whose every row has the same labels, numbers and count of ids. They pass through the readers
// of training, so their values are the ones that a model would see.
import { asFloats, sum } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { count, quote } from "../../base/words.js";
import { type IdColumn, type ParsedColumn, VALUE_ENCODING } from "../../data/column-types.js";
import { schemaInput } from "../../data/columns.js";
import type { DataFile } from "../../data/data-file.js";
import { loadFormat } from "../../data/formats/registry.js";
import type { Label } from "../../data/label.js";
import { Records } from "../../data/records.js";
import type { DataSchema } from "../../data/schema/data-schema.js";
import type { ReadPass } from "./pass.js";

const PIECE_ROWS = 4096;

export interface FixedColumns {
  labels: Label[];
  numbers: string[];
  ids: IdColumn[];
}

/** Values lie row by row. */
export interface FixedRows {
  rows: number;
  labels: Float32Array;
  /** NaN where missing. */
  numbers: Float32Array;
  /** Low and high words. */
  ids: Int32Array;
  /** The ids that each feature has in a row. */
  widths: number[];
  /** "FILE, row N", for messages. */
  place(row: number): string;
}

function gather(records: Records, columns: FixedColumns, widths: number[], place: FixedRows["place"]): FixedRows {
  const { rows, words, starts } = records;
  const [floats, labelCount, numberCount] = [asFloats(words), columns.labels.length, columns.numbers.length];
  const [labels, numbers] = [labelCount, numberCount].map((width) => new Float32Array(rows * width));
  const ids = new Int32Array(2 * rows * sum(widths));
  const isList = columns.ids.map(({ type }) => type === "ids");
  for (let row = 0, to = 0; row < rows; row++) {
    let cell = starts[row];
    for (let at = 0; at < labelCount; at++) labels[row * labelCount + at] = floats[cell++];
    for (let at = 0; at < numberCount; at++) numbers[row * numberCount + at] = floats[cell++];
    for (let feature = 0; feature < widths.length; feature++, cell += 2) {
      const length = isList[feature] ? words[cell + 1] : 1;
      if (length !== widths[feature] || length === 0)
        throw new InputError(
          `${place(row)}: ${quote(columns.ids[feature].name)} has ${count(length, "id")}, but this format needs as many in every row as in the first, and at least one; convert to Parquet, JSON Lines or plain TFRecord`,
        );
      const from = isList[feature] ? starts[row] + words[cell] : cell;
      for (let word = 0; word < 2 * length; word++) ids[to++] = words[from + word];
    }
  }
  return { rows, labels, numbers, ids, widths, place };
}

export async function* readFixedRows(
  files: readonly DataFile[],
  columns: FixedColumns,
  pass: ReadPass,
): AsyncGenerator<FixedRows> {
  const schema: DataSchema = {
    header: [],
    valueEncoding: VALUE_ENCODING,
    labels: columns.labels,
    columns: [...columns.numbers.map((name): ParsedColumn => ({ name, type: "number" })), ...columns.ids],
  };
  const firstId = columns.labels.length + columns.numbers.length;
  let widths: number[] | undefined;
  for (const file of files) {
    const [format, input] = [await loadFormat(file.format), schemaInput(file, schema, "evaluate")];
    const records = new Records(input.fixedWords);
    let before = 0;
    const take = async (): Promise<FixedRows> => {
      await pass.advance(records.rows);
      const first = before;
      widths ??= columns.ids.map(({ type }, at) =>
        type === "id" ? 1 : records.words[records.starts[0] + firstId + 2 * at + 1],
      );
      const piece = gather(records, columns, widths, (row) => `${file.name}, row ${first + row + 1}`);
      before += records.rows;
      [records.rows, records.used] = [0, 0];
      return piece;
    };
    for (let block = 0; block < file.blocks; block++) {
      const reader = format.read(input, block, pass);
      try {
        while (await reader.read(records, PIECE_ROWS)) yield await take();
      } finally {
        await reader.close();
      }
    }
    if (records.rows > 0) yield await take();
  }
  await pass.advance(0);
}
