// Nested fields. The member `country` of the object `user` is the column `user.country`, and the members of a list of
// objects are parallel lists. native/scan/json.h follows the same rule.
import { MAX_JSON_DEPTH } from "./constants.js";
import type { Value } from "./values/value.js";

/** Members that are no columns yet get lists up to this many, or objects that all differ would take quadratic room. */
const MAX_NEW_LISTS = 64;

export type Fields = Record<string, Value>;

export function isFields(value: unknown): value is Fields {
  if (typeof value !== "object" || value === null) return false;
  return !(Symbol.iterator in value) && !(value instanceof Date);
}

const isAbsent = (value: Value): boolean => value === null || value === undefined;

/** Some of its items may be null. */
export function isFieldsList(value: Value): value is (Fields | null)[] {
  if (!Array.isArray(value) || !isFields(value.find((item) => !isAbsent(item)))) return false;
  return value.every((item) => isAbsent(item) || isFields(item));
}

export interface NestingRule {
  /** The columns below a path, if there are any. */
  columnsBelow(path: string): readonly string[] | undefined;
  /** Whether an object at a path with no columns below it is taken apart too, and not kept as one value. */
  unpacks(path: string): boolean;
}

/** For `a.b.c`, both `a` and `a.b` have it below them. */
export function columnsByParent(names: Iterable<string>): Map<string, string[]> {
  const below = new Map<string, string[]>();
  for (const name of names) {
    for (let dot = name.indexOf("."), depth = 0; dot >= 0 && depth < MAX_JSON_DEPTH; depth++) {
      const parent = name.slice(0, dot);
      if (!below.get(parent)?.push(name)) below.set(parent, [name]);
      dot = name.indexOf(".", dot + 1);
    }
  }
  return below;
}

/** Objects are taken apart, except those that are a column's value, as a weighted list is. */
export function nestingOf(names: ReadonlySet<string>): NestingRule {
  const below = columnsByParent(names);
  return { columnsBelow: (path) => below.get(path), unpacks: (path) => !names.has(path) };
}

/** An object that lacks a member has null in that member's list, so that the lists stay aligned. */
function addParallelLists(items: (Fields | null)[], path: string, rule: NestingRule, into: Map<string, Value>): void {
  const nulls = (): Value[] => Array(items.length).fill(null);
  const lists = new Map(rule.columnsBelow(path)?.map((name) => [name, nulls()]));
  const maxLists = lists.size + MAX_NEW_LISTS;
  for (const [at, item] of items.entries()) {
    for (const [name, value] of flatten(item ?? {}, rule, `${path}.`)) {
      if (!lists.has(name) && lists.size < maxLists) lists.set(name, nulls());
      const list = lists.get(name);
      if (list) list[at] = value;
    }
  }
  for (const [name, list] of lists) into.set(name, list);
}

/** A row's values under their columns' names. */
export function flatten(
  row: Fields,
  rule: NestingRule,
  prefix = "",
  into = new Map<string, Value>(),
): Map<string, Value> {
  for (const key of Object.keys(row)) {
    const [path, value] = [prefix + key, row[key]];
    const isParent = typeof value === "object" && rule.columnsBelow(path) !== undefined;
    if (isParent && value === null) continue;
    const isEmptyParent = isParent && Array.isArray(value) && value.every(isAbsent);
    const unpacks = (): boolean => isParent || rule.unpacks(path);
    if (isFields(value) && unpacks()) flatten(value, rule, `${path}.`, into);
    else if (isEmptyParent || (isFieldsList(value) && unpacks()))
      addParallelLists(value as (Fields | null)[], path, rule, into);
    else into.set(path, value);
  }
  return into;
}
