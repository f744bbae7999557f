import { quote } from "../base/words.js";
import type { ParsedColumn } from "../data/column-types.js";
import { kindOf } from "./registry.js";
import type { Schema } from "./schema.js";

function describeParsing(column: ParsedColumn | undefined): string {
  if (column?.type === "number") return column.unit === undefined ? "" : `, in ${column.unit}`;
  if (column === undefined || !("encoding" in column)) return "";
  return column.encoding === "hex" ? ", hex" : "";
}

/** Each feature's name, and a few words on what it is. */
export function describeFeatures({ columns, features }: Schema): { name: string; description: string }[] {
  const byName = new Map(columns.map((column) => [column.name, column]));
  return features.map((feature) => {
    const { name, inputs } = feature;
    const source =
      inputs.length === 0 || inputs.includes(name)
        ? describeParsing(byName.get(name))
        : `, from ${inputs.map(quote).join(" and ")}`;
    return { name, description: kindOf(feature).describe(feature) + source };
  });
}
