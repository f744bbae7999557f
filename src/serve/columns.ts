import type { Schema } from "../features/schema.js";

/** A column that a model reads. `type` and `encoding` are as in the config's `features`. */
export interface Column {
  name: string;
  type: "number" | "id" | "ids";
  encoding?: "auto" | "hex";
}

export function columnsOf({ numbers, ids }: Schema): Column[] {
  return [
    ...numbers.map(({ name }): Column => ({ name, type: "number" })),
    ...ids.map(
      ({ name, separator, encoding }): Column => ({ name, type: separator === undefined ? "id" : "ids", encoding }),
    ),
  ];
}
