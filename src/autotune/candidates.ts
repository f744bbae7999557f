// Which recipe, for how many epochs.
import { sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import type { CallOptions } from "../base/progress.js";
import { DEFAULT_SEED } from "../base/setting-types.js";
import { count, type Log } from "../base/words.js";
import { patienceOf } from "../config/complete.js";
import type { Config } from "../config/schema.js";
import type { Records } from "../data/records.js";
import type { Kernels } from "../native/kernels.js";
import type { Design } from "../train/design.js";
import type { SavedRun } from "../train/frozen.js";
import { configOf, type Recipe, recipesFor } from "./recipes.js";
import { splitsOf } from "./rows.js";
import { type Candidate, search } from "./search.js";
import { hasOneClass, type Survey } from "./survey.js";
import { runTrial, trialSeconds } from "./trial.js";

const BUDGET_SECONDS = 20;
const MIN_ROWS = 100;

interface Choosing extends Pick<CallOptions, "signal" | "onProgress"> {
  kernels: Kernels;
  log: Log;
  given: Config;
  survey: Survey;
  /** Of the run itself. */
  length: { rows: number; batchSize: number };
  design(config: Config): Promise<Design>;
}

export function describe({ recipe, epochs }: Candidate<Recipe>, { labelCount }: Survey): string {
  const { model, isCautious } = recipe;
  const kind = `${labelCount > 1 ? "multi-task " : ""}${model.type}${model.wide ? " with wide weights" : ""}`;
  return `${kind}, ${isCautious ? "cautious" : "bold"} rows, ${count(epochs, "epoch")}`;
}

/** A bold recipe learns rare ids by heart in its second epoch or so, and more data needs fewer epochs. */
function startOf(recipe: Recipe, { rows, rare }: Survey): Candidate<Recipe> {
  const epochs = rows > 600_000 ? 1 : rows > 250_000 ? 2 : 4;
  const memorises = !recipe.sparesRareIds && rare.length > 0 && recipe.model.type !== "lr";
  return { recipe, epochs: memorises ? Math.max(1, epochs / (recipe.isCautious ? 2 : 4)) : epochs };
}

async function tryOut(recipes: Recipe[], records: Records, choosing: Choosing): Promise<Candidate<Recipe> | undefined> {
  const { given, survey, length, kernels, log, signal, onProgress } = choosing;
  const seed = given.train?.seed ?? DEFAULT_SEED;
  const splits = splitsOf(records, seed);
  const rows = splits[0].train.length;
  // A trial takes as many steps an epoch as the run will, so that its epochs mean the same.
  const batchSize = Math.max(1, Math.round((length.batchSize * rows) / length.rows));
  const specOf = async ({ recipe, epochs }: Candidate<Recipe>): Promise<SavedRun> => {
    const config = configOf(recipe, survey, { epochs, rows, batchSize }, given);
    // Trials are small enough for memory, and too short for eviction.
    const embedding = { access_threshold: config.embedding?.access_threshold };
    return { ...(await choosing.design(config)), config: { ...config, embedding, train: { ...config.train, seed } } };
  };
  const fitting: Candidate<Recipe>[] = [];
  for (const start of recipes.map((recipe) => startOf(recipe, survey))) {
    // What the user stated may not suit a later recipe, such as unequal widths for deepfm.
    await specOf(start).then(
      () => fitting.push(start),
      (error: unknown) => (error instanceof InputError && fitting.length > 0 ? undefined : Promise.reject(error)),
    );
  }
  const shares = survey.labels.map((label) => survey.rows / Math.max(1, label.rows) / survey.labelCount);
  let done = 0;
  const onRows = (more: number): void => {
    signal?.throwIfAborted();
    done += more;
    onProgress?.({ task: "Trying settings", done, unit: "row" });
  };
  const run = async (candidate: Candidate<Recipe>): Promise<Float32Array | undefined> => {
    if (done === 0)
      log(
        `Trying settings on ${count(rows, "row")}, judged by the log loss of others (train.epochs skips this):`,
        "progress",
      );
    const spec = await specOf(candidate);
    const losses: number[] = [];
    for (const split of splits)
      for (const loss of (await runTrial(spec, split, { kernels, shares, onRows })) ?? [Number.NaN]) losses.push(loss);
    const mean = sum(losses) / losses.length;
    log(`  ${Number.isNaN(mean) ? "failed" : mean.toFixed(4)}  ${describe(candidate, survey)}`, "progress");
    return Number.isNaN(mean) ? undefined : Float32Array.from(losses);
  };
  const seconds = async (candidate: Candidate<Recipe>): Promise<number> =>
    splits.length * trialSeconds(await specOf(candidate), rows, records.used / records.rows, kernels);
  return search(fitting, { run, seconds }, BUDGET_SECONDS);
}

export async function chooseCandidate(records: Records | undefined, choosing: Choosing): Promise<Candidate<Recipe>> {
  const { given, survey, signal } = choosing;
  const recipes = recipesFor(given, survey);
  // One pass over much data, or over data in the order of time, sees no row twice and has nothing to fear.
  if (!records) return { recipe: { ...recipes[0], isCautious: false }, epochs: 1 };
  const start = startOf(recipes[0], survey);
  if (records.rows < MIN_ROWS || survey.labels.every(hasOneClass) || patienceOf(given.train ?? {}) > 0) return start;
  const found = await tryOut(recipes, records, choosing).catch((error: unknown) =>
    // The run sees the signal too, and ends before its first step.
    signal?.aborted && error === signal.reason ? undefined : Promise.reject(error),
  );
  return found ?? start;
}
