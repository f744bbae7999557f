import { basename } from "node:path";
import { count, type Log, listOf } from "../base/words.js";
import type { Pass, Progress } from "../checkpoint/progress.js";
import { patienceOf } from "../config/complete.js";
import type { DataFile } from "../data/data-file.js";
import { START } from "../data/loader/batch.js";
import type { Kernels } from "../native/kernels.js";
import { recordFiles } from "./ledger.js";
import type { Setup } from "./setup.js";

export function namesOf(files: readonly { path: string }[]): string {
  const names = files.map(({ path }) => basename(path));
  return listOf(names, 4);
}

/** Where a run stands in its data. */
export class Passes {
  /** New files that the run did not get to. */
  unread: readonly DataFile[];
  #progress: Progress | undefined;
  /** Set until their checksums have been taken, which waits for the first save. */
  #unrecorded: readonly DataFile[] | undefined;

  constructor(
    private readonly setup: Setup,
    private readonly kernels: Kernels,
    private readonly log: Log,
  ) {
    this.#progress = setup.resumed?.progress;
    this.unread = setup.remaining.fresh;
  }

  /** There is none before a new run's first pass. */
  get state(): Pass["state"] | undefined {
    return this.#progress?.pass.state;
  }

  get progress(): Progress {
    return this.#progress as Progress;
  }

  begin(files: readonly DataFile[], step: number): void {
    const { schedule, train } = this.setup.config;
    const { warmup_steps, decay_start_step, decay_steps } = schedule;
    const earlier = this.#progress && this.recorded();
    // New data deserves a rate that can learn it, so a decay that has begun starts again from the plateau.
    const restarts = earlier && decay_steps > 0 && step - earlier.pass.schedule_offset > decay_start_step;
    const schedule_offset = restarts
      ? step - Math.min(warmup_steps, decay_start_step)
      : (earlier?.pass.schedule_offset ?? 0);
    if (earlier)
      this.log(
        `Training on ${files[0].stream ? files[0].name : count(files.length, "new file")}${restarts ? ", with the rates back on their plateau" : ""}.`,
        "progress",
      );
    if (earlier?.pass.state === "steps" && earlier.pass.position.epoch === 0 && earlier.pass.files.length > 0)
      this.log(
        `Warning: train.steps ended the first epoch over ${namesOf(earlier.pass.files)}, and the rows that it had not reached are never trained on; give those files with the new ones to finish them first.`,
      );
    this.#progress = {
      rows: earlier?.rows ?? 0,
      // Other rows are held out now, and early stopping must not go back to before these files.
      best: train.holdout || patienceOf(train) ? undefined : earlier?.best,
      consumed: earlier ? [...earlier.consumed, ...earlier.pass.files] : [],
      pass: { files: [], position: START, state: "reading", schedule_offset },
    };
    this.#unrecorded = files;
    this.unread = [];
  }

  /** As a checkpoint holds it. */
  recorded(): Progress {
    // Rank 0 writes the manifest, so the others need not read the files for it.
    if (this.#unrecorded && this.setup.model.cluster.rank === 0)
      this.progress.pass.files = recordFiles(this.#unrecorded, this.kernels);
    this.#unrecorded = undefined;
    return this.progress;
  }
}
