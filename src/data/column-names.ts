/** Finds a column by its exact name, or else whatever its case. */
export function findColumn(columns: readonly string[], name: string): number {
  const exact = columns.indexOf(name);
  return exact >= 0 ? exact : columns.findIndex((column) => foldName(column) === foldName(name));
}

/** RecBole's headers give each column's type after its name. */
export const TYPE_SUFFIX = /(?<=.):(token|float)(_seq)?$/;

export function foldName(name: string): string {
  return name.replace(TYPE_SUFFIX, "").normalize().toLowerCase().replace(/\s+/g, "_");
}
