// Which of a file's objects have fields, as {"country": "de"} has, and which are maps with ids for keys.
import { sum } from "../../base/arrays.js";
import { columnsByParent, type Fields, flatten, isFields } from "../../native/scan/nested.js";
import { foldName } from "../column-names.js";
import type { Hints } from "../data-file.js";

/** A structure has a field that is in this share of its objects, even if others are optional. */
const USUAL_FIELD_SHARE = 0.8;
const MANY_KEYS = 256;

function areMaps(objects: readonly Fields[]): boolean {
  const filled = objects.map(Object.entries).filter(({ length }) => length > 0);
  const counts = new Map<string, number>();
  for (const entries of filled) for (const [key] of entries) counts.set(key, (counts.get(key) ?? 0) + 1);
  const meanKeys = sum(counts.values()) / filled.length;
  if (counts.size > MANY_KEYS && counts.size > 4 * meanKeys) return true;
  const areNumbers = filled.every((entries) => entries.every(([, value]) => typeof value === "number"));
  const hasUsualField = [...counts.values()].some((count) => count >= USUAL_FIELD_SHARE * filled.length);
  // One popular id may be in most maps, but then there are many more ids than any map has.
  return areNumbers && counts.size > 2 && (!hasUsualField || (counts.size > 16 && counts.size > 3 * meanKeys));
}

function objectsByPath(rows: readonly Fields[], prefix: string): Map<string, Fields[]> {
  const found = new Map<string, Fields[]>();
  for (const row of rows) {
    for (const [key, value] of Object.entries(row))
      if (isFields(value) && !found.get(prefix + key)?.push(value)) found.set(prefix + key, [value]);
  }
  return found;
}

/** The columns of a file's first rows, in their order. The names that the config or the model has decide first. */
export function nestedColumns(rows: readonly Fields[], { wholeColumns = [], known = [] }: Hints): string[] {
  const named = new Set([...wholeColumns, ...known].map(foldName));
  const namedParents = columnsByParent(named);
  const isNamedWhole = (path: string): boolean => named.has(foldName(path)) && !namedParents.has(foldName(path));
  const maps = new Set<string>();
  const findMaps = (objects: readonly Fields[], prefix: string): void => {
    for (const [path, inner] of objectsByPath(objects, prefix)) {
      if (isNamedWhole(path)) continue;
      if (!namedParents.has(foldName(path)) && areMaps(inner)) maps.add(path);
      else findMaps(inner, `${path}.`);
    }
  };
  findMaps(rows, "");
  const rule = { columnsBelow: () => undefined, unpacks: (path: string) => !maps.has(path) && !isNamedWhole(path) };
  const isPlain = new Map<string, boolean>();
  for (const row of rows) {
    for (const [name, value] of flatten(row, rule))
      isPlain.set(name, isPlain.get(name) || !(value === null || (Array.isArray(value) && value.length === 0)));
  }
  // An object that is null in some rows, or a list of objects that is empty in some, is no column of its own.
  const parents = columnsByParent(isPlain.keys());
  return [...isPlain].flatMap(([name, hasValue]) => (hasValue || !parents.has(name) ? [name] : []));
}
