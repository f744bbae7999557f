// Lists as text that reads back as the same items.
import type { Value } from "../../data/data-file.js";
import { jsonText } from "../../data/lists/json-text.js";
import { columnSpelling, RARE_SEPARATORS } from "../../data/lists/spelling.js";
import { isMissing } from "../../native/scan/cells.js";
import { holdsMark, unwrapList } from "../../native/scan/lists/list-text.js";
import { isWeighted, type Pair } from "../read/lists.js";
import type { ColumnRole } from "../read/roles.js";
import { scalarText } from "./cells.js";

/** A whole weight keeps its point, by which `a:2.0` is told from an id such as `user:2`. */
export function pairText([id, weight]: Pair, role: ColumnRole): string {
  return `${scalarText(id, role)}:${Number.isSafeInteger(weight) ? weight.toFixed(1) : weight}`;
}

/** Whether a cell of nothing but this item would be read as something else. */
export function needsQuotes(item: string, { list }: ColumnRole): boolean {
  const { separators } = columnSpelling(list ?? {});
  return (
    isMissing(item) || /^[[{]/.test(item) || !!unwrapList(item) || [...separators].some((mark) => holdsMark(item, mark))
  );
}

/** Items with their column's separator between them, or else JSON, in which any item can stand. */
export function listText(items: Value[], role: ColumnRole): string {
  if (role.list?.type !== "ids") return jsonText(items);
  const texts = isWeighted(role)
    ? (items as Pair[]).map((pair) => pairText(pair, role))
    : items.map((item) => (item === null ? null : scalarText(item, role)));
  const bare = texts.join(role.list.separator);
  const isPlain = texts.every(
    (text) => text !== null && !needsQuotes(text, role) && ![...RARE_SEPARATORS].some((mark) => text.includes(mark)),
  );
  return isPlain && !unwrapList(bare) ? bare : jsonText(texts);
}
