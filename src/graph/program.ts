import type { Kernels } from "../kernels/kernels.js";
import { type Call, encodeCalls } from "../kernels/plan.js";
import type { RunPlanArgs } from "../kernels/run-plan.js";

/** A plan, ready to run and to be timed. */
export class Program {
  readonly #words: Int32Array;

  constructor(private readonly calls: readonly Call[]) {
    this.#words = encodeCalls(calls);
  }

  /** Adds each call's seconds, as a mean over the lanes, to `totals` under its label. */
  run(kernels: Kernels, args: Omit<RunPlanArgs, "calls">, totals: Map<string, number> | undefined): void {
    const seconds = totals && new Float32Array(args.lanes * this.calls.length);
    kernels.runPlan({ ...args, calls: this.#words, seconds });
    for (const [at, taken] of seconds?.entries() ?? []) {
      const { label = "" } = this.calls[at % this.calls.length];
      totals?.set(label, (totals.get(label) ?? 0) + taken / args.lanes);
    }
  }
}
