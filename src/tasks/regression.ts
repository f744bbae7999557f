// Predicts a number. The network works on a label scaled to about 1, so that one set of learning rates suits labels of
// any size; the graph's last nodes return to the label's own unit.
import { z } from "zod";
import { sum } from "../base/arrays.js";
import { defined } from "../base/objects.js";
import { RegressionCurves } from "../metrics/curves/regression-curves.js";
import { RegressionMeter } from "../metrics/regression-meter.js";
import { defineTask, singleNumber, type Task } from "./task.js";

const LOSSES = { squared: "squared", huber: "Huber", poisson: "Poisson", tweedie: "Tweedie" } as const;
const loss = z.enum(Object.keys(LOSSES) as (keyof typeof LOSSES)[]);
const DEFAULT_TWEEDIE_POWER = 1.5;
/** With more text than this among its numbers, a column holds classes. Less is taken for bad rows. */
const MAX_TEXT_SHARE = 0.1;

const spec = z.object({
  loss,
  /** Of the label, over a sample of the training rows. */
  mean: z.number(),
  deviation: z.number().positive(),
  /** In the label's unit. */
  huberDelta: z.number().positive().optional(),
  tweediePower: z.number().optional(),
});
type Spec = z.infer<typeof spec>;
type Objective = Pick<Task, "loss">;

/** The squared and Huber losses. The output is the prediction's distance from the mean, in standard deviations. */
function identityLink({ deviation, huberDelta }: Spec): Objective {
  const delta = huberDelta && huberDelta / deviation;
  return {
    loss(scores, at, label) {
      const error = Math.abs(scores[at] - label) / deviation;
      return delta && error > delta ? delta * (error - delta / 2) : error ** 2 / 2;
    },
  };
}

/** The Poisson and Tweedie losses. The output gives the logarithm of the prediction over the mean. */
function logLink({ mean, deviation, tweediePower: power }: Spec): Objective {
  const variation = deviation / mean;
  // Divided by the dispersion, the loss is a log-likelihood like the other tasks', and its gradients are of their size.
  const dispersion = variation ** 2;
  return {
    loss(scores, at, label) {
      const [ratio, target] = [scores[at] / mean, label / mean];
      if (power)
        return (ratio ** (2 - power) / (2 - power) - (target * ratio ** (1 - power)) / (1 - power)) / dispersion;
      return (ratio - target * Math.log(ratio)) / dispersion;
    },
  };
}

const hasLogLink = (name: Spec["loss"]): boolean => name === "poisson" || name === "tweedie";

export const regression = defineTask({
  name: "regression",
  settings: {
    loss: loss.describe("Of a regression. `poisson` and `tweedie` take no negative label. Default `squared`."),
    huber_delta: z
      .number()
      .positive()
      .describe("The error beyond which the Huber loss is linear. Default: the label's standard deviation."),
    tweedie_power: z.number().gt(1).lt(2).describe(`Of the Tweedie loss. Default ${DEFAULT_TWEEDIE_POWER}.`),
  },
  spec,

  suits: ({ cells, numbers }) => new Set(numbers).size > 1 && numbers.length >= (1 - MAX_TEXT_SHARE) * cells.length,

  fit(column, { huber_delta, tweedie_power, loss = huber_delta ? "huber" : tweedie_power ? "tweedie" : "squared" }) {
    for (const [key, value, owner] of [
      ["huber_delta", huber_delta, "huber"],
      ["tweedie_power", tweedie_power, "tweedie"],
    ] as const) {
      if (value !== undefined && loss !== owner)
        throw column.error(`${column.key(key)} does not apply to the ${LOSSES[loss]} loss; remove it`);
    }
    // A negative value is reported with its line when its row is read.
    const values = hasLogLink(loss) ? column.numbers.filter((value) => value >= 0) : column.numbers;
    const rows = Math.max(1, values.length);
    // A log link needs a mean above 0, so a sample of zeros counts as having had a single 1.
    const mean = (sum(values) || Number(hasLogLink(loss))) / rows;
    const deviation = Math.sqrt(sum(values.map((value) => (value - mean) ** 2)) / rows) || Math.abs(mean) || 1;
    return {
      label: { values: { kind: "number", ...(hasLogLink(loss) && { min: 0 }) } },
      spec: {
        ...{ loss, mean, deviation },
        ...defined({
          huberDelta: loss === "huber" ? (huber_delta ?? deviation) : undefined,
          tweediePower: loss === "tweedie" ? (tweedie_power ?? DEFAULT_TWEEDIE_POWER) : undefined,
        }),
      },
    };
  },

  create: (spec) => ({
    ...singleNumber(spec.name),
    predicts: "value",
    ...(hasLogLink(spec.loss) ? logLink(spec) : identityLink(spec)),
    // Huber's loss is chosen where outliers should count for little, and RMSE is mostly about them.
    primaryMetric: spec.loss === "huber" ? "mae" : "rmse",
    lossName: `${LOSSES[spec.loss]} loss`,
    description: `regression with the ${LOSSES[spec.loss]} loss`,
    meter: () => new RegressionMeter(),
    curveMeter: () => new RegressionCurves(),
  }),
});
