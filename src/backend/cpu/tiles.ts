// How a batch is cut up. It depends on the rows and the threads alone, and so does the order of every sum.
import type { RunPlanArgs } from "../../native/dense/run-plan.js";

export const TILE_ROWS = 384;
/** A weight gradient skips zeros in runs of this many rows. */
const TILE_UNIT = 64;
/** Fewer rows than this do not repay a lane's copy of the gradients. */
const MIN_LANE_ROWS = 24;

export type Tiles = Pick<RunPlanArgs, "rows" | "tileRows" | "lanes" | "workers">;

export function tilesOf(rows: number, threads: number): Tiles {
  const workers = Math.max(1, Math.min(threads, Math.floor(rows / MIN_LANE_ROWS)));
  // A spare lane keeps the other workers busy while one has to share its core, with the reader for example.
  const lanes = workers > 1 && rows >= 4 * TILE_ROWS * workers ? workers + 1 : workers;
  const laneRows = Math.max(1, Math.ceil(rows / lanes));
  // About equal tiles: a last one of a few rows would still stream every weight.
  const tileRows = Math.ceil(laneRows / Math.ceil(laneRows / TILE_ROWS) / TILE_UNIT) * TILE_UNIT;
  return { rows, tileRows, lanes, workers };
}
