import { hashId } from "../../native/hash.js";
import { FOLDS } from "../../native/table/constants.js";

/**
 * A training row's fold, for rates. It depends only on where the row lies, so it is the same in every epoch and on any
 * number of ranks, and rows with equal values fall into different folds. `blockSeed` must differ from block to block:
 * files that list the same ids in the same order would otherwise put all rows of an id in one fold.
 */
export function foldOf(blockSeed: number, row: number): number {
  return hashId(row, 0, blockSeed) % FOLDS;
}
