import { type Call, encodeCalls } from "../../native/dense/plan.js";
import type { Kernels } from "../../native/kernels.js";
import type { Tiles } from "./tiles.js";

/** A plan, ready to run and to be timed. */
export class Program {
  readonly #words: Int32Array;

  constructor(private readonly calls: readonly Call[]) {
    this.#words = encodeCalls(calls);
  }

  /** Adds each call's seconds, as a mean over the workers, to `totals` under its label. */
  run(kernels: Kernels, arena: Float32Array, tiles: Tiles, laneSize: number, totals?: Map<string, number>): void {
    const { rows, tileRows, lanes, workers } = tiles;
    const seconds = totals && new Float32Array(workers * this.calls.length);
    kernels.runPlan({ arena, calls: this.#words, rows, tileRows, lanes, workers, laneSize, seconds });
    for (const [at, taken] of seconds?.entries() ?? []) {
      const { label = "" } = this.calls[at % this.calls.length];
      totals?.set(label, (totals.get(label) ?? 0) + taken / workers);
    }
  }
}
