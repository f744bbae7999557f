import type { CallOptions } from "../../base/progress.js";
import type { Callback } from "./callback.js";

/** The loss that is shown is a moving average, in which the steps before the latest have this weight. */
const SMOOTHING = 0.95;

/** Tells the caller's `onProgress` of each step. */
export function progressCallback(onProgress: CallOptions["onProgress"]): Callback {
  if (!onProgress) return {};
  let total: number | undefined;
  let smoothed: number | undefined;
  return {
    onPass({ rowsLeft }, { state }) {
      total = Number.isFinite(rowsLeft) ? state.rowsInCall + rowsLeft : undefined;
    },
    afterStep({ loss }, { state }) {
      smoothed = loss + SMOOTHING * ((smoothed ?? loss) - loss);
      onProgress({ task: "Training", done: state.rowsInCall, total, unit: "row", loss: smoothed });
    },
  };
}
