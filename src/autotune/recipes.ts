// The settings that recloom chooses among. docs/training.md gives the reasons.
import { defined } from "../base/objects.js";
import { MODEL_TRAITS } from "../config/models.js";
import { mergeConfigs } from "../config/read.js";
import type { Config, ModelSettings } from "../config/schema.js";
import type { OptimizerConfig } from "../optim/settings.js";
import type { Survey } from "./survey.js";

type ModelConfig = NonNullable<Config["model"]>;

export interface Recipe {
  model: ModelConfig & Pick<ModelSettings, "type">;
  /** Whether rows move little until their id has been seen often. */
  isCautious: boolean;
  /** Whether features with many rare ids feed only the wide sum. */
  sparesRareIds: boolean;
}

export interface Length {
  /** Absent where early stopping decides. */
  epochs?: number;
  /** In an epoch. */
  rows: number;
  batchSize: number;
}

/** Adagrad's rate, and its first accumulator in units of one row's squared gradient. */
const ROW_RATES = {
  wide: [0.07, 3],
  cautious: [0.05, 20],
  cautiousAlone: [0.1, 10],
  bold: [0.1, 0.1],
  mixture: [0.2, 0.1],
} as const;

/** Gates divide each gradient among the experts, so on data that bears it a mixture needs higher rates and gains from finer buckets. */
function isBoldMixture({ model: { type }, isCautious }: Recipe, rows: number): boolean {
  return !isCautious && (type === "mmoe" || type === "ple") && rows <= 1e6;
}

function sizesFor(rows: number): ModelConfig {
  if (rows > 2e7) return { embedding_dim: 16, hidden: [512, 256], cross_rank: 64, expert_hidden: [256, 128] };
  if (rows > 1e6) return { embedding_dim: 16, hidden: [128, 64], cross_rank: 32, expert_hidden: [64, 32] };
  return { embedding_dim: 8, hidden: [64, 32], cross_rank: 16, expert_hidden: [32] };
}

function modelOf(type: ModelSettings["type"], rows: number, wide: boolean): Recipe["model"] {
  const sizes = sizesFor(rows);
  const own: ModelConfig = {
    ...sizes,
    ...((type === "mmoe" || type === "ple") && { hidden: [32] }),
    ...(type === "dcnv2" && { bottom: [] }),
    ...(type === "finalmlp" && { second_hidden: sizes.hidden?.slice(1) }),
    ...(wide && { wide }),
  };
  const { keys } = MODEL_TRAITS[type];
  return { type, ...Object.fromEntries(Object.entries(own).filter(([key]) => keys.some((one) => one === key))) };
}

/** The likeliest comes first. A stated type is taken as its paper has it, and a stated key rules out types without it. */
export function recipesFor({ model = {} }: Config, { rows, labelCount, lookedUp, rare }: Survey): Recipe[] {
  const { type, ...keys } = defined(model);
  if (type !== undefined) {
    const kinds = type === "lr" ? [true] : [true, false];
    return kinds.map((isCautious) => ({ model: modelOf(type, rows, false), isCautious, sparesRareIds: false }));
  }
  const wide = model.wide !== false;
  const make = (name: ModelSettings["type"], isCautious: boolean, spares: boolean): Recipe => ({
    model: modelOf(name, rows, wide),
    isCautious,
    sparesRareIds:
      spares &&
      wide &&
      rare.length > 0 &&
      rare.length < lookedUp.length &&
      model.deep_features === undefined &&
      model.wide_features === undefined,
  });
  const all =
    labelCount > 1
      ? [make("mmoe", true, true), make("dcnv2", true, true), make("dcnv2", false, false)]
      : [make("dcnv2", true, true), make("dcnv2", false, false), make("deepfm", false, true)];
  const fitting = all.filter(({ model: { type: name } }) =>
    Object.keys(keys).every((key) => MODEL_TRAITS[name].keys.some((one) => one === key)),
  );
  return fitting.length > 0 ? fitting : all;
}

