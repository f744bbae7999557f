// Combines the ids of several look-ups into the ids of another.
import { asBytes } from "../../base/arrays.js";
import { xxh64Words } from "../xxh64.js";
import { MAX_CROSS_IDS } from "./constants.js";

export interface CrossIdsArgs {
  rows: number;
  /** The look-ups to combine, and the one to write. It follows them all, and its first offset is set. */
  parts: Int32Array;
  lookup: number;
  /** As a batch has them. */
  offsets: Int32Array;
  ids: Int32Array;
}

/**
 * A row gets an id for each way of taking one id from every part, with the last part changing fastest: the XXH64 of
 * those ids' little-endian bytes. Returns how many ids the batch then has. If `ids` is too short, it is incomplete.
 */
export function crossIds({ rows, parts, lookup, offsets, ids }: CrossIdsArgs): number {
  const chosen = new Int32Array(2 * parts.length);
  let total = offsets[lookup * rows];
  for (let row = 0; row < rows; row++) {
    const bags = Array.from(parts, (part) => part * rows + row);
    const count = bags.reduce((ways, bag) => Math.min(MAX_CROSS_IDS, ways * (offsets[bag + 1] - offsets[bag])), 1);
    for (let way = 0; way < count && 2 * (total + count) <= ids.length; way++) {
      for (let at = bags.length - 1, rest = way; at >= 0; at--) {
        const [first, length] = [offsets[bags[at]], offsets[bags[at] + 1] - offsets[bags[at]]];
        const id = first + (rest % length);
        chosen.set(ids.subarray(2 * id, 2 * id + 2), 2 * at);
        rest = Math.floor(rest / length);
      }
      xxh64Words(asBytes(chosen), chosen.byteLength, ids.subarray(2 * (total + way)));
    }
    total += count;
    offsets[lookup * rows + row + 1] = total;
  }
  return total;
}
