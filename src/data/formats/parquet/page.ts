// The pages of columns of lists.
import { sum } from "../../../base/arrays.js";
import type { Value } from "../../data-file.js";
import { flatPage, type Page, type Pool } from "../columnar/page.js";

export const WRONG_ROWS = "the pages do not hold the row group's rows";

export const NoItem = { emptyList: -1, nullList: -2 } as const;

export interface Cells {
  /** For each cell, 0 if it is null, else 1 + its place in the pool. A list without items has a `NoItem`. */
  indices: Int32Array;
  pool: Pool;
  /** In a column of lists, 0 where a row starts. */
  repetitions: ArrayLike<number>;
}

/** Lists of lists are refused by every field, so they are not decoded: each row gets the same placeholder. */
export function nestedPage(first: number, rows: number): Page {
  return flatPage(first, {
    indices: new Int32Array(rows).fill(1),
    pool: { size: 1, value: () => [[]] },
  });
}

/** A list may continue from one page into the next, so all pages of a list column are joined into one. */
export function listPage(parts: readonly Cells[], expectedRows: number): Page {
  const pools = [...new Set(parts.map(({ pool }) => pool))];
  const firsts = [0];
  for (const { size } of pools) firsts.push(firsts[firsts.length - 1] + size);
  const indices = new Int32Array(sum(parts.map((part) => part.indices.length)));
  const listStarts = new Int32Array(Math.min(expectedRows, indices.length) + 1);
  const nullLists = new Uint8Array(listStarts.length);
  let [rows, cells] = [0, 0];
  for (const part of parts) {
    const before = firsts[pools.indexOf(part.pool)];
    for (let at = 0; at < part.indices.length; at++) {
      if (part.repetitions[at] === 0) listStarts[rows++] = cells;
      const index = part.indices[at];
      if (index >= 0) indices[cells++] = index === 0 ? 0 : before + index;
      else if (index === NoItem.nullList) nullLists[rows - 1] = 1;
    }
  }
  if (rows !== expectedRows) throw new Error(WRONG_ROWS);
  listStarts[rows] = cells;
  const item = (index: number): Value => {
    if (index === 0) return null;
    const at = firsts.findLastIndex((first) => first < index);
    return pools[at].value(index - 1 - firsts[at]);
  };
  const value = (row: number): Value =>
    nullLists[row] ? null : Array.from(indices.subarray(listStarts[row], listStarts[row + 1]), item);
  return { first: 0, end: rows, indices, pools, listStarts, nullLists, value };
}