function featuresOf(recipe: Recipe, { rows, numbers }: Survey, spared: string[], given: Config): Config["features"] {
  const buckets = Math.max(8, Math.min(64, Math.round(Math.cbrt(rows) / (isBoldMixture(recipe, rows) ? 1 : 2.5))));
  const isOnlyBuckets = MODEL_TRAITS[recipe.model.type].bucketsOnly;
  return Object.fromEntries([
    ...[...numbers].map(([name, transform]) => [name, isOnlyBuckets ? { buckets } : { transform, buckets }]),
    // The layers never read these rows, so they are as narrow as a row can be.
    ...(given.features === undefined ? spared.map((name) => [name, { dim: 1 }]) : []),
  ]);
}

function optimizersOf(recipe: Recipe, { rows }: Survey, batchSize: number, given: Config): Config["optimizer"] {
  const { model, isCautious } = recipe;
  const isMixture = isBoldMixture(recipe, rows);
  const adagrad = ([lr, accumulator]: readonly [number, number]): OptimizerConfig => ({
    name: "adagrad",
    lr,
    initial_accumulator: Number((accumulator / batchSize ** 2).toPrecision(3)),
  });
  const isWide = given.model?.wide ?? (model.wide || model.type === "widedeep" || model.type === "deepfm");
  const pace = model.type === "lr" ? "wide" : !isCautious ? "bold" : isWide ? "cautious" : "cautiousAlone";
  const { dense, sparse, wide } = given.optimizer ?? {};
  // These rates suit only the optimizers that they were found for.
  const rowsAreMine = (sparse?.name ?? "adagrad") === "adagrad";
  return {
    ...((dense?.name ?? "adam") === "adam" && { dense: { lr: isMixture ? 0.005 : rows > 2e7 ? 0.001 : 0.002 } }),
    ...(rowsAreMine && { sparse: adagrad(ROW_RATES[isMixture ? "mixture" : pace]) }),
    ...(isWide && sparse === undefined && (wide?.name ?? "adagrad") === "adagrad" && { wide: adagrad(ROW_RATES.wide) }),
  };
}

/** The rates end low, which leaves the probabilities calibrated. A stated decay is left alone. */
export function decayOver(steps: number, { schedule = {} }: Config): Config["schedule"] {
  if (schedule.decay_steps !== undefined || schedule.decay_start_step !== undefined) return undefined;
  const decay_steps = Math.max(1, steps - (schedule.warmup_steps ?? 0));
  return { decay: "linear", decay_steps, min_factor: 0.02, fit_on_resume: true };
}

/** The recipe as a config, under all that `given` states. */
export function configOf(recipe: Recipe, survey: Survey, { epochs, rows, batchSize }: Length, given: Config): Config {
  const spared = recipe.sparesRareIds ? survey.rare : [];
  const lookedUp = [...survey.lookedUp, ...(MODEL_TRAITS[recipe.model.type].bucketsOnly ? survey.denseOnly : [])];
  const rates = survey.labels.map((label) => Number(((label.positives + 0.5) / (label.rows + 1)).toPrecision(7)));
  const own: Config = {
    features: featuresOf(recipe, survey, spared, given),
    model: {
      ...recipe.model,
      ...(spared.length > 0 && { deep_features: lookedUp.filter((name) => !spared.includes(name)) }),
      // A short run would spend most of its steps on finding a low rate.
      ...(rates.length > 0 && { base_rates: rates }),
    },
    optimizer: optimizersOf(recipe, survey, batchSize, given),
    schedule: epochs === undefined ? undefined : decayOver(epochs * Math.ceil(rows / batchSize), given),
    // An id seen a few times in so many rows would cost memory and teach nothing.
    embedding: survey.rows > 1e7 ? { access_threshold: survey.rows > 1e8 ? 10 : 3 } : undefined,
  };
  return mergeConfigs(own, given, { train: { epochs, batch_size: batchSize } });
}
