import type { SaveOptions } from "../checkpoint/run-folder.js";
import type { Evaluation } from "../metrics/metrics.js";

export interface RunControl {
  /** Ends the run after this step, with a checkpoint. */
  stop(): void;
  /** Saves the model as it is now, or a part of it, beside the run's own checkpoints. Returns the path. */
  save(options?: SaveOptions): Promise<string>;
}

type Hook<Event> = (event: Event, run: RunControl) => void | Promise<void>;

export interface SaveEvent {
  step: number;
  type: "base" | "delta";
}

/**
 * Training waits for each hook. `step` is the number of steps taken. Hooks run on every rank, with the same events;
 * `stop` may be called on any one, but `save` has to be on all.
 */
export interface TrainHooks {
  afterStep?: Hook<{ step: number; rows: number; loss: number }>;
  afterEval?: Hook<{ step: number; eval: Evaluation }>;
  beforeSave?: Hook<SaveEvent>;
  afterSave?: Hook<SaveEvent & { path: string }>;
}
