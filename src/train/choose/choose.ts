// Chooses the settings of a run whose length its user left open. The result is an ordinary config.
import { sum } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import type { CallOptions } from "../../base/progress.js";
import { count, type Log, listOf } from "../../base/words.js";
import { chooseBatchSize, patienceOf, usualHoldout } from "../../config/complete.js";
import { mergeConfigs } from "../../config/read.js";
import { DEFAULT_SEED, evictsByDataTime } from "../../config/resolve.js";
import { type Config, toList } from "../../config/schema.js";
import type { DataFile } from "../../data/data-file.js";
import { estimateRows } from "../../data/dataset.js";
import type { Rows } from "../../data/given-rows.js";
import { expandPaths } from "../../data/paths.js";
import type { Records } from "../../data/records.js";
import { findColumn, tableUses } from "../../data/schema.js";
import type { Kernels } from "../../kernels/kernels.js";
import type { ModelSpec } from "../../models/model.js";
import { type Design, type DesignOptions, designModel } from "../design.js";
import { withSourceModel } from "./inherit.js";
import { configOf, type Recipe, recipesFor, type Survey } from "./recipes.js";
import { mayFit, rareFeatures, readAll, splitsOf } from "./rows.js";
import { type Candidate, search } from "./search.js";
import { runTrial, trialSeconds } from "./trial.js";

const BUDGET_SECONDS = 20;
const EVALUATIONS = 8;
const LEAST_ROWS = { trials: 100, holdout: 1000 };

export interface ChoiceContext extends DesignOptions, Pick<CallOptions, "signal" | "onProgress"> {
  evalRows?: Rows;
  kernels: Kernels;
  log: Log;
}

interface Choosing extends ChoiceContext {
  given: Config;
  survey: Survey;
  /** Of the run itself. */
  length: { rows: number; batchSize: number };
  design(config: Config): Promise<Design>;
}

function surveyOf({ schema, features }: Design, given: Config, rows: number, records: Records | undefined): Survey {
  const listed = Object.keys(given.features ?? {});
  const unsaid = schema.numbers.map(({ name }) => name).filter((name) => findColumn(listed, name) < 0);
  return {
    rows,
    labelCount: schema.labels.length,
    numbers: new Map(unsaid.map((name) => [name, features[name].transform])),
    lookedUp: [...new Set([...tableUses(schema).map(({ name }) => name), ...unsaid])],
    rare: records ? rareFeatures(records, schema) : [],
  };
}

function describe({ recipe, epochs }: Candidate<Recipe>, { labelCount }: Survey): string {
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
  const specOf = async ({ recipe, epochs }: Candidate<Recipe>): Promise<ModelSpec> => {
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
      for (const loss of (await runTrial(spec, split, { kernels, onRows })) ?? [Number.NaN]) losses.push(loss);
    const mean = sum(losses) / losses.length / survey.labelCount;
    log(`  ${Number.isNaN(mean) ? "failed" : mean.toFixed(4)}  ${describe(candidate, survey)}`, "progress");
    return Number.isNaN(mean) ? undefined : Float32Array.from(losses);
  };
  const seconds = async (candidate: Candidate<Recipe>): Promise<number> =>
    splits.length * trialSeconds(await specOf(candidate), rows, records.used / records.rows, kernels);
  return search(fitting, { run, seconds }, BUDGET_SECONDS);
}

async function chooseCandidate(records: Records | undefined, choosing: Choosing): Promise<Candidate<Recipe>> {
  const { given, survey, signal } = choosing;
  const recipes = recipesFor(given, survey);
  // One pass over much data, or over data in the order of time, sees no row twice and has nothing to fear.
  if (!records) return { recipe: { ...recipes[0], isCautious: false }, epochs: 1 };
  const start = startOf(recipes[0], survey);
  if (records.rows < LEAST_ROWS.trials || patienceOf(given.train ?? {}) > 0) return start;
  const found = await tryOut(recipes, records, choosing).catch((error: unknown) =>
    // The run sees the signal too, and ends before its first step.
    signal?.aborted && error === signal.reason ? undefined : Promise.reject(error),
  );
  return found ?? start;
}

/** `stated`, with what recloom chooses under it. Only a run on files that states neither epochs nor steps gets any. */
export async function chooseSettings(
  stated: Config,
  files: readonly DataFile[],
  context: ChoiceContext,
): Promise<Config> {
  const { kernels, log } = context;
  const given = await withSourceModel(stated, files[0].columns, kernels);
  const { train = {}, data = {} } = given;
  const estimate = estimateRows(files);
  const isOpen = train.epochs === undefined && train.steps === undefined && given.checkpoint?.warm_start === undefined;
  if (!isOpen || estimate === undefined) return given;

  // A mistyped path should not wait for the trials.
  expandPaths(toList(data.eval), () => {});
  const design = (config: Config): Promise<Design> => designModel(config, files[0], context);
  const first = await design(given);
  const isTried = mayFit(estimate, first.schema) && !evictsByDataTime(given);
  const records = isTried ? await readAll(files, first.schema, data.bad_rows ?? "error", kernels) : undefined;
  if (records?.rows === 0) return given;
  const survey = surveyOf(first, given, records?.rows ?? estimate, records);
  const holdsOut =
    (data.eval ?? context.evalRows) === undefined && survey.rows >= LEAST_ROWS.holdout && !evictsByDataTime(given);
  const holdout = train.holdout ?? (holdsOut ? usualHoldout(survey.rows) : undefined);
  const length = {
    rows: survey.rows * (1 - (holdout ?? 0)),
    batchSize: train.batch_size ?? chooseBatchSize(survey.rows),
  };
  const chosen = await chooseCandidate(records, { ...context, given, survey, length, design });

  const epochs = patienceOf(train) > 0 ? undefined : chosen.epochs;
  const config = configOf(chosen.recipe, survey, { ...length, epochs }, given);
  if (epochs !== undefined) log(`Chose ${describe(chosen, survey)}, with the rates falling to the end.`, "progress");
  if (config.model?.deep_features && !given.model?.deep_features)
    log(`Most ids of ${listOf(survey.rare, 30)} are rare, so those feed only the wide weights.`, "progress");
  // With all rows in one window, neither their order nor the way that the files were saved matters.
  const shuffle_rows = records && 2 ** Math.max(17, Math.ceil(Math.log2(2 * records.rows)));
  const steps = (epochs ?? 0) * Math.ceil(length.rows / length.batchSize);
  const eval_every = holdout ? Math.ceil(steps / EVALUATIONS) : undefined;
  return mergeConfigs({ data: { shuffle_rows }, train: { holdout, eval_every } }, config);
}
