// Criteo's layout: a label, 13 counts and 26 hex ids.
import { findColumn } from "../column-names.js";
import type { ColumnDefault } from "../data-file.js";

/** `prefix` followed by 1, 2 and so on. */
export const numberedNames = (prefix: string, length: number): string[] =>
  Array.from({ length }, (_, at) => `${prefix}${at + 1}`);

export const CRITEO_COUNTS = numberedNames("I", 13);
export const CRITEO_IDS = numberedNames("C", 26);
export const CRITEO_COLUMNS = ["label", ...CRITEO_COUNTS, ...CRITEO_IDS];

/** How Criteo's counts and ids are read, under these spellings of their names. Undefined unless all are there. */
export function criteoDefaults(columns: readonly string[]): Record<string, ColumnDefault> | undefined {
  const defaults: Record<string, ColumnDefault> = {};
  for (const name of [...CRITEO_COUNTS, ...CRITEO_IDS]) {
    const column = findColumn(columns, name);
    if (column < 0) return undefined;
    const isId = CRITEO_IDS.includes(name);
    defaults[columns[column]] = isId ? { type: "id", encoding: "hex" } : { type: "number", transform: "log" };
  }
  return defaults;
}
