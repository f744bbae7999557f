import { expect, test } from "vitest";
import { Auc } from "../../dist/metrics/auc.js";
import { BinaryMeter } from "../../dist/metrics/binary-meter.js";
import { criterionOf, improves } from "../../dist/metrics/criterion.js";
import { describeMetrics, Metrics } from "../../dist/metrics/metrics.js";
import { MulticlassMeter } from "../../dist/metrics/multiclass-meter.js";
import { ProbabilityMeter } from "../../dist/metrics/probability-meter.js";
import { RegressionMeter } from "../../dist/metrics/regression-meter.js";

const task = (name, Meter, primaryMetric, width = 1) => ({ name, width, primaryMetric, meter: () => new Meter(width) });
const RATE = task("rate", ProbabilityMeter, "logloss");
const CLICK = task("click", BinaryMeter, "auc");
const PRICE = task("price", RegressionMeter, "rmse");
const KIND = task("kind", MulticlassMeter, "logloss", 3);

/** Each row of `scores`, `labels` and `weights` is an array, or one number. */
function measure(tasks, scores, labels, { weights = [], groups } = {}) {
  const floats = (rows) => Float32Array.from(rows.flat(2));
  const metrics = new Metrics(tasks, groups !== undefined);
  metrics.add(floats(scores), {
    rows: labels.length,
    labels: floats(labels),
    labelWeights: floats(weights),
    groups: Int32Array.from((groups ?? []).flatMap((group) => [group, 0])),
  });
  return metrics.result();
}

const near = (figures) =>
  Object.fromEntries(Object.entries(figures).map(([name, value]) => [name, value && expect.closeTo(value, 6)]));

const LOGITS = [-1, -1, 0.5, 2, 0.5, -3];
const CLICKS = [1, 0, 3, 7, 0, 0];
const IMPRESSIONS = [4, 2, 5, 8, 1, 10];
const RATES = CLICKS.map((clicks, row) => clicks / IMPRESSIONS[row]);

// The expected figures in this file are scikit-learn's.
test("clicks out of impressions measure as the single impressions do", () => {
  const groups = [1, 2, 1, 2, 2, 1];
  const joined = measure([RATE], LOGITS, RATES, { weights: IMPRESSIONS, groups });
  expect(joined).toMatchObject(
    near({ auc: 0.91626794, pr_auc: 0.80162338, logloss: 0.35751099, rmse: 0.13648355, mae: 0.06230133 }),
  );
  const each = (value) => IMPRESSIONS.flatMap((count, row) => Array.from({ length: count }, (_, at) => value(row, at)));
  const { grouped_auc, calibration, normalized_entropy } = measure(
    [CLICK],
    each((row) => LOGITS[row]),
    each((row, at) => Number(at < CLICKS[row])),
    { groups: each((row) => groups[row]) },
  );
  expect(joined).toMatchObject(near({ grouped_auc, calibration, normalized_entropy }));
  const binned = new Auc(2);
  for (const [row, logit] of LOGITS.entries()) binned.add(logit, RATES[row], IMPRESSIONS[row]);
  expect(binned.value()).toBeCloseTo(0.91626794, 6);
});

function mixedEvaluation() {
  const classLogits = [
    [2, 0, -1],
    [0, 0, 0],
    [-1, 3, 0.5],
    [1, 2, 3],
    [0.5, 0, 4],
    [5, 1, 1],
    [9, 9, 9],
  ];
  const classes = [0, 1, 1, 0, 2, 0, Number.NaN];
  const predicted = [9, 2.5, 0, 2, 8, 1, 0.5];
  const prices = [Number.NaN, 3, -0.5, 2, 7, 4.25, 0];
  return measure(
    [KIND, PRICE],
    classLogits.map((logits, row) => [logits, predicted[row]]),
    classes.map((label, row) => [label, prices[row]]),
  );
}

test("each task of a mixed model has its own figures, and null for the others", () => {
  const evaluation = mixedEvaluation();
  const { kind, price } = evaluation.tasks;
  const none = { auc: null, pr_auc: null, grouped_auc: null };
  expect(kind).toMatchObject(
    near({ ...none, accuracy: 4 / 6, logloss: 0.64251465, normalized_entropy: 0.64251465 / 1.01140426, rmse: null }),
  );
  expect(price).toMatchObject(
    near({ ...none, rmse: 1.43250945, mae: 0.95833333, r2: 0.6840417, calibration: 14 / 15.75, logloss: null }),
  );
  expect(evaluation).toMatchObject(kind);
  expect(describeMetrics(evaluation)).toBe(
    "kind: accuracy 0.6667, log loss 0.6425; price: RMSE 1.4325, MAE 0.9583, on 7 rows",
  );
});

test("extreme values stay exact, and figures that the labels do not define are null", () => {
  expect(measure([KIND], [[1000, -1000, 0]], [1])).toMatchObject({ logloss: 2000, normalized_entropy: null });
  const far = 2 ** 23;
  expect(measure([PRICE], [far, far + 1, far + 1], [far, far + 1, far + 2]).r2).toBeCloseTo(0.5, 9);
  expect(measure([PRICE], [1, 1], [-2, -2])).toMatchObject({ rmse: 3, r2: null, calibration: null });
  expect(describeMetrics(measure([PRICE], [1], [Number.NaN]))).toBe("no row has this label, on 1 row");
});

test("evaluations are compared by the tasks' own metric, and by relative loss where those differ", () => {
  expect(criterionOf(measure([CLICK], [0, 1], [0, 1]), [CLICK])).toEqual({ metric: "auc", value: 1 });
  expect(criterionOf(measure([CLICK], [0], [1]), [CLICK])).toEqual({ metric: "logloss", value: Math.LN2 });
  expect(criterionOf(measure([PRICE], [1], [4]), [PRICE])).toEqual({ metric: "rmse", value: 3 });
  expect(criterionOf(measure([PRICE], [1], [Number.NaN]), [PRICE])).toBeUndefined();
  expect(criterionOf(mixedEvaluation(), [KIND, PRICE])).toEqual({
    metric: "relative_loss",
    value: expect.closeTo((0.64251465 / 1.01140426 + 1 - 0.6840417) / 2, 6),
  });
  const against = (metric) => [1, 2, 3].map((value) => improves({ metric, value }, { metric, value: 2 }));
  expect([against("auc"), against("rmse")]).toEqual([
    [false, false, true],
    [true, false, false],
  ]);
});
