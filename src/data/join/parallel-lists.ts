// A side table's list that is parallel to another of its lists, as categories are to items, fits only those items.
import { ListCell } from "../../native/scan/constants.js";
import { setList } from "../../native/scan/record.js";
import type { DataSchema } from "../schema/data-schema.js";
import { recordFields } from "../schema/fields.js";
import { fixedWords } from "../schema/record-words.js";
import type { SideTable } from "./side-table.js";

/** The ids of the list at `word` of the record at `start`. */
function idsOf(records: Int32Array, start: number, word: number): Int32Array {
  const first = start + records[start + word + ListCell.offset];
  return records.subarray(first, first + 2 * records[start + word + ListCell.count]);
}

const areEqual = (a: Int32Array, b: Int32Array): boolean =>
  a.length === b.length && a.every((word, at) => word === b[at]);

function wordsByColumn(schema: DataSchema): Map<string | undefined, number> {
  return new Map(recordFields(schema, "predict").map(({ name, word }) => [name, word]));
}

/**
 * Returns a function to call before rows are filled from the table, with each one's row there in `found`. A row that
 * brings other items than the table's gets an empty list for each parallel one that it lacks, so that none is filled in.
 */
export function parallelListGuard(
  schema: DataSchema,
  table: SideTable,
): (records: Int32Array, starts: Int32Array, found: Int32Array) => void {
  const [inRow, inTable, end] = [wordsByColumn(schema), wordsByColumn(table.schema), fixedWords(schema)];
  const pairs = table.schema.columns.flatMap((column) => {
    if (column.type !== "ids" || !inTable.has(column.parallelTo)) return [];
    const [list, items] = [inRow.get(column.name), inRow.get(column.parallelTo)] as number[];
    return [{ list, items, tableItems: inTable.get(column.parallelTo) as number }];
  });
  return (records, starts, found) => {
    const has = (start: number, word: number): boolean => records[start + word + ListCell.offset] !== 0;
    for (const { list, items, tableItems } of pairs) {
      for (let row = 0; row < starts.length; row++) {
        const start = starts[row];
        if (found[row] < 0 || !has(start, items) || has(start, list)) continue;
        if (!areEqual(idsOf(records, start, items), idsOf(table.index.records, found[row], tableItems)))
          setList(records, start + list, end, 0);
      }
    }
  };
}
