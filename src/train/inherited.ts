// Saved settings that a resumed run passes over, as they no longer fit its data.
import { toList } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import type { Log } from "../base/words.js";
import type { Progress } from "../checkpoint/progress.js";
import type { Config } from "../config/schema.js";
import { estimateRows } from "../data/dataset.js";
import { expandPaths, STANDARD_INPUT } from "../data/paths.js";
import type { Remaining } from "./ledger.js";

function canBeReadAgain(path: string): boolean {
  if (path === STANDARD_INPUT || path === "/dev/stdin") return false;
  try {
    expandPaths([path], () => {});
    return true;
  } catch (error) {
    if (error instanceof InputError) return false;
    throw error;
  }
}

/** Yesterday's evaluation data must not stop today's training. */
export function withoutLostEval(merged: Config, given: Config, log: Log): Config {
  if (given.data?.eval !== undefined) return merged;
  const paths = toList(merged.data?.eval);
  const lost = paths.filter((path) => !canBeReadAgain(path));
  if (lost.length === 0) return merged;
  const names = lost.map((path) => (path === STANDARD_INPUT ? "standard input" : path));
  log(`Warning: passing over the saved data.eval that cannot be read again, ${names.join(", ")}; give --eval anew.`);
  const left = paths.filter((path) => !lost.includes(path));
  return { ...merged, data: { ...merged.data, eval: left.length > 0 ? left : undefined } };
}

/** A saved wish to evaluate lapses when nothing is left to evaluate on. */
export function withoutIdleEvaluations(config: Config, given: Config, hasEvalRows: boolean): Config {
  if (hasEvalRows || config.data?.eval !== undefined || config.train?.holdout) return config;
  const { eval_every, early_stopping } = given.train ?? {};
  return { ...config, train: { ...config.train, eval_every, early_stopping } };
}

/** A stream is read once, has no known end, and would wait for a whole window of the size that suited files. */
export function forStream(merged: Config, given: Config): Config {
  const { schedule } = merged;
  return {
    ...merged,
    data: { ...merged.data, shuffle_rows: given.data?.shuffle_rows },
    train: { ...merged.train, epochs: given.train?.epochs, holdout: given.train?.holdout },
    schedule: schedule?.fit_on_resume ? { ...schedule, decay_steps: given.schedule?.decay_steps ?? 0 } : schedule,
  };
}

/** Fewer held-out rows than this say nothing. */
const MIN_HELD_ROWS = 30;

/** Fits the hold-out and the decay to the files or epochs that a call adds to a finished pass. It may restart `pass`'s decay. */
export function forAddedRows(
  merged: Config,
  given: Config,
  { current, fresh }: Remaining,
  { pass }: Progress,
  step: number,
): Config {
  const { train = {}, schedule = {} } = merged;
  const isNew = fresh.length > 0;
  if (pass.state === "reading" || (isNew && current && pass.state === "steps")) return merged;
  const rows = estimateRows(isNew ? fresh : (current ?? [])) ?? 0;
  const holdout = isNew && rows * (train.holdout ?? 1) < MIN_HELD_ROWS ? given.train?.holdout : train.holdout;
  const epochSteps = Math.ceil((rows * (1 - (holdout ?? 0))) / (train.batch_size as number));
  const epochs = (train.epochs ?? Number.POSITIVE_INFINITY) - (isNew ? 0 : pass.position.epoch);
  const added = Math.min(epochs * epochSteps, (train.steps ?? Number.POSITIVE_INFINITY) - step);
  const fits =
    schedule.fit_on_resume &&
    given.schedule?.decay_steps === undefined &&
    added > 0 &&
    (isNew || pass.state === "epochs");
  if (!fits) return { ...merged, train: { ...train, holdout } };
  if (!isNew) pass.schedule_offset = step - (schedule.warmup_steps ?? 0);
  const eval_every =
    given.train?.eval_every ?? Math.ceil(((train.eval_every ?? 0) * added) / (schedule.decay_steps || added));
  return { ...merged, train: { ...train, holdout, eval_every }, schedule: { ...schedule, decay_steps: added } };
}
