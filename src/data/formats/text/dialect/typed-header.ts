// RecBole's headers, in which each name ends in its column's type: `user_id:token`.
import { TYPE_SUFFIX } from "../../../column-names.js";
import type { ColumnDefault, DataFile } from "../../../data-file.js";

/** A `float` may be a number or a time, and a `float_seq` a vector or a list, so their values decide. */
const DEFAULTS: Record<string, ColumnDefault> = { ":token": { type: "id" }, ":token_seq": { type: "ids" } };

/** The names without their types, and what those say. Undefined if there are none, or if two names differ only in them. */
export function readTypedHeader(names: readonly string[]): Pick<DataFile, "columns" | "defaults"> | undefined {
  const types = names.map((name) => TYPE_SUFFIX.exec(name)?.[0] ?? "");
  const columns = names.map((name) => name.replace(TYPE_SUFFIX, ""));
  if (!types.some(Boolean) || new Set(columns).size < new Set(names).size) return undefined;
  const features = columns.flatMap((name, at) => (types[at] in DEFAULTS ? [[name, DEFAULTS[types[at]]]] : []));
  return { columns, defaults: { features: Object.fromEntries(features) } };
}
