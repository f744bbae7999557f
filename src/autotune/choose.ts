// Chooses the settings of a run that sets neither `train.epochs` nor `train.steps`. The result is an ordinary config.
import type { CallOptions } from "../base/progress.js";
import { type Log, listOf } from "../base/words.js";
import { defaultHoldout, windowForAll } from "../config/by-size.js";
import { type Design, type DesignOptions, designModel } from "../config/design.js";
import { mergeConfigs } from "../config/read.js";
import { resolveTrain } from "../config/resolve-train.js";
import type { Config } from "../config/schema.js";
import { estimateRows } from "../data/dataset.js";
import { dataSchema } from "../data/settings.js";
import { evictsByDataTime } from "../embedding/settings.js";
import type { Kernels } from "../native/kernels.js";
import { chooseCandidate, describeCandidate } from "./candidates.js";
import { decayOver, recipeConfig } from "./recipes.js";
import { surveyOf } from "./survey.js";
import type { TrialRunner } from "./trial.js";
import { latestOf, readTrialRows } from "./trial-rows.js";

/** How often the held-out rows are evaluated in a run. */
const EVALUATIONS = 8;
const MIN_ROWS_TO_HOLD_OUT = 1000;

export interface ChoiceOptions extends DesignOptions, Pick<CallOptions, "signal" | "onProgress"> {
  hasEvalData: boolean;
  trainTrial: TrialRunner;
  kernels: Kernels;
  log: Log;
}

/** The settings that go under the user's config. There are none for a stream, or for a run whose length is set. */
export async function chooseSettings(user: Config, options: ChoiceOptions): Promise<Config> {
  const { files, kernels, log } = options;
  const estimate = estimateRows(files);
  if (user.train?.epochs !== undefined || user.train?.steps !== undefined || estimate === undefined) return {};
  if (user.checkpoint?.warm_start !== undefined) {
    const { patience, holdout, batch_size } = resolveTrain(user.train, estimate);
    return patience > 0 ? {} : { schedule: decayOver(Math.ceil((estimate * (1 - holdout)) / batch_size), user) };
  }

  const data = dataSchema.parse(user.data ?? {});
  const design = (config: Config): Promise<Design> => designModel(config, options);
  // The lists of features may name numbers, which are not in buckets yet.
  const first = await design({ ...user, model: { ...user.model, wide_features: undefined, deep_features: undefined } });
  const inTimeOrder = evictsByDataTime(user.embedding);
  const reading = { badRows: data.bad_rows, seed: resolveTrain(user.train, estimate).seed, kernels };
  const read = inTimeOrder ? undefined : await readTrialRows(files, first, reading);
  const records = read?.isWhole ? read.records : undefined;
  if (records?.rows === 0) return {};
  const survey = surveyOf(first, user, records?.rows ?? estimate, records);

  const { batch_size: batchSize, patience, seed } = resolveTrain(user.train, survey.rows);
  const holdsOut = !options.hasEvalData && survey.rows >= MIN_ROWS_TO_HOLD_OUT && !inTimeOrder;
  const holdout = user.train?.holdout ?? (holdsOut ? defaultHoldout(survey.rows) : undefined);
  // Rows with one time stay together, so the latest may be more or fewer than that share.
  const latest = records && holdout ? latestOf(records, first.schema, holdout) : undefined;
  const epoch = { rows: latest ? survey.rows - latest.rows : survey.rows * (1 - (holdout ?? 0)), batchSize };
  const chosen = await chooseCandidate(records, {
    ...options,
    user,
    survey,
    schema: first.schema,
    epoch,
    seed,
    design,
  });

  const epochs = patience > 0 ? undefined : chosen.epochs;
  const config = recipeConfig(chosen.recipe, survey, { ...epoch, epochs }, user);
  if (epochs !== undefined)
    log(
      `Chose ${describeCandidate(chosen, survey)}${config.schedule ? ", with the rates falling to the end" : ""}.`,
      "progress",
    );
  if (chosen.recipe.rareIdsAreWideOnly)
    log(`Features with many rare ids feed only the wide weights: ${listOf(survey.rare, 30)}.`, "progress");
  // With all rows in one shuffle window, neither their order nor the way that the files were saved matters.
  const shuffle_rows = records && windowForAll(records.rows);
  const steps = (epochs ?? 0) * Math.ceil(epoch.rows / batchSize);
  const eval_every = holdout ? Math.ceil(steps / EVALUATIONS) : undefined;
  return mergeConfigs({ data: { shuffle_rows }, train: { holdout, eval_every } }, config);
}
