// A side table in memory: its rows as records, one after another, then the slots of their index, then two counts.
import type { FillKernels } from "../../native/fill/kernels.js";
import type { KeyedRecords, KeyIndex } from "../../native/fill/key-index.js";
import type { ParsedColumn } from "../column-types.js";
import { type DataSchema, fieldWords, recordFields } from "../fields.js";
import type { Join } from "./join.js";

/** The last words of a packed table. */
export const TableEnd = { rows: 0, slots: 1, length: 2 } as const;

/** The layout of a side table's records. Its columns are parsed as the model's are, and have the model's names. */
export function tableSchema({ columns, valueEncoding }: DataSchema, join: Join): DataSchema {
  const byName = new Map(columns.map((column) => [column.name, column]));
  const own = [...join.keys, ...join.columns].map(({ column }) => byName.get(column) as ParsedColumn);
  return { header: own.map(({ name }) => name), columns: own, valueEncoding, labels: [] };
}

/** Where the words of a join's key lie in the records of a schema. */
export function keyWordsOf(schema: DataSchema, { keys }: Pick<Join, "keys">): Int32Array {
  const fields = recordFields(schema, "predict");
  const words = keys.flatMap(({ column }) =>
    fields
      .filter(({ name }) => name === column)
      .flatMap((field) => Array.from({ length: fieldWords(field) }, (_, at) => field.word + at)),
  );
  return Int32Array.from(words);
}

export class SideTable {
  /** The layout of its records. */
  readonly schema: DataSchema;
  readonly rows: number;
  readonly index: KeyIndex;

  constructor(
    model: DataSchema,
    join: Join,
    packed: Int32Array,
    private readonly kernels: FillKernels,
  ) {
    const end = packed.length - TableEnd.length;
    const firstSlot = end - packed[end + TableEnd.slots];
    this.schema = tableSchema(model, join);
    this.rows = packed[end + TableEnd.rows];
    this.index = {
      records: packed.subarray(0, firstSlot),
      keyWords: keyWordsOf(this.schema, join),
      slots: packed.subarray(firstSlot, end),
    };
  }

  /** Sets `found` to the start in `index.records` of each key's row, or to -1. Returns how many keys have no row. */
  lookUp(keys: KeyedRecords, starts: Int32Array, found: Int32Array): number {
    return this.kernels.findRecords({ ...keys, index: this.index, starts, found });
  }
}
