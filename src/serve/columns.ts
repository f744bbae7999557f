import type { Schema } from "../features/schema.js";

/** A column that a model reads. `type` and `encoding` are as in the config's `features`. */
export interface RequestColumn {
  name: string;
  type: "number" | "id" | "ids";
  encoding?: "auto" | "hex";
}

export function columnsOf({ columns }: Schema): RequestColumn[] {
  return columns.map((column) =>
    column.type === "number"
      ? { name: column.name, type: column.type }
      : { name: column.name, type: column.type, encoding: column.encoding },
  );
}
