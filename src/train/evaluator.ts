import type { Log } from "../base/words.js";
import type { Progress } from "../checkpoint/manifest.js";
import type { Prefetcher } from "../data/prefetch.js";
import type { Input } from "../data/row-source.js";
import { describeMetrics, type Evaluation } from "./metrics.js";
import { measure, reportSkipped, SCORING_ROWS } from "./scoring.js";
import type { Setup } from "./setup.js";

/** The evaluations of a training run. */
export class Evaluator {
  latest: Evaluation | undefined;
  /** The last step at which every row was scored. */
  #wholeAt = -1;

  constructor(
    private readonly setup: Pick<Setup, "config" | "model">,
    private readonly inputs: Input[],
    private readonly prefetcher: Prefetcher,
    private readonly log: Log,
  ) {}

  /**
   * Undefined, if there is nothing new to learn or the signal cut it short. The final one scores every row, whatever
   * `train.eval_steps` says.
   */
  async run(step: number, isFinal: boolean, signal?: AbortSignal): Promise<Evaluation | undefined> {
    const { inputs, log } = this;
    const { config, model } = this.setup;
    if (inputs.length === 0 || this.#wholeAt === step) return undefined;
    const most = isFinal ? undefined : config.train.eval_steps;
    const batchSize = most === undefined ? SCORING_ROWS : config.train.batch_size;
    const queue = this.prefetcher.read({ inputs, schema: model.spec.schema, badRows: config.data.bad_rows, batchSize });
    try {
      this.latest = await measure(model, queue, { most, signal });
    } catch (error) {
      if (signal?.aborted && error === signal.reason) return undefined;
      throw error;
    }
    if (most === undefined) this.#wholeAt = step;
    reportSkipped(this.latest.skipped_rows, log);
    if (!isFinal) log(`Step ${step}: ${describeMetrics(this.latest)}.`, "progress");
    return this.latest;
  }
}

/** By AUC, or by log loss where that is undefined. */
export function betterOf(best: Progress["best"], step: number, { auc, logloss }: Evaluation): Progress["best"] {
  if (auc === null)
    return best?.metric === "logloss" && best.value <= logloss ? best : { step, metric: "logloss", value: logloss };
  return best?.metric === "auc" && best.value >= auc ? best : { step, metric: "auc", value: auc };
}
