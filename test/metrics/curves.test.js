import fc from "fast-check";
import { expect, test } from "vitest";
import { sum } from "../../dist/base/arrays.js";
import { BinaryCurves } from "../../dist/metrics/curves/binary-curves.js";
import { MulticlassCurves } from "../../dist/metrics/curves/multiclass-curves.js";
import { RegressionCurves } from "../../dist/metrics/curves/regression-curves.js";
import { uniform } from "../report/support.js";

/** An example is its score or scores, its label, and perhaps a weight. */
function curvesOf(meter, examples) {
  for (const [scores, label, weight = 1] of examples) meter.add(Float32Array.from([scores].flat()), 0, label, weight);
  return meter.result();
}

test("the area under the ROC curve is the share of pairs that are ranked right, with ties at a half", () => {
  const example = fc.tuple(fc.integer({ min: -4, max: 4 }), fc.constantFrom(0, 1, 0.25), fc.constantFrom(4, 8));
  const check = (rows) => {
    const negatives = rows.flatMap(([logit, label, weight]) => Array(weight * (1 - label)).fill(logit));
    const positives = rows.flatMap(([logit, label, weight]) => Array(weight * label).fill(logit));
    const { roc, calibration, scores } = curvesOf(new BinaryCurves(), rows);
    expect(sum(calibration.rows)).toBe(negatives.length + positives.length);
    expect([sum(scores.negatives), sum(scores.positives)]).toEqual([negatives.length, positives.length]);
    if (negatives.length * positives.length === 0) return void expect(roc).toBeNull();
    const wins = sum(positives.flatMap((high) => negatives.map((low) => (Math.sign(high - low) + 1) / 2)));
    const { false_positive_rate: x, true_positive_rate: y } = roc;
    const area = sum(x.slice(1).map((right, at) => ((right - x[at]) * (y[at] + y[at + 1])) / 2));
    expect(area).toBeCloseTo(wins / negatives.length / positives.length, 4);
  };
  fc.assert(fc.property(fc.array(example, { maxLength: 80 }), check), { seed: 1 });
});

test("the calibration curve shows a model that predicts twice the true rate", () => {
  const rows = Array.from({ length: 40_000 }, (_, row) => {
    const p = 0.01 + 0.8 * uniform(1, row);
    return [Math.log(p / (1 - p)), Number(uniform(2, row) < p / 2)];
  });
  const { calibration, scores } = curvesOf(new BinaryCurves(), rows);
  expect(calibration.rows).toHaveLength(20);
  for (const [at, p] of calibration.predicted.entries()) expect(calibration.observed[at]).toBeCloseTo(p / 2, 1);
  expect(scores.most).toBe(0.9);
});

test("a regression's curves show a model that predicts 10 too little, and an outlier does not stretch the residuals", () => {
  const rows = Array.from({ length: 4000 }, (_, row) => [row - 2000, row - 1990 + (2 * uniform(3, row) - 1)]);
  const { quantiles } = curvesOf(new RegressionCurves(), rows);
  expect(quantiles.rows).toEqual(Array(20).fill(200));
  expect(quantiles.predicted).toEqual(quantiles.rows.map((_, at) => 200 * at - 1900.5));
  expect(quantiles.observed).toEqual(quantiles.predicted.map((mean) => expect.closeTo(mean + 10, 0)));
  const { residuals } = curvesOf(new RegressionCurves(), [...rows, [0, 1e9]]);
  expect([residuals.from, residuals.to]).toEqual([expect.closeTo(9, 1), expect.closeTo(11, 1)]);
  expect(sum(residuals.rows)).toBe(4001 - 2 * 40);
  expect(curvesOf(new RegressionCurves(), [])).toMatchObject({ rows: 0, residuals: undefined });
});

const oneHot = (classes, likeliest) => Array.from({ length: classes }, (_, at) => Number(at === likeliest));

test("classes have a confusion table, and their precision and recall", () => {
  const pairs = [
    [0, 0],
    [1, 1],
    [1, 1],
    [0, 1],
    [1, 2],
    [1, 1],
  ];
  const examples = pairs.map(([predicted, label]) => [oneHot(3, predicted), label]);
  const { classes, confusion } = curvesOf(new MulticlassCurves(["a", "b", "c"]), examples);
  const wrong = Math.log(Math.E + 2);
  expect(confusion).toEqual({
    classes: ["a", "b", "c"],
    rows: [
      [1, 0, 0],
      [1, 3, 0],
      [0, 1, 0],
    ],
  });
  expect(classes.commonest).toEqual([
    { name: "b", rows: 4, precision: 0.75, recall: 0.75, logloss: expect.closeTo(wrong - 0.75, 6) },
    { name: "a", rows: 1, precision: 0.5, recall: 1, logloss: expect.closeTo(wrong - 1, 6) },
    { name: "c", rows: 1, precision: null, recall: 0, logloss: expect.closeTo(wrong, 6) },
  ]);
});

test("of many classes, the commonest are shown and the others are joined", () => {
  const names = Array.from({ length: 300 }, (_, at) => `c${at}`);
  const examples = names.map((_, label) => [oneHot(300, 299), label, label + 1]);
  const { classes, confusion } = curvesOf(new MulticlassCurves(names), examples);
  expect([classes.commonest.length, classes.others]).toEqual([100, 200]);
  expect(confusion.classes).toEqual(names.slice(-12));
  expect(confusion.rows[12]).toEqual([...Array(11).fill(0), (288 * 289) / 2, 0]);
});
