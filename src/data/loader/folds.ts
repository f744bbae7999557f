import { GOLDEN, hashId } from "../../native/hash.js";
import { FOLDS } from "../../native/table/constants.js";

/**
 * A training row's fold, for rates. It depends only on where the row lies in the files, so it is the same in every epoch
 * and on any number of ranks, and rows with equal values fall into different folds.
 */
export function foldOf(block: number, row: number): number {
  return hashId(row, block, GOLDEN) % FOLDS;
}
