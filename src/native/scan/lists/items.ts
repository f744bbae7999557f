// The items of a list, a weighted list or a vector, from any value that a file, a request or a program can give.
import { ScanStatus } from "../constants.js";
import { isFields } from "../nested.js";
import type { Value } from "../values/value.js";
import { type ListItem, type ListSpelling, splitList, splitWeight, trimBlanks } from "./list-text.js";

export interface Item {
  value: Value;
  /** False if it stood in text without quotes, where words such as NA spell a missing value. */
  isQuoted: boolean;
  weight?: Value;
}

export const itemOfText = ({ text, isQuoted, weight }: ListItem): Item => ({ value: text, isQuoted, weight });

export const isComposite = (value: Value): boolean =>
  typeof value === "object" && value !== null && !(value instanceof Date);

/** `[id, weight]`, `{key, value}` as Arrow's maps have them, `"id:weight"`, or an id alone. */
function weightedItem(item: Value): Item {
  if (Array.isArray(item) && item.length === 2) return { value: item[0], isQuoted: true, weight: item[1] ?? null };
  if (isFields(item) && "key" in item && "value" in item)
    return { value: item.key, isQuoted: true, weight: item.value ?? null };
  if (typeof item !== "string") return { value: item, isQuoted: true };
  const { key, weight } = splitWeight(trimBlanks(item));
  return { value: key, isQuoted: true, weight };
}

/** Gives a `ScanStatus` for a value that is no such list. The value is not missing, and a single value is a list of one. */
export function itemsOf(value: Value, spelling: ListSpelling): Item[] | number {
  if (typeof value === "string") {
    const cell = trimBlanks(value);
    const items = splitList(cell, spelling);
    if (typeof items === "number") return items;
    return items[0]?.text === cell ? [{ value: cell, isQuoted: true }] : items.map(itemOfText);
  }
  if (!isComposite(value)) return [{ value, isQuoted: true }];
  const isMap = isFields(value) || value instanceof Map;
  if (isMap && !spelling.isWeighted) return ScanStatus.badList;
  // A program may also give a typed array, a Set or a Map.
  const members = isFields(value) ? Object.entries(value) : Array.from(value as Iterable<Value>);
  const items = members.map((item) => (spelling.isWeighted ? weightedItem(item) : { value: item, isQuoted: true }));
  return items.some((item) => isComposite(item.value) || isComposite(item.weight)) ? ScanStatus.badList : items;
}
