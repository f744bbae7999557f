// Rows divided into groups: by a feature's id, by a number's bucket, or by several of those together.
import { hashId } from "../../native/hash.js";

export interface Groups {
  /** For each row, its group, from 0. */
  ofRow: Int32Array;
  /** No group is this high, though lower ones may be empty. */
  count: number;
}

/** Groups that are found by hash get this many slots for each row, so that few collide. */
const SLOTS_PER_ROW = 4;

export function slotCount(rows: number): number {
  return 2 ** Math.ceil(Math.log2(SLOTS_PER_ROW * rows));
}

/** A group for each distinct pair of words, numbered from 0 in the order of their first rows. */
export function groupsOfPairs(left: Int32Array, right: Int32Array): Groups {
  const ofRow = new Int32Array(left.length);
  const firstRows = new Int32Array(slotCount(left.length)).fill(-1);
  const mask = firstRows.length - 1;
  let count = 0;
  for (let row = 0; row < ofRow.length; row++) {
    let slot = hashId(left[row], right[row], 0) & mask;
    let first = firstRows[slot];
    while (first >= 0 && (left[first] !== left[row] || right[first] !== right[row])) {
      slot = (slot + 1) & mask;
      first = firstRows[slot];
    }
    if (first < 0) firstRows[slot] = row;
    ofRow[row] = first < 0 ? count++ : ofRow[first];
  }
  return { ofRow, count };
}

/** `ids` holds two words for each row. */
export function groupsOfIds(ids: Int32Array): Groups {
  const [low, high] = [0, 1].map(() => new Int32Array(ids.length / 2));
  for (let row = 0; row < low.length; row++) {
    low[row] = ids[2 * row];
    high[row] = ids[2 * row + 1];
  }
  return groupsOfPairs(low, high);
}

/** A value's group is the number of edges at or below it. Missing values come last, after `edges.length`. */
export function groupsOfNumbers(values: Float32Array, edges: readonly number[]): Groups {
  const ofRow = new Int32Array(values.length);
  for (let row = 0; row < values.length; row++) {
    let [low, high] = [0, edges.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (edges[middle] <= values[row]) low = middle + 1;
      else high = middle;
    }
    ofRow[row] = Number.isNaN(values[row]) ? edges.length + 1 : low;
  }
  return { ofRow, count: edges.length + (values.some(Number.isNaN) ? 2 : 1) };
}

/** Like `groupsOfPairs`, but quicker, as some pairs may share a group. It writes into `ofRow`. */
export function roughlyCrossed(first: Groups, second: Groups, ofRow: Int32Array): Groups {
  const [left, right, width] = [first.ofRow, second.ofRow, second.count];
  const slots = slotCount(ofRow.length);
  if (first.count * width <= slots) {
    for (let row = 0; row < ofRow.length; row++) ofRow[row] = left[row] * width + right[row];
    return { ofRow, count: first.count * width };
  }
  for (let row = 0; row < ofRow.length; row++) ofRow[row] = hashId(left[row], right[row], 0) & (slots - 1);
  return { ofRow, count: slots };
}
