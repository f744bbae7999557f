// Which recipe to train, for how many epochs, and with how many members.
import { isDeepStrictEqual } from "node:util";
import { sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import type { CallOptions } from "../base/progress.js";
import { count, type Log } from "../base/words.js";
import type { Design } from "../config/design.js";
import { mergeConfigs } from "../config/read.js";
import { patienceOf, resolveTrain } from "../config/resolve-train.js";
import type { Config } from "../config/schema.js";
import type { Records } from "../data/records.js";
import { resolveSpec } from "../models/spec.js";
import type { Kernels } from "../native/kernels.js";
import { resolveSchedule } from "../optim/schedule.js";
import { costOf, trainingSeconds } from "./cost.js";
import { effortOf } from "./effort.js";
import { describeCandidate } from "./explain.js";
import { CAUTIOUS, type Recipe, recipeConfig, recipesFor, suits, variationsOf } from "./recipes.js";
import { type Candidate, isClearlyLower, search } from "./search.js";
import type { Study } from "./study.js";
import { runTrial, type TrialLosses, type TrialPlan, type TrialRunner } from "./trial.js";
import { foldsOf } from "./trial-rows.js";

const MIN_ROWS_FOR_TRIALS = 100;
const MAX_ROWS_FOR_LARGE = 100_000;
const MANY_RARE_FEATURES = 5;
/** Where no feature showed a relation to the label, the best trial must beat a constant by this many standard errors. */
const SURPRISING_GAIN = 2;

interface CandidateOptions extends Study, Pick<CallOptions, "signal" | "onProgress"> {
  user: Config;
  /** Of the run itself. */
  epoch: { rows: number; batchSize: number };
  seed: number;
  design(config: Config): Promise<Design>;
  trainTrial: TrialRunner;
  kernels: Kernels;
  log: Log;
}

export interface Choice extends Candidate<Recipe> {
  reason: "trials" | "usual" | "no signal";
}

/** More data needs fewer epochs. So do layers that see rare ids, which they overfit sooner with a low accumulator. */
function firstCandidate(recipe: Recipe, { survey: { rows, rare }, user }: CandidateOptions): Candidate<Recipe> {
  const usual = rows > 600_000 ? 1 : rows > 250_000 ? 2 : 4;
  if (recipe.isLarge) return { recipe, epochs: rows > 100_000 ? usual : 2 * usual };
  const epochs = Math.min(usual, effortOf(user).firstEpochs);
  // Rates hand the layers much of what they would otherwise have to learn, and each rare feature speeds up overfitting.
  if (recipe.derived === "rates" || recipe.derived === "pairs")
    return { recipe, epochs: Math.min(epochs, rare.length > MANY_RARE_FEATURES ? 2 : 3) };
  const overfits = !recipe.rareIdsAreWideOnly && rare.length > 0 && recipe.model.type !== "lr";
  return { recipe, epochs: overfits ? Math.max(1, epochs / (recipe.accumulator === "high" ? 2 : 4)) : epochs };
}

/** `rows` are those that it trains on. */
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

/** Undefined if the user's config does not suit it, as unequal widths do not suit deepfm. */
function planIfSuitable(
  candidate: Candidate<Recipe>,
  rows: number,
  options: CandidateOptions,
): Promise<TrialPlan | undefined> {
  return planTrial(candidate, rows, options).catch((error: unknown) =>
    error instanceof InputError ? undefined : Promise.reject(error),
  );
}

/** Where nothing was found to derive, several recipes come to the same. */
function distinct(recipes: Recipe[], { survey, epoch, user }: CandidateOptions): Recipe[] {
  const configs = recipes.map((recipe) => recipeConfig(recipe, survey, epoch, user));
  return recipes.filter((_, at) => configs.findIndex((config) => isDeepStrictEqual(config, configs[at])) === at);
}

async function runTrials(recipes: Recipe[], records: Records, options: CandidateOptions): Promise<Choice | undefined> {
  const { user, survey, trainTrial, kernels, log, signal, onProgress } = options;
  const folds = foldsOf(records, options.schema, options.seed);
  const rows = folds[0].train.length;
  const starts = distinct(recipes, options).map((recipe) => firstCandidate(recipe, options));
  // What does not suit the first recipe is the user's mistake.
  const plans = new Map([
    [starts[0], Promise.resolve<TrialPlan | undefined>(await planTrial(starts[0], rows, options))],
  ]);
  const planOf = (candidate: Candidate<Recipe>): Promise<TrialPlan | undefined> => {
    if (!plans.has(candidate)) plans.set(candidate, planIfSuitable(candidate, rows, options));
    return plans.get(candidate) as Promise<TrialPlan | undefined>;
  };
  const labelShares = Float64Array.from(survey.labels, ({ share }) => share);
  let done = 0;
  const onRows = (more: number): void => {
    signal?.throwIfAborted();
    done += more;
    onProgress?.({ task: "Trying settings", done, unit: "row" });
  };
  const run = async (candidate: Candidate<Recipe>): Promise<TrialLosses | undefined> => {
    if (done === 0)
      log(
        `Trying settings on ${count(rows, "row")}, compared by the loss on other rows (train.epochs skips this):`,
        "progress",
      );
    const plan = (await planOf(candidate)) as TrialPlan;
    const all: (TrialLosses | undefined)[] = [];
    for (const fold of folds) all.push(await runTrial(plan, fold, { trainTrial, kernels, labelShares, onRows }));
    const joined = (key: keyof TrialLosses): Float32Array =>
      Float32Array.from(all.flatMap((one) => [...(one?.[key] ?? [Number.NaN])]));
    const losses = joined("losses");
    const mean = sum(losses) / losses.length;
    log(`  ${Number.isNaN(mean) ? "failed" : mean.toFixed(4)}  ${describeCandidate(candidate, survey)}`, "progress");
    return Number.isNaN(mean) ? undefined : { losses, constantLosses: joined("constantLosses") };
  };
  const seconds = async (candidate: Candidate<Recipe>): Promise<number> => {
    const plan = await planOf(candidate);
    return plan
      ? folds.length * trainingSeconds(plan, rows, records.used / records.rows, kernels)
      : Number.POSITIVE_INFINITY;
  };
  const trials = { run, seconds, variationsOf: (recipe: Recipe) => variationsOf(recipe, user) };
  const best = await search(starts, trials, effortOf(user).trialSeconds);
  if (!best?.measured) return undefined;
  const { recipe, epochs, measured } = best;
  const hasSignal = isClearlyLower(measured.losses, measured.constantLosses, options.isSilent ? SURPRISING_GAIN : 0);
  return { recipe, epochs, reason: hasSignal ? "trials" : "no signal" };
}

async function chooseRecipe(options: CandidateOptions): Promise<Choice> {
  const { user, survey, records, isSilent, signal } = options;
  const recipes = recipesFor(user, survey);
  const reason = isSilent && survey.rows >= MIN_ROWS_FOR_TRIALS ? "no signal" : "usual";
  // One epoch sees no row twice, so it cannot overfit, and needs no high accumulator.
  if (!records) return { recipe: { ...recipes[0], accumulator: "low" }, epochs: 1, reason };
  const first = firstCandidate(recipes[0], options);
  if (
    records.rows < MIN_ROWS_FOR_TRIALS ||
    survey.labels.every(({ rarerRows }) => rarerRows === 0) ||
    patienceOf(user.train) > 0
  )
    return { ...first, reason: "usual" };
  const found = await runTrials(recipes, records, options).catch((error: unknown) =>
    // The run sees the signal too, and ends before its first step.
    signal?.aborted && error === signal.reason ? undefined : Promise.reject(error),
  );
  // Where it is offered, the large recipe wins most trials of small data.
  const large = survey.rows <= MAX_ROWS_FOR_LARGE ? recipes.find(({ isLarge }) => isLarge) : undefined;
  return found ?? { ...(large ? firstCandidate(large, options) : first), reason };
}

const withMembers = (recipe: Recipe, members: number): Recipe => ({ ...recipe, model: { ...recipe.model, members } });

/** As many as the effort allows, for the time of the run and for the cost of serving a row. */
async function memberCount(choice: Choice, records: Records, options: CandidateOptions): Promise<number> {
  const { user, epoch, kernels } = options;
  const { members: most, runSeconds, rowCost } = effortOf(user);
  const { recipe } = choice;
  if (most === 1 || user.model?.type !== undefined || user.model?.members !== undefined || !recipe.model.hidden)
    return 1;
  const rowWords = records.used / records.rows;
  const planWith = (members: number): Promise<TrialPlan> =>
    planTrial({ ...choice, recipe: withMembers(recipe, members) }, epoch.rows, options);
  const singleCost = costOf((await planWith(1)).spec, rowWords).perRow;
  for (let members = most; members > 1; members--) {
    const plan = await planWith(members);
    const isQuick = trainingSeconds(plan, epoch.rows, rowWords, kernels) <= runSeconds;
    if (isQuick && costOf(plan.spec, rowWords).perRow <= rowCost * singleCost) return members;
  }
  return 1;
}

export async function chooseCandidate(options: CandidateOptions): Promise<Choice> {
  const { user, records, epoch } = options;
  const choice = await chooseRecipe(options);
  if (choice.reason === "no signal") {
    const cautious = { ...choice, recipe: CAUTIOUS, epochs: 1 };
    const isLeftToUs =
      (user.model?.type ?? "lr") === "lr" && suits(CAUTIOUS, { model: { ...user.model, type: undefined } });
    return isLeftToUs && (await planIfSuitable(cautious, epoch.rows, options)) ? cautious : choice;
  }
  const members = records && choice.reason === "trials" ? await memberCount(choice, records, options) : 1;
  return members > 1 ? { ...choice, recipe: withMembers(choice.recipe, members) } : choice;
}
