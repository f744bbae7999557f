// What can be drawn of one label's predictions. A task fills in the parts that apply to it, and a report draws each
// part that is there. Amounts of rows are sums of weights, where the label has them.
import { z } from "zod";

const numbers = z.array(z.number());

/** Groups of about equal size, in ascending order of the prediction: their mean prediction, mean label and size. */
const groupMeans = z.object({ predicted: numbers, observed: numbers, rows: numbers });

export const curvesSchema = z.object({
  /** The rows that have the label. */
  rows: z.number(),
  positives: z.number().optional(),
  /** Null unless both classes are present. */
  roc: z.object({ false_positive_rate: numbers, true_positive_rate: numbers }).nullish(),
  /** Of probabilities. */
  calibration: groupMeans.optional(),
  /** Rows in equal bins of probability, from 0 to `most`. */
  scores: z.object({ most: z.number(), negatives: numbers, positives: numbers }).optional(),
  /** Of predictions in the label's own unit. */
  quantiles: groupMeans.optional(),
  /** Rows in equal bins of the label minus the prediction. The most extreme rows lie outside the bins. */
  residuals: z.object({ from: z.number(), to: z.number(), rows: numbers }).optional(),
  /** The commonest classes, largest first, and how many others the rows have. */
  classes: z
    .object({
      commonest: z.array(
        z.object({
          name: z.string(),
          rows: z.number(),
          /** Null if no row is predicted to have the class. */
          precision: z.number().nullable(),
          recall: z.number(),
          logloss: z.number(),
        }),
      ),
      others: z.number(),
    })
    .optional(),
  /** `rows[observed][predicted]` over `classes`. If those are not all, one more row and column hold the others. */
  confusion: z.object({ classes: z.array(z.string()), rows: z.array(numbers) }).optional(),
});

export type Curves = z.infer<typeof curvesSchema>;
export type GroupMeans = z.infer<typeof groupMeans>;
