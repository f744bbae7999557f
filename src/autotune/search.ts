// Which recipe, and how many epochs: each recipe gets one trial, and the best one's epochs are then varied.
import { sum } from "../base/arrays.js";

const EPOCH_COUNTS = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32];

export interface Candidate<Recipe> {
  recipe: Recipe;
  epochs: number;
}

export interface Trials<Recipe> {
  /** An estimate that depends on no clock, so that the same data always gives the same choice. */
  seconds(candidate: Candidate<Recipe>): Promise<number>;
  /** Each validation row's loss; undefined if training diverged. */
  run(candidate: Candidate<Recipe>): Promise<Float32Array | undefined>;
}

/** Whether the mean loss is lower by over half its standard error. Below that, the candidate that came first stays. */
function isClearlyLower(losses: Float32Array | undefined, than: Float32Array | undefined): boolean {
  if (!losses || !than) return losses !== undefined;
  const gains = than.map((loss, row) => loss - losses[row]);
  const mean = sum(gains) / gains.length;
  return mean > Math.sqrt(sum(gains.map((gain) => (gain - mean) ** 2))) / gains.length / 2;
}

/** `starts` have epochs from `EPOCH_COUNTS`. Returns undefined if the budget does not allow a comparison. */
export async function search<Recipe>(
  starts: readonly Candidate<Recipe>[],
  trials: Trials<Recipe>,
  budgetSeconds: number,
): Promise<Candidate<Recipe> | undefined> {
  let left = budgetSeconds;
  if ((await trials.seconds(starts[0])) > left / 2) return undefined;
  let best: Candidate<Recipe> & { losses?: Float32Array } = starts[0];
  const beats = async (candidate: Candidate<Recipe>): Promise<boolean> => {
    const seconds = await trials.seconds(candidate);
    if (seconds > left) return false;
    left -= seconds;
    const losses = await trials.run(candidate);
    if (!isClearlyLower(losses, best.losses)) return false;
    best = { ...candidate, losses };
    return true;
  };
  for (const start of starts) await beats(start);
  const { recipe, epochs } = best;
  for (const others of [
    EPOCH_COUNTS.filter((more) => more > epochs),
    EPOCH_COUNTS.filter((fewer) => fewer < epochs).reverse(),
  ]) {
    for (const other of others) if (!(await beats({ recipe, epochs: other }))) break;
    if (best.epochs !== epochs) break;
  }
  return { recipe, epochs: best.epochs };
}
