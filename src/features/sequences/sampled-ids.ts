import { type IdColumn, VALUE_ENCODING } from "../../data/column-types.js";
import { Records } from "../../data/records.js";
import type { DataSchema } from "../../data/schema/data-schema.js";
import { fixedWords } from "../../data/schema/record-words.js";
import { CellError, ValueRows } from "../../data/value-rows.js";
import { ListCell } from "../../native/scan/constants.js";

/** The ids in each sampled cell, as training will read them. A missing or bad cell has none. */
export function sampledIds(column: IdColumn, cells: readonly string[]): bigint[][] {
  const schema: DataSchema = { header: [column.name], columns: [column], labels: [], valueEncoding: VALUE_ENCODING };
  const [writer, records] = [new ValueRows(schema, "predict"), new Records(fixedWords(schema))];
  const idsOf = (cell: string): bigint[] => {
    records.clear();
    try {
      writer.append(records, { [column.name]: cell });
    } catch (error) {
      if (error instanceof CellError) return [];
      throw error;
    }
    const { words } = records;
    const idAt = (at: number): bigint => (BigInt(words[at + 1]) << 32n) | BigInt(words[at] >>> 0);
    if (column.type === "id") return [idAt(0)];
    return Array.from({ length: words[ListCell.count] }, (_, item) => idAt(words[ListCell.offset] + 2 * item));
  };
  const [missing] = idsOf("");
  return cells.map((cell) => idsOf(cell).filter((id) => id !== missing));
}
