// A number, scaled into a dense column.
import { z } from "zod";
import { sum } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { keyPath } from "../../base/words.js";
import { numbersIn } from "../../data/infer/column-type.js";
import { withoutOutliers } from "../../data/infer/outliers.js";
import { isMissing } from "../../native/scan/cells.js";
import { NumberKind } from "../../native/scan/constants.js";
import type { FeatureKind, SettingsOf } from "../feature-kind.js";

const missing = z.enum(["own", "zero"]);

const keys = {
  transform: z.enum(["log", "standardize", "none"]).describe("How a number is scaled. Inferred if absent."),
  mean: z.number().describe("Of `standardize`. Fitted if absent."),
  deviation: z.number().positive().describe("Of `standardize`. Fitted if absent."),
  missing: missing.describe(
    "Whether a missing number is a value of its own (the default), or 0 (the default for Criteo's counts in runs that set `train.epochs` or `train.steps`).",
  ),
};

/** Whether the column is in buckets changes the defaults here. kinds/bucket.ts owns that key. */
export type NumberSettings = SettingsOf<typeof keys> & { buckets?: number | number[] };

const saved = z.object({
  kind: z.literal("number"),
  name: z.string(),
  inputs: z.tuple([z.string()]),
  transform: z.discriminatedUnion("kind", [
    z.object({ kind: z.enum(["log", "none"]) }),
    z.object({ kind: z.literal("standardize"), mean: z.number(), deviation: z.number().positive() }),
  ]),
  // A missing number reads as 0, or as the mean if it is standardized and this is not `zero`.
  // With `own`, a second dense column is 1 where it is missing.
  missing: missing.optional(),
});

/** One sentinel such as -999999999 would stretch the scale until all other values are the same on it. */
const usualNumbers = (cells: readonly string[]): readonly number[] => withoutOutliers(numbersIn(cells));

function meanAndDeviation(values: readonly number[]): { mean: number; deviation: number } {
  const mean = sum(values) / Math.max(1, values.length);
  const deviation = Math.sqrt(sum(values.map((value) => (value - mean) ** 2)) / Math.max(1, values.length));
  // A constant column must not be divided by its rounding errors.
  return { mean, deviation: deviation > 1e-6 * Math.abs(mean) ? deviation : Math.max(1, Math.abs(mean)) };
}

/** Counts and amounts have a long right tail, which a logarithm shortens. */
function inferTransform(values: readonly number[]): "log" | "standardize" {
  const { mean, deviation } = meanAndDeviation(values);
  const skewness = sum(values.map((value) => ((value - mean) / deviation) ** 3)) / values.length;
  return skewness > 1 && Math.min(...values) >= -3 && Math.max(...values) >= 10 ? "log" : "standardize";
}

export const numberKind = {
  type: "number" as const,
  reads: "number",
  keys,
  saved,

  async inferSettings({ settings: { transform, buckets }, cells }) {
    return transform === undefined && buckets === undefined
      ? { transform: inferTransform(usualNumbers(await cells())) }
      : {};
  },

  async fit({ name, column, settings, cells, bucketsOnly }) {
    const { transform: kind, mean, deviation, buckets } = settings;
    if (kind !== "standardize" && (mean ?? deviation) !== undefined)
      throw new InputError(
        `${keyPath(["features", name])} has a mean or deviation; add transform = "standardize", or remove them`,
      );
    if (kind === undefined || (bucketsOnly && buckets === undefined)) return undefined;
    // No flag is added if it would never be set in training, or if a bucket already tells the same.
    const isFlagged = !settings.missing && buckets === undefined && (await cells()).some(isMissing);
    const missing = isFlagged ? "own" : settings.missing;
    const feature = { kind: "number" as const, name, inputs: [column] as [string], ...(missing && { missing }) };
    if (kind !== "standardize") return { ...feature, transform: { kind } };
    const fitted = meanAndDeviation(usualNumbers(await cells()));
    return { ...feature, transform: { kind, mean: mean ?? fitted.mean, deviation: deviation ?? fitted.deviation } };
  },

  fittedSettings: ({ transform }) =>
    transform.kind === "standardize" ? { mean: transform.mean, deviation: transform.deviation } : {},

  denseWidth: ({ missing }) => (missing === "own" ? 2 : 1),

  encode({ inputs: [column], transform, missing }, plan) {
    if (transform.kind === "standardize")
      plan.addNumberOutput(column, NumberKind.standardize, missing === "zero", [transform.mean, transform.deviation]);
    else plan.addNumberOutput(column, transform.kind === "log" ? NumberKind.log : NumberKind.plain, true);
    if (missing === "own") plan.addNumberOutput(column, NumberKind.isMissing, false);
  },

  describe: ({ transform }) => `number, ${transform.kind}`,
} satisfies FeatureKind<z.infer<typeof saved>, typeof keys, NumberSettings>;
