// Chooses the settings of a run whose length its user left open. The result is an ordinary config.
import { toList } from "../base/arrays.js";
import type { CallOptions } from "../base/progress.js";
import { type Log, listOf, quote } from "../base/words.js";
import { chooseBatchSize, largestWindow, patienceOf, usualHoldout } from "../config/complete.js";
import { mergeConfigs } from "../config/read.js";
import type { Config } from "../config/schema.js";
import type { DataFile } from "../data/data-file.js";
import { estimateRows } from "../data/dataset.js";
import { recordBytes } from "../data/fields.js";
import type { Rows } from "../data/given-rows.js";
import { sortedBy } from "../data/infer/warnings.js";
import { expandPaths } from "../data/paths.js";
import { evictsByDataTime } from "../embedding/settings.js";
import type { Schema } from "../features/schema.js";
import type { Kernels } from "../native/kernels.js";
import { type Design, type DesignOptions, designModel } from "../train/design.js";
import { chooseCandidate, describe } from "./candidates.js";
import { withSourceModel } from "./inherit.js";
import { configOf, decayOver } from "./recipes.js";
import { mayFit, readAll } from "./rows.js";
import { hasOneClass, type Survey, surveyOf } from "./survey.js";

const EVALUATIONS = 8;
const MIN_ROWS_TO_HOLD_OUT = 1000;

export interface ChoiceContext extends DesignOptions, Pick<CallOptions, "signal" | "onProgress"> {
  evalRows?: Rows;
  kernels: Kernels;
  log: Log;
}

function warnOfOneClass({ labels }: Schema, survey: Survey, log: Log): void {
  for (const [task, label] of survey.labels.entries()) {
    if (hasOneClass(label))
      log(
        `Warning: ${quote(labels[task].name)} is ${label.positives === 0 ? "never" : "always"} positive in the training rows, so there is nothing to learn; check --label and data.positive.`,
      );
  }
}

/** With all rows in one window, neither their order nor the way that the files were saved matters. */
async function chooseWindow(
  file: DataFile,
  schema: Schema,
  rows: number,
  fits: boolean,
  context: ChoiceContext,
): Promise<number | undefined> {
  const whole = 2 ** Math.max(17, Math.ceil(Math.log2(2 * rows)));
  if (fits) return whole;
  // Of rows sorted by label, a usual window holds too few blocks to have the rarer class in its share.
  return sortedBy(file, schema, await context.sample()) === "label"
    ? Math.min(whole, largestWindow(recordBytes(schema)))
    : undefined;
}

/** `stated`, with what recloom chooses under it. Only a run on files that states neither epochs nor steps gets any. */
export async function chooseSettings(
  stated: Config,
  files: readonly DataFile[],
  context: ChoiceContext,
): Promise<Config> {
  const { kernels, log } = context;
  const given = await withSourceModel(stated, files[0].columns);
  const { train = {}, data = {} } = given;
  const estimate = estimateRows(files);
  if (train.epochs !== undefined || train.steps !== undefined || estimate === undefined) return given;
  if (given.checkpoint?.warm_start !== undefined) {
    const steps = Math.ceil((estimate * (1 - (train.holdout ?? 0))) / (train.batch_size ?? chooseBatchSize(estimate)));
    return patienceOf(train) > 0 ? given : mergeConfigs({ schedule: decayOver(steps, given) }, given);
  }

  // A mistyped path should not wait for the trials.
  expandPaths(toList(data.eval), () => {});
  const design = (config: Config): Promise<Design> => designModel(config, files[0], context);
  // The lists of features may name numbers, which are not in buckets yet.
  const first = await design({
    ...given,
    model: { ...given.model, wide_features: undefined, deep_features: undefined },
  });
  const isTried = mayFit(estimate, first.schema) && !evictsByDataTime(given.embedding);
  const records = isTried ? await readAll(files, first.schema, data.bad_rows ?? "error", kernels) : undefined;
  if (records?.rows === 0) return given;
  const survey = surveyOf(first, given, records?.rows ?? estimate, records);
  warnOfOneClass(first.schema, survey, log);
  const holdsOut =
    (data.eval ?? context.evalRows) === undefined &&
    survey.rows >= MIN_ROWS_TO_HOLD_OUT &&
    !evictsByDataTime(given.embedding);
  const holdout = train.holdout ?? (holdsOut ? usualHoldout(survey.rows) : undefined);
  const length = {
    rows: survey.rows * (1 - (holdout ?? 0)),
    batchSize: train.batch_size ?? chooseBatchSize(survey.rows),
  };
  const chosen = await chooseCandidate(records, { ...context, given, survey, length, design });

  const epochs = patienceOf(train) > 0 ? undefined : chosen.epochs;
  const config = configOf(chosen.recipe, survey, { ...length, epochs }, given);
  if (epochs !== undefined)
    log(
      `Chose ${describe(chosen, survey)}${config.schedule?.fit_on_resume ? ", with the rates falling to the end" : ""}.`,
      "progress",
    );
  if (chosen.recipe.sparesRareIds)
    log(`Features with many rare ids feed only the wide weights: ${listOf(survey.rare, 30)}.`, "progress");
  const shuffle_rows = evictsByDataTime(given.embedding)
    ? undefined
    : await chooseWindow(files[0], first.schema, survey.rows, records !== undefined, context);
  const steps = (epochs ?? 0) * Math.ceil(length.rows / length.batchSize);
  const eval_every = holdout ? Math.ceil(steps / EVALUATIONS) : undefined;
  return mergeConfigs({ data: { shuffle_rows }, train: { holdout, eval_every } }, config);
}
