// Which recipe to train, and for how many epochs.
import { sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import type { CallOptions } from "../base/progress.js";
import { count, type Log } from "../base/words.js";
import type { Design } from "../config/design.js";
import { mergeConfigs } from "../config/read.js";
import { patienceOf, resolveTrain } from "../config/resolve-train.js";
import type { Config } from "../config/schema.js";
import type { Records } from "../data/records.js";
import type { Schema } from "../features/schema.js";
import { resolveSpec } from "../models/spec.js";
import type { Kernels } from "../native/kernels.js";
import { resolveSchedule } from "../optim/schedule.js";
import { type Recipe, recipeConfig, recipesFor } from "./recipes.js";
import { type Candidate, search } from "./search.js";
import type { Survey } from "./survey.js";
import { runTrial, type TrialPlan, type TrialRunner, trialSeconds } from "./trial.js";
import { foldsOf } from "./trial-rows.js";

const BUDGET_SECONDS = 20;
const MIN_ROWS_FOR_TRIALS = 100;

interface CandidateOptions extends Pick<CallOptions, "signal" | "onProgress"> {
  user: Config;
  survey: Survey;
  /** The layout of the records. */
  schema: Schema;
  /** Of the run itself. */
  epoch: { rows: number; batchSize: number };
  seed: number;
  design(config: Config): Promise<Design>;
  trainTrial: TrialRunner;
  kernels: Kernels;
  log: Log;
}

export function describeCandidate({ recipe, epochs }: Candidate<Recipe>, { labelCount }: Survey): string {
  const { model, accumulator } = recipe;
  const kind = `${labelCount > 1 ? "multi-task " : ""}${model.type}${model.wide ? " with wide weights" : ""}`;
  const restraint = recipe.isLarge ? "larger, with weight decay" : `a ${accumulator} initial accumulator for Adagrad`;
  return `${kind}, ${restraint}, ${count(epochs, "epoch")}`;
}

/** More data needs fewer epochs. So do layers that see rare ids, which they overfit sooner with a low accumulator. */
function firstCandidate(recipe: Recipe, { rows, rare }: Survey): Candidate<Recipe> {
  const epochs = rows > 600_000 ? 1 : rows > 250_000 ? 2 : 4;
  if (recipe.isLarge) return { recipe, epochs: rows > 100_000 ? epochs : 2 * epochs };
  const overfits = !recipe.rareIdsAreWideOnly && rare.length > 0 && recipe.model.type !== "lr";
  return { recipe, epochs: overfits ? Math.max(1, epochs / (recipe.accumulator === "high" ? 2 : 4)) : epochs };
}

/** `rows` are those that a trial trains on. */
async function planTrial(
  { recipe, epochs }: Candidate<Recipe>,
  rows: number,
  options: CandidateOptions,
): Promise<TrialPlan> {
  const { user, survey, epoch } = options;
  // A trial takes as many steps in an epoch as the run will, so that its epochs mean the same.
  const batchSize = Math.max(1, Math.round((epoch.batchSize * rows) / epoch.rows));
  const chosen = recipeConfig(recipe, survey, { epochs, rows, batchSize }, user);
  const config = mergeConfigs(chosen, user, { train: { batch_size: batchSize } });
  // Trials are small enough for memory, and too short for eviction.
  const embedding = { access_threshold: config.embedding?.access_threshold };
  return {
    spec: resolveSpec(await options.design(config), { ...config, embedding }),
    train: resolveTrain(config.train, rows),
    schedule: resolveSchedule(config.schedule),
  };
}

async function runTrials(
  recipes: Recipe[],
  records: Records,
  options: CandidateOptions,
): Promise<Candidate<Recipe> | undefined> {
  const { survey, trainTrial, kernels, log, signal, onProgress } = options;
  const folds = foldsOf(records, options.schema, options.seed);
  const rows = folds[0].train.length;
  const planOf = (candidate: Candidate<Recipe>): Promise<TrialPlan> => planTrial(candidate, rows, options);
  const starts: Candidate<Recipe>[] = [];
  for (const start of recipes.map((recipe) => firstCandidate(recipe, survey))) {
    // The user's config may not suit a later recipe, as unequal widths do not suit deepfm.
    await planOf(start).then(
      () => starts.push(start),
      (error: unknown) => (error instanceof InputError && starts.length > 0 ? undefined : Promise.reject(error)),
    );
  }
  const labelShares = Float64Array.from(survey.labels, ({ share }) => share);
  let done = 0;
  const onRows = (more: number): void => {
    signal?.throwIfAborted();
    done += more;
    onProgress?.({ task: "Trying settings", done, unit: "row" });
  };
  const run = async (candidate: Candidate<Recipe>): Promise<Float32Array | undefined> => {
    if (done === 0)
      log(
        `Trying settings on ${count(rows, "row")}, compared by the loss on other rows (train.epochs skips this):`,
        "progress",
      );
    const plan = await planOf(candidate);
    const losses: number[] = [];
    for (const fold of folds)
      for (const loss of (await runTrial(plan, fold, { trainTrial, kernels, labelShares, onRows })) ?? [Number.NaN])
        losses.push(loss);
    const mean = sum(losses) / losses.length;
    log(`  ${Number.isNaN(mean) ? "failed" : mean.toFixed(4)}  ${describeCandidate(candidate, survey)}`, "progress");
    return Number.isNaN(mean) ? undefined : Float32Array.from(losses);
  };
  const seconds = async (candidate: Candidate<Recipe>): Promise<number> =>
    folds.length * trialSeconds(await planOf(candidate), rows, records.used / records.rows, kernels);
  return search(starts, { run, seconds }, BUDGET_SECONDS);
}

/** `records` are the training rows, if they fit in memory and may be shuffled. */
export async function chooseCandidate(
  records: Records | undefined,
  options: CandidateOptions,
): Promise<Candidate<Recipe>> {
  const { user, survey, signal } = options;
  const recipes = recipesFor(user, survey);
  // One epoch sees no row twice, so it cannot overfit, and needs no high accumulator.
  if (!records) return { recipe: { ...recipes[0], accumulator: "low" }, epochs: 1 };
  const first = firstCandidate(recipes[0], survey);
  if (
    records.rows < MIN_ROWS_FOR_TRIALS ||
    survey.labels.every(({ rarerRows }) => rarerRows === 0) ||
    patienceOf(user.train) > 0
  )
    return first;
  const found = await runTrials(recipes, records, options).catch((error: unknown) =>
    // The run sees the signal too, and ends before its first step.
    signal?.aborted && error === signal.reason ? undefined : Promise.reject(error),
  );
  return found ?? first;
}
