// Which files a call trains on. A pass is all the epochs over one set of files: a resumed run first finishes the pass
// that it was in, and then starts another over the files that are new.

import { basename } from "node:path";
import { count, listOf } from "../base/words.js";
import type { RunPlan } from "../config/plan.js";
import type { DataFile } from "../data/data-file.js";
import { estimateRows } from "../data/dataset.js";
import type { Prefetcher } from "../features/prefetcher.js";
import { reportSkipped } from "../inference/measure.js";
import type { Model } from "../models/model.js";
import type { RunEnvironment } from "./environment.js";
import { trainingJob } from "./jobs.js";
import { type Remaining, recordFiles } from "./open/file-records.js";
import type { Trainer } from "./trainer.js";

function namesOf(files: readonly { path: string }[]): string {
  const names = files.map(({ path }) => basename(path));
  return listOf(names, 4);
}

export class Passes {
  /** Bad rows that `data.bad_rows` skipped. */
  skippedRows = 0;
  /** New files that the run did not get to. */
  unread: readonly DataFile[] = [];

  constructor(
    private readonly plan: RunPlan,
    private readonly model: Model,
    private readonly trainer: Trainer,
    private readonly prefetcher: Prefetcher,
    private readonly environment: RunEnvironment,
  ) {}

  async run({ current, fresh }: Remaining): Promise<void> {
    const { trainer } = this;
    const { epochs, patience } = this.plan.train;
    const hasFresh = fresh.length > 0;
    if (current) {
      const { state, position } = trainer.state.pass;
      const isOver = (state === "converged" && patience > 0) || (state === "epochs" && hasFresh);
      // New files end a pass that only `train.steps` bounds, once it has seen every row.
      const lastEpoch = hasFresh && !Number.isFinite(epochs) ? 1 : epochs;
      await this.#runPass(current, isOver ? position.epoch : lastEpoch, { isNew: false, isLast: !hasFresh });
    }
    if (!hasFresh) return;
    if (trainer.isStopped() || trainer.hasReachedStepLimit) this.unread = fresh;
    else {
      this.#beginPass(fresh);
      await this.#runPass(fresh, fresh[0].stream ? 1 : epochs, { isNew: true, isLast: true });
    }
  }

  #beginPass(files: readonly DataFile[]): void {
    const { schedule, train } = this.plan;
    const { cluster, log } = this.environment;
    const { state } = this.trainer;
    const { pass } = state.snapshot();
    // A decayed rate would learn little from new data, so a decay that has begun starts again.
    const restartsDecay = schedule.decay_steps > 0 && state.scheduleStep > schedule.decay_start_step;
    if (state.step > 0)
      log(
        `Training on ${files[0].stream ? files[0].name : count(files.length, "new file")}${restartsDecay ? ", with the rates back on their plateau" : ""}.`,
        "progress",
      );
    if (pass.state === "steps" && pass.position.epoch === 0 && pass.files.length > 0)
      log(
        `Warning: train.steps ended the first epoch over ${namesOf(pass.files)}, and the rows that it had not reached are never trained on; give those files with the new ones to finish them first.`,
      );
    state.beginPass({
      // Rank 0 writes the manifest, so the others need not read the files for it.
      recordFiles: () => (cluster.rank === 0 ? recordFiles(files) : []),
      // Other rows are held out now, and early stopping must not go back to before these files.
      keepsBest: train.holdout === 0 && train.patience === 0,
    });
    if (restartsDecay) state.restartDecay(schedule);
  }

  async #runPass(
    files: readonly DataFile[],
    epochs: number,
    { isNew, isLast }: { isNew: boolean; isLast: boolean },
  ): Promise<void> {
    const { plan, trainer } = this;
    const { log } = this.environment;
    const { state } = trainer;
    await trainer.emit("onPass", { files, isNew, isLast, rowsLeft: this.#rowsLeft(files, epochs) });
    if (trainer.hasReachedStepLimit || state.pass.position.epoch >= epochs) return;
    const consumed = state.pass.state === "epochs" ? state.snapshot().consumed : [];
    if (consumed.length > 0)
      log(
        `Repeating only the last pass, over ${namesOf(files)}, and not the ${count(consumed.length, "file")} before it.`,
      );
    const job = trainingJob(plan, files, epochs, state.pass.position);
    const batches = this.prefetcher.read({ ...job, assets: this.model.assets });
    await trainer.fit(batches, { epochs, isLast, isStream: Boolean(files[0].stream) });
    batches.close();
    this.skippedRows += batches.skipped;
    reportSkipped(batches.skipped, log);
    if (state.pass.state === "epochs" && !Number.isFinite(plan.train.epochs) && isLast)
      log(`The stream ended at step ${state.step}, before train.steps.`);
  }

  #rowsLeft(files: readonly DataFile[], epochs: number): number {
    const { train, data } = this.plan;
    const { step, pass } = this.trainer.state;
    const { epoch, window, taken } = pass.position;
    const readInEpoch = window * (data.shuffle_rows || train.batch_size) + taken;
    const toRead = (estimateRows(files) ?? Number.POSITIVE_INFINITY) * (epochs - epoch) - readInEpoch;
    return Math.round(Math.min(toRead * (1 - train.holdout), (train.steps - step) * train.batch_size));
  }
}
