// How much of a feature's input the model cannot use: values that it has never learned, and values that are absent.
import { z } from "zod";

export interface FeatureShares {
  /** The share of the feature's values that are ids without an embedding. A missing value is not among them. */
  unknown: number;
  /** The share of the rows in which its column is missing, or is an empty list. */
  missing: number;
}

const share = z.number().min(0).max(1);

/** The shares that were usual in training. Checkpoints and exports keep them, to compare later data with. */
export const trainingSharesSchema = z.array(z.object({ name: z.string(), unknown: share, missing: share }));
export type TrainingShares = z.infer<typeof trainingSharesSchema>;
