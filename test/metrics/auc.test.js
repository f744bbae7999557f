import fc from "fast-check";
import { expect, test } from "vitest";
import { Auc } from "../../dist/metrics/auc.js";
import { BinaryMeter } from "../../dist/metrics/binary-meter.js";
import { Metrics } from "../../dist/metrics/metrics.js";
import { randomWord } from "../../dist/native/hash.js";

function aucOf(rows, exactRows) {
  const auc = new Auc(exactRows);
  for (const [score, label] of rows) auc.add(score, label);
  return auc.value();
}

/** The definition: the share of positive-negative pairs in the right order, a tie counting half. */
function byPairs(rows) {
  const [negatives, positives] = [0, 1].map((label) => rows.filter((row) => row[1] === label).map(([score]) => score));
  let wins = 0;
  for (const high of positives) for (const low of negatives) wins += high > low ? 1 : high === low ? 0.5 : 0;
  return negatives.length * positives.length === 0 ? null : wins / (negatives.length * positives.length);
}

test("AUC equals the count over all pairs, ties included, both exactly and in bins", () => {
  const rows = fc.array(fc.tuple(fc.constantFrom(-3.5, -1, -0, 0, 0.25, 1, 40), fc.constantFrom(0, 1)), {
    maxLength: 60,
  });
  const agrees = (exactRows) => fc.property(rows, (some) => void expect(aucOf(some, exactRows)).toBe(byPairs(some)));
  fc.assert(agrees(undefined), { seed: 1, numRuns: 200 });
  fc.assert(agrees(3), { seed: 2, numRuns: 10 });
});

test("AUC is what scikit-learn gives for tied scores", () => {
  // roc_auc_score([0, 1, 0, 1, 1, 0, 0], [.1, .1, .4, .4, .8, .8, .05])
  const scores = [0.1, 0.1, 0.4, 0.4, 0.8, 0.8, 0.05];
  expect(aucOf([0, 1, 0, 1, 1, 0, 0].map((label, row) => [scores[row], label]))).toBe(0.625);
});

test("past its exact limit, AUC stays within 1e-5", () => {
  const rows = Array.from({ length: 100_000 }, (_, row) => {
    const logit = 4 * (randomWord(1, row) / 2 ** 32) - 3;
    return [logit, Number(randomWord(2, row) / 2 ** 32 < 1 / (1 + Math.exp(-logit)))];
  });
  expect(aucOf(rows, 1000)).not.toBe(aucOf(rows));
  expect(aucOf(rows, 1000)).toBeCloseTo(aucOf(rows), 5);
});

test("metrics keep labels apart, and log loss survives extreme logits", () => {
  const metrics = new Metrics(["a", "b"].map((name) => ({ name, width: 1, meter: () => new BinaryMeter() })));
  metrics.add(Float32Array.of(0, 1000, Math.log(3), -1000), {
    rows: 2,
    labels: Float32Array.of(0, 1, 1, 1),
    labelWeights: [],
  });
  const { rows, auc, logloss, tasks } = metrics.result();
  expect([rows, auc, tasks.b.auc, tasks.b.logloss]).toEqual([2, 1, null, 500]);
  expect(logloss).toBeCloseTo((Math.log(2) + Math.log(4 / 3)) / 2, 7);
});
