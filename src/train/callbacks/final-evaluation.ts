import type { EvalSource, Evaluator } from "../evaluator.js";
import type { Callback, TrainerControl } from "./callback.js";

/**
 * Measures the run's model for its result: on the evaluation data if there is any, and otherwise on the held-out rows,
 * before any of those are learned. List it after early stopping, which may go back to an earlier model.
 */
export function finalEvaluationCallback(evaluator: Evaluator): Callback {
  async function evaluate(source: EvalSource, trainer: TrainerControl): Promise<void> {
    await evaluator.evaluate(source, trainer.state.step).catch((error: unknown) => trainer.failAfterSaving(error));
    await evaluator.warnOfJumps();
    trainer.stopwatch.lap("evaluation");
  }

  return evaluator.has("eval")
    ? { afterTraining: (_, trainer) => evaluate("eval", trainer) }
    : { onFinish: (_, trainer) => evaluate("holdout", trainer) };
}
