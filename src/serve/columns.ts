import type { ColumnType, IdColumn } from "../data/column-types.js";
import type { Schema } from "../features/schema.js";

/** A column that a model reads. `type` and `encoding` are as in the config's `features`. */
export interface RequestColumn {
  name: string;
  type: ColumnType;
  encoding?: IdColumn["encoding"];
  /** Present if a list's ids have weights. */
  weighted?: true;
  /** Of a vector. */
  width?: number;
}

export function columnsOf({ columns }: Schema): RequestColumn[] {
  return columns.map((column) => ({
    name: column.name,
    type: column.type,
    ...("encoding" in column && { encoding: column.encoding }),
    ...(column.type === "ids" && column.weighted && { weighted: true as const }),
    ...(column.type === "vector" && { width: column.width }),
  }));
}
