// How far a run has come, as a checkpoint records it.
import type { Position } from "../data/loader/batch.js";
import type { TrainingShares } from "../features/shares.js";
import type { Criterion } from "../metrics/criterion.js";

/** Identifies a data file that the run has trained on. */
export interface FileRecord {
  path: string;
  bytes: number;
  /** The checksum covers this many evenly spaced chunks, or all of a file that has no more. */
  chunks: number;
  crc32c: number;
}

/** The epochs over one set of files. A daily job starts a new pass for each day's files. */
export interface Pass {
  files: FileRecord[];
  position: Position;
  /** `reading`, or why it ended; `converged` is early stopping. */
  state: "reading" | "epochs" | "steps" | "converged";
  /** Subtracted from the step to give the learning-rate schedule's step. */
  schedule_offset: number;
}

export interface Progress {
  /** The examples trained on. */
  rows: number;
  /** The files of earlier passes. */
  consumed: FileRecord[];
  pass: Pass;
  /** The step with the best evaluation so far. */
  best?: Criterion & { step: number };
  /** The shares of unknown and missing values in training, and the rows that they stand for. */
  shares?: { rows: number; features: TrainingShares };
}
