import type { Evaluator } from "../evaluator.js";
import type { Callback } from "./callback.js";

/**
 * Measures the run's final model for its result, on the evaluation data if there is any. List it after early stopping,
 * which may go back to an earlier model.
 */
export function finalEvaluationCallback(evaluator: Evaluator): Callback {
  return {
    async onFinish(_, trainer) {
      await evaluator
        .evaluate(evaluator.has("eval") ? "eval" : "holdout", trainer.state.step)
        .catch((error: unknown) => trainer.failAfterSaving(error));
      await evaluator.warnOfJumps(trainer.state.shares?.features);
      trainer.stopwatch.lap("evaluation");
    },
  };
}
