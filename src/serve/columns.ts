import type { ColumnType, IdColumn } from "../data/column-types.js";
import type { Schema } from "../features/schema.js";

/** A column that a model reads. `type` and `encoding` are as in the config's `features`. */
export interface RequestColumn {
  name: string;
  type: ColumnType;
  encoding?: IdColumn["encoding"];
}

export function columnsOf({ columns }: Schema): RequestColumn[] {
  return columns.map((column) =>
    "encoding" in column
      ? { name: column.name, type: column.type, encoding: column.encoding }
      : { name: column.name, type: column.type },
  );
}
