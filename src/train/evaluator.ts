import { join, resolve } from "node:path";
import { sum } from "../base/arrays.js";
import type { Progress } from "../checkpoint/progress.js";
import { attempt } from "../cluster/values.js";
import type { DataFile, Input } from "../data/data-file.js";
import type { Batch } from "../data/loader/batch.js";
import type { Prefetcher } from "../features/prefetcher.js";
import { batchesOf, isAbort, measure, reportSkipped, SCORING_ROWS } from "../inference/measure.js";
import { PredictionDump } from "../inference/prediction-dump.js";
import { Scorer } from "../inference/scorer.js";
import { describeMetrics, type Evaluation } from "../metrics/metrics.js";
import type { Sample } from "../report/sample.js";
import { holdoutJob } from "./jobs.js";
import type { Context, Setup } from "./setup.js";

const SAMPLED_BATCHES = 32;
/** Held-out rows stay in memory up to this many batches, since finding them reads all of the data. */
const CACHED_BATCHES = 128;

/** The evaluation data, or the rows held out from the training data. */
export type EvalSource = "eval" | "holdout";

interface Outcome {
  source: EvalSource;
  step: number;
  isWhole: boolean;
  evaluation: Evaluation;
  sample: Sample;
}

/** Batches spread evenly over however many there turn out to be. */
class Spread {
  batches: Batch[] = [];
  #seen = 0;
  #gap = 1;

  add(batch: Batch): void {
    if (this.#seen++ % this.#gap === 0 && this.batches.push(batch) === SAMPLED_BATCHES) {
      this.batches = this.batches.filter((_, at) => at % 2 === 0);
      this.#gap *= 2;
    }
  }
}

/** A run's evaluations. Held-out rows, where there are any, guide the run, and the evaluation data only judges its end. */
export class Evaluator {
  latest: Outcome | undefined;
  #files: readonly DataFile[] | undefined;
  #held: Batch[] | undefined;

  constructor(
    private readonly setup: Setup,
    private readonly inputs: Input[],
    private readonly prefetcher: Prefetcher,
    private readonly context: Context,
  ) {}

  holdOutFrom(files: readonly DataFile[]): void {
    this.#files = this.setup.config.train.holdout ? files : undefined;
    this.#held = undefined;
  }

  /** Undefined, if there is nothing new to learn or the signal cut it short. The last one scores every row. */
  async watch(step: number, isLast: boolean, signal?: AbortSignal): Promise<Evaluation | undefined> {
    const source = this.setup.config.train.holdout ? "holdout" : "eval";
    const evaluation = await this.#run(source, step, isLast ? undefined : this.setup.config.train.eval_steps, signal);
    if (evaluation && !isLast) this.context.log(`Step ${step}: ${describeMetrics(evaluation)}.`, "progress");
    return evaluation;
  }

  /** Leaves the figures of the run's final model in `latest`. */
  async conclude(step: number, signal?: AbortSignal): Promise<void> {
    await this.#run(this.inputs.length > 0 ? "eval" : "holdout", step, undefined, signal);
  }

  async *#heldOut(files: readonly DataFile[], signal: AbortSignal | undefined): AsyncGenerator<Batch> {
    if (this.#held) return yield* this.#held;
    let held: Batch[] | undefined = [];
    // Training reports the bad rows.
    for await (const batch of batchesOf(
      this.prefetcher.read(holdoutJob(this.setup, files), () => {}),
      this.context.cluster,
      signal,
    )) {
      if (held && held.push(batch) > CACHED_BATCHES) held = undefined;
      yield batch;
    }
    this.#held = held;
  }

  async #run(
    source: EvalSource,
    step: number,
    most: number | undefined,
    signal?: AbortSignal,
  ): Promise<Evaluation | undefined> {
    const { inputs, latest } = this;
    const { train, data } = this.setup.config;
    const { storage, cluster, log } = this.context;
    const isKnown = latest?.source === source && latest.step === step && latest.isWhole;
    if (isKnown || (source === "eval" ? inputs.length === 0 : !this.#files)) return undefined;
    const scorer = Scorer.of(this.setup.model);
    const scoresName = source === "holdout" ? "training_scores" : "scores";
    const { schema } = scorer;
    const cut =
      most === undefined ? { batchSize: SCORING_ROWS * cluster.size, anyOrder: true } : { batchSize: train.batch_size };
    const queue =
      source === "eval" ? this.prefetcher.read({ inputs, schema, badRows: data.bad_rows, ...cut }) : undefined;
    const batches = queue ? batchesOf(queue, cluster, signal) : this.#heldOut(this.#files ?? [], signal);
    const spread = new Spread();
    const dump = train.dump_predictions === undefined ? undefined : new PredictionDump(scorer);
    const onScored = (batch: Batch, predictions: Float32Array): void => {
      spread.add(batch);
      dump?.add(batch, predictions);
    };
    try {
      const evaluation = await measure(scorer, batches, {
        scoresName,
        onScored,
        maxRows: most && most * train.batch_size,
      });
      const sample = {
        batches: spread.batches,
        score: async (batch: Batch) => (await scorer.score(batch, scoresName)).scores,
      };
      this.latest = {
        source,
        step,
        isWhole: most === undefined,
        evaluation: { ...evaluation, skipped_rows: queue?.skipped ?? 0 },
        sample,
      };
    } catch (error) {
      if (isAbort(error, signal)) return undefined;
      throw error;
    }
    reportSkipped(this.latest.evaluation.skipped_rows, log);
    const folder = join(resolve(storage.localFolder ?? "", train.dump_predictions ?? ""), `numpy_${step}`);
    if (dump) await attempt(cluster, () => dump.write(folder, cluster));
    return this.latest.evaluation;
  }
}

/** By the labels' mean AUC, or by their mean log loss where no AUC is defined. */
export function betterOf(best: Progress["best"], step: number, { tasks }: Evaluation): Progress["best"] {
  for (const metric of ["auc", "logloss"] as const) {
    const values = Object.values(tasks).flatMap((task) => task[metric] ?? []);
    if (values.length === 0) continue;
    const value = sum(values) / values.length;
    const holds = best?.metric === metric && (metric === "auc" ? best.value >= value : best.value <= value);
    return holds ? best : { step, metric, value };
  }
  return best;
}
