import { option } from "../../base/option-names.js";
import { count, type Log } from "../../base/words.js";
import type { Progress } from "../../checkpoint/progress.js";
import type { RunPlan } from "../../config/plan.js";
import type { Evaluator } from "../evaluator.js";
import type { Callback } from "./callback.js";

/**
 * Ends the last pass after `patience` evaluations without a better one, and makes the best step the run's model.
 * `restore` loads a step's checkpoint into the model, and returns the progress that was saved with it.
 */
export function earlyStoppingCallback(
  { train }: RunPlan,
  evaluator: Evaluator,
  restore: (step: number) => Promise<Progress>,
  log: Log,
): Callback {
  if (train.patience === 0) return {};
  let isLastPass = false;
  return {
    onPass({ isLast, rowsLeft }, { state }) {
      isLastPass = isLast;
      if (isLast && rowsLeft > 0 && state.pass.held_out?.is_learned && !evaluator.has("eval"))
        log(`Warning: train.early_stopping has no held-out rows left to go by; set ${option("data.eval")}.`);
    },
    afterEval({ isFinal }, trainer) {
      const { state } = trainer;
      if (isFinal || !isLastPass || !state.best) return;
      const sinceBest = Math.floor((state.step - state.best.step) / train.eval_every);
      if (sinceBest < train.patience || trainer.isStopped()) return;
      log(`Stopping early, after ${count(sinceBest, "evaluation")} without a better one.`, "progress");
      state.stopEarly();
    },
    async onFinish(_, trainer) {
      const { best, step } = trainer.state;
      if (!best || best.step >= step || trainer.isStopped()) return;
      log(`Going back to step ${best.step}, which had the best evaluation.`, "progress");
      trainer.state.rewindTo(best.step, await restore(best.step));
    },
  };
}
