import type { Log } from "../base/words.js";
import type { Pass } from "../checkpoint/progress.js";
import { reduce } from "../cluster/values.js";
import type { RunRecord } from "../report/run-record.js";
import type { RunControl, TrainHooks } from "./hooks.js";
import type { Passes } from "./passes.js";
import type { Setup } from "./setup.js";
import { SaveTriggers } from "./triggers.js";

const SAVES = [undefined, "delta", "base"] as const;

export interface SaverOptions {
  passes: Passes;
  record: RunRecord;
  hooks: TrainHooks;
  control: RunControl;
  /** Throws if the model is not fit to be saved. */
  check(): Promise<void>;
  log: Log;
}

/** Writes a run's own checkpoints. */
export class Saver {
  /** The latest one. */
  path: string | undefined;
  readonly #triggers: SaveTriggers;
  #step: number;
  #state: Pass["state"] | undefined;

  constructor(
    private readonly setup: Setup,
    private readonly options: SaverOptions,
  ) {
    this.path = setup.resumed?.path;
    this.#triggers = new SaveTriggers(setup.config.checkpoint ?? {});
    this.#step = setup.resumed?.step ?? 0;
    this.#state = options.passes.state;
  }

  /** The ranks' clocks differ, so a save is due on all as soon as it is on one. */
  due(step: number): "base" | "delta" | undefined {
    const own = SAVES.indexOf(this.#triggers.due(step));
    return SAVES[reduce(this.setup.model.cluster, "max", [own])[0]];
  }

  async saveIfDue(step: number, isBest: boolean): Promise<void> {
    const type = this.due(step) ?? (isBest ? "delta" : undefined);
    if (type && step > this.#step) await this.save(this.setup.folder.canSaveDelta ? type : "base", step);
  }

  async saveIfUnsaved(step: number): Promise<void> {
    // A save at the last step may have come before the end of the data was known.
    const hasEnded = this.#state === "reading" && this.options.passes.state !== "reading";
    if (step > this.#step || hasEnded) await this.save("base", step);
  }

  async save(type: "base" | "delta", step: number): Promise<void> {
    const { passes, record, hooks, control, check, log } = this.options;
    await check();
    await hooks.beforeSave?.({ step, type }, control);
    const path = await this.setup.folder.save(type, step, passes.recorded());
    this.#step = step;
    this.#state = passes.state;
    this.path = path;
    this.#triggers.saved(type);
    await record.saved();
    log(`Saved ${path}.`, "progress");
    await hooks.afterSave?.({ step, type, path }, control);
  }
}
