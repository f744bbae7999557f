import type { Log } from "./words.js";

/** The progress of a long call. It may be reported for every batch: the listener decides how often to show it. */
export interface ProgressUpdate {
  /** What is being done, such as "Training". */
  task: string;
  done: number;
  /** It may be an estimate, and a stream has none. */
  total?: number;
  unit: "row" | "byte";
  /** The recent mean, in training. */
  loss?: number;
}

/** What every long call takes. */
export interface CallOptions {
  /** Receives progress and warnings. Without it, the library prints nothing. */
  log?: Log;
  onProgress?: (update: ProgressUpdate) => void;
  /** On abort, the call cleans up and throws the signal's reason, unless it says otherwise. */
  signal?: AbortSignal;
}
