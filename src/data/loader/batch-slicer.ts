import type { Position } from "./batch.js";

/** The records that make up one batch. */
export interface BatchSlice {
  /** How many rows were read for it, 0 at the end of the epoch, and whether that is a whole batch. */
  rows: number;
  isFull: boolean;
  /** This rank's records: from `first` to before `end`. */
  first: number;
  end: number;
  position: Position;
}

/** Reads an epoch's records, and says which of them form each batch. */
export interface BatchSlicer {
  /** Whether the epoch's blocks are divided among the ranks, so that this one reads only its own. */
  readonly isSharded: boolean;
  /** Starts an epoch, or resumes one. */
  start(from: Position): Promise<void>;
  next(): Promise<BatchSlice>;
}
